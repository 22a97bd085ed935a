import pytest

from curator_batch.parsing.sql import StatementNames, parse_create_tables, parse_statement


@pytest.mark.parametrize(
    ("sql", "tables"),
    [
        ("select extract(year from paid_at) from invoices", {"invoices"}),
        ("with recent as (select * from invoices) select * from recent, shop.Buyers", {"invoices", "buyers"}),
        ("select 'from nowhere' from `invoices` -- join others", {"invoices"}),
        ("select paid_at::date from invoices where note ~* 'x'", {"invoices"}),
    ],
)
def test_tables(sql, tables):
    assert parse_statement(sql).tables == tables


def test_aliases_are_resolved_within_their_own_subquery():
    names = parse_statement(
        "select 1 from a t1 join b T2 on t2.a_id = t1.id"
        ' where exists (select 1 from c t1 where t1.b_id = t2.id and t1.name = "Zebulon")'
    )
    assert names.joins == {"a.id joins b.a_id", "b.id joins c.b_id"}
    assert names.columns == {("a", "id"), ("b", "a_id"), ("b", "id"), ("c", "b_id"), ("c", "name")}


@pytest.mark.parametrize("sql", ["", "select from where", "select '", "select " + "(" * 3000, "vacuum 'Zebulon'"])
def test_invalid_sql_has_no_names_and_logs_nothing(sql, caplog):
    assert (parse_statement(sql), caplog.text) == (StatementNames(), "")


def test_composite_keys():
    ddl = (
        "create table a (x int, y text default ')', primary key (x, y), foreign key (y, x) references b (p, q)) strict;"
    )
    assert parse_create_tables(ddl) == {
        "a": {"x": "int, primary key, references b.q", "y": "text, primary key, references b.p"}
    }
