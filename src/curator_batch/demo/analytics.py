"""Synthetic runs of a SQL agent that repeats the same schema lookups."""

from random import Random

from curator_batch.demo.events import Json, build_call, build_user_turn

TABLES = {
    "account": ("account_id", "region", "plan_code", "created_on"),
    "subscription_charge": ("charge_id", "account_id", "amount_cents", "charged_on"),
    "usage_day": ("account_id", "day", "api_calls"),
}
REVENUE = (
    "select a.{0}, sum(c.amount_cents) from subscription_charge c "
    "join account a on a.account_id = c.account_id group by a.{0}"
)


def build_run(random: Random, day: int) -> Json:
    column = random.choice(("region", "plan_code"))
    events = [build_user_turn(f"What is our revenue by {column.partition('_')[0]}?")]
    if random.random() < 0.5:
        events.append(_build_sql_call("select sum(amount) from charges", 'Error: relation "charges" does not exist'))
    events.append(_build_sql_call("show tables", [{"table_name": table} for table in TABLES]))
    for table in ("subscription_charge", "account"):
        columns = [{"column_name": name, "data_type": _get_column_type(name)} for name in TABLES[table]]
        events.append(_build_sql_call(f"describe {table}", columns))
    events.append(_build_sql_call(REVENUE.format(column), [{column: "a", "sum": random.randrange(10**6)}]))
    return {"agent": "analyst", "outcome": "success", "events": events}


def _build_sql_call(query: str, result: object) -> Json:
    return build_call("run_sql", {"query": query}, result)


def _get_column_type(column: str) -> str:
    return "date" if column.endswith(("_on", "day")) else "text" if column in ("region", "plan_code") else "bigint"
