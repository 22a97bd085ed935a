import json
import re
import shutil
import subprocess

import duckdb
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curator_batch.claims import SchemaClaim, SchemaName
from curator_batch.detectors.schemas import detect_schemas
from curator_batch.distill.facts import Distiller
from curator_batch.readers.run import Run, ToolCall
from curator_batch.rendering import render_claim
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from tests.conftest import Curator
from tests.detectors.scenarios import detect_scenario_claims, repeat_run
from tests.logs import call, shell

DDL = """create table buyers (id integer primary key, full_name text default 'Zebulon', date date);
create table carts (id integer, buyer_id integer references buyers (id), total numeric(10, 2), primary key (id));
insert into buyers values (1, 'Zebulon', null);"""
BUYERS = {"column buyers.id: integer, primary key", "column buyers.full_name: text", "column buyers.date: date"}
DDL_BUYERS = {name.replace("integer", "int") for name in BUYERS}
TABLES = {"table buyers", "table carts"}
COLUMNS = [("id", "integer", "NO", "PRI"), ("full_name", "text", "YES", ""), ("date", "date", "YES", "")]
RECORDS = [{"name": name, "type": kind, "primary_key": bool(key)} for name, kind, _, key in COLUMNS]


def build_query(query, output, **arguments):
    return call("run_sql", {"query": query, **arguments}, output if isinstance(output, str) else json.dumps(output))


LIST = build_query("show tables", "[('buyers',), ('carts',)]")
DESCRIBE = build_query("DESCRIBE `buyers`;", repr([(a, b.encode(), c, d, "Zebulon", "") for a, b, c, d in COLUMNS]))
JOIN = build_query(
    "select 1 from carts c join public.buyers as b on c.buyer_id = b.id where b.full_name = 'Zebulon'", [[1]]
)
MYSQL_BOX = """+-----------+---------+------+-----+---------+
| Field     | Type    | Null | Key | Default |
+-----------+---------+------+-----+---------+
| id        | integer | NO   | PRI | NULL    |
| full_name | text    | YES  |     | Zebulon |
| date      | date    | YES  |     | NULL    |
+-----------+---------+------+-----+---------+"""
MYSQL_DDL = (
    "Table\tCreate Table\nbuyers\tCREATE TABLE `buyers` (\\n  `id` int NOT NULL,\\n  `tier` enum('Zebulon','b'),\\n"
    "  PRIMARY KEY (`id`),\\n  KEY `by_tier` (`tier`)\\n) ENGINE=InnoDB"
)
FORMATS = {
    "tuples": (TABLES | BUYERS, LIST, DESCRIBE),
    "mysql": (
        TABLES | BUYERS,
        shell("mysql -u root -e 'show tables' till", "Tables_in_till\nbuyers\ncarts"),
        shell("docker compose exec mysql mysql -t till -e 'desc buyers'", MYSQL_BOX),
    ),
    "mysql ddl": (
        {"column buyers.id: int, primary key", "column buyers.tier: enum"},
        shell("mysql -e 'show create table buyers'", MYSQL_DDL),
    ),
    "catalogue records": (
        TABLES | {"column buyers.id: integer", "column buyers.date: date", "column carts.total: numeric"},
        build_query(
            "select table_name from information_schema.tables",
            {"rows": [{"table_name": "buyers"}, {"table_name": "carts"}]},
        ),
        build_query(
            "SELECT table_name, column_name, data_type\nFROM information_schema.columns",
            [["buyers", "id", "integer"], ["buyers", "date", "date"], ["carts", "total", "numeric"]],
        ),
    ),
    "column names alone": (
        {"column buyers.id", "column buyers.name", "column buyers.date"},
        build_query(
            "select column_name from information_schema.columns where table_name = 'buyers'",
            [["id"], ["name"], ["date"]],
        ),
    ),
    "dedicated tools": (
        TABLES | BUYERS,
        call("mcp__pg__list_tables", {}, json.dumps([{"type": "text", "text": '["buyers", "carts"]'}])),
        call("mcp__pg__describe_table", {"table_name": "public.buyers"}, json.dumps({"columns": RECORDS})),
    ),
    "described objects": (
        BUYERS,
        call("describe_object", {"object_name": "buyers"}, json.dumps({"name": "buyers", "fields": RECORDS})),
    ),
    "sample rows": (
        TABLES | DDL_BUYERS,
        call("db_list_tables", {}, "buyers, carts"),
        call("db_schema", {"table_names": "buyers"}, DDL.partition(";")[0] + "\n/*\n1 row:\n1\tZebulon\ttext\n*/"),
    ),
    "whole schema": (
        BUYERS,
        call("get_schema", {}, json.dumps({"tables": [{"name": "buyers", "columns": RECORDS}]})),
    ),
    "names that need quotes": (
        {"column buyers.id: int", "column buyers.2nd_line: text", "column buyers.Spent (net): double"},
        build_query(
            "describe buyers", [["id", "int", "NO"], ["2nd_line", "text", "NO"], ["Spent (net)", "double", "NO"]]
        ),
    ),
    "quoted names in ddl": (
        {"column buyers.Buyer ID: int, primary key", "column buyers.Join Date: text", "column buyers.top: int"},
        shell(
            "sqlite3 till.db .schema",
            'CREATE TABLE "buyers" ([Buyer ID] int, "Join Date" text default "Zebulon Ltd", `top` int,'
            " primary key ([Buyer ID]));",
        ),
    ),
    "qualified name in quotes": (
        {"column buyers.id: bigint"},
        build_query("show create table buyers", "CREATE TABLE `my-shop.till.buyers` (id INT64)"),
    ),
    "quoted names in psql": (
        {"column buyers.id: integer", "column buyers.Join Date: date"},
        shell(
            r"psql -c '\d buyers'",
            '  Table "public.buyers"\n Column | Type | Default\n id        | integer |\n Join Date | date    |\n',
        ),
    ),
    "join": (
        TABLES | {"join buyers.id = carts.buyer_id"},
        LIST,
        JOIN,
    ),
    "wrong table": (
        {"missing-table buyer: buyers"},
        build_query("select * from buyer", "Error: Table 'till.buyer' doesn't exist"),
        build_query("select * from buyers", [[1, "Zebulon"]]),
    ),
    "wrong column": (
        {"missing-column buyers.name: full_name"},
        build_query("select b.name from buyers b where id = 1", "Error: no such column: b.name"),
        build_query('select b.full_name from buyers b where id = 1 or full_name = "Zebulon"', [["Zebulon"]]),
    ),
}
OTHER_LIST = build_query("show tables", [["buyers"], ["leads"], ["visits"]])
SCENARIOS = {name: repeat_run(*events) for name, (_, *events) in FORMATS.items()} | {
    "data": repeat_run(
        call("search", {"query": "describe customers"}, "Zebulon, Ohio, gold, 2019"),
        build_query("select full_name, 'text' from buyers", [["Zebulon", "text"]]),
        shell("sqlite3 a.db .tables 'select full_name from buyers'", "buyers  carts\nZebulon"),
        shell("sqlite3 a.db .tables; cat names.txt", "buyers  carts\nZebulon"),
        build_query("select 1 from carts c join buyers b on c.id = b.id", []),
    ),
    "one database": repeat_run(LIST) + repeat_run(DESCRIBE) + repeat_run(LIST, build_query("use till", "ok")),
    "one unlisted": repeat_run(
        LIST, call("describe_object", {"object_name": "leads"}, json.dumps({"fields": RECORDS}))
    ),
    "a view": repeat_run(LIST, build_query("describe big_buyers", [["id", "int", "NO"]])),
    "dotted": repeat_run(build_query(".schema", 'CREATE TABLE "a.csv" (id int);\nCREATE TABLE "b.csv" (id int);')),
    "two databases": repeat_run(LIST) + repeat_run(OTHER_LIST),
    "copies": [
        one
        for name in ("north", "south", "west")
        for one in repeat_run(build_query("show tables", [["a"], ["b"], ["c"]], database=name), times=1)
    ],
    "two projects": repeat_run(LIST, project="a") + repeat_run(LIST, project="b", times=2),
    "dropped table": repeat_run(build_query("use till", "ok"), LIST, times=9)
    + repeat_run(
        build_query("select 1 from carts", "Error: Table 'till.carts' doesn't exist"), day="2026-03-09", times=1
    ),
    "renamed column": repeat_run(DESCRIBE)
    + repeat_run(build_query("describe buyers", [["id", "int"], ["name", "text"]]), day="2026-03-09"),
    "wrong join": repeat_run(LIST, JOIN, outcome="failure"),
    "nothing to look up": repeat_run(JOIN),
    "rare table": repeat_run(LIST, times=2)
    + repeat_run(build_query("show tables", [["buyers"], ["carts"], ["scratch"]]), times=1),
}


def format_names(claim):
    return {
        f"{name.kind} {name.table + '.' if name.table else ''}{name.name}{': ' + name.detail if name.detail else ''}"
        for name in claim.names
    }


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    curator = Curator(tmp_path_factory.mktemp("curator"))
    curator.claims = detect_scenario_claims(curator, detect_schemas, SCENARIOS)
    return curator


@pytest.mark.parametrize("name", FORMATS)
def test_a_database_is_one_claim(swept, name):
    [claim] = swept.claims[name]
    assert format_names(claim) == FORMATS[name][0]


def test_data_is_never_read_as_names(swept):
    assert swept.claims["data"] == []
    with duckdb.connect(swept.home / "warehouse.duckdb", read_only=True) as warehouse:
        assert "zebulon" not in repr(warehouse.sql("from schema_facts").fetchall()).lower()


def test_databases_are_identified_by_their_tables(swept):
    [claim] = swept.claims["one database"]
    assert (claim.database, len(claim.trials)) == ("till", 9)
    assert len(swept.claims["two databases"]) == len(swept.claims["one unlisted"]) == 2
    assert (len(swept.claims["a view"]), swept.claims["dotted"]) == (1, [])


def test_a_claim_has_only_what_three_runs_of_one_project_saw(swept):
    [copies], [rare], [limited] = (swept.claims[name] for name in ("copies", "rare table", "two projects"))
    assert (copies.database, format_names(rare), limited.scope.project) == (None, TABLES, "a")


def test_a_name_that_later_runs_contradict_is_left_out(swept):
    [dropped], [renamed], [wrong_join] = (swept.claims[n] for n in ("dropped table", "renamed column", "wrong join"))
    assert format_names(dropped) == {"table buyers"}
    assert format_names(renamed) == {"column buyers.id: int", "column buyers.name: text"}
    assert format_names(wrong_join) == TABLES


def test_names_that_runs_got_right_at_once_are_no_claim(swept):
    assert swept.claims["nothing to look up"] == []


def test_a_new_table_follows_an_approved_schema_and_a_new_join_does_not(curator):
    curator.sweep(repeat_run(LIST, DESCRIBE))
    curator("review", "approve", curator.pending()[0]["proposal_id"])
    curator.sweep(repeat_run(JOIN))
    assert curator.pending() == []
    curator.sweep(repeat_run(build_query("show tables", [["buyers"], ["carts"], ["refunds"]])))
    [card] = curator.pending()
    assert "Tables: `refunds`." in card["body"]


def test_a_column_that_a_run_added_to_fit_its_guess_is_left_out(curator):
    guess = build_query("select cart_id from buyers, carts", "Error: no such column: cart_id")
    alter = build_query("ALTER TABLE buyers ADD COLUMN cart_id int", "ok")
    describe = build_query("describe buyers", [["id", "int", "NO"], ["cart_id", "int", "YES"]])
    scenarios = {
        name: repeat_run(LIST, *events, times=1) + repeat_run(LIST, describe)
        for name, events in {"guessed": [guess, alter], "migrated": [alter]}.items()
    }
    claims = detect_scenario_claims(curator, detect_schemas, scenarios)
    assert format_names(claims["migrated"][0]) - format_names(claims["guessed"][0]) == {"column buyers.cart_id: int"}


def test_a_join_key_named_like_a_secret_is_not_redacted(curator):
    join = build_query("select 1 from buyers b join carts c on b.session_id = c.session_id", [[1]])
    curator.sweep(repeat_run(LIST, join))
    [card] = curator.pending()
    assert "`buyers.session_id` joins `carts.session_id`" in card["body"]


def test_template():
    names = [
        SchemaName("table", "", "carts", None, 4),
        SchemaName("table", "", "buyers", None, 4),
        SchemaName("column", "buyers", "id", "int, primary key", 3),
        SchemaName("column", "buyers", "Join Date", None, 3),
        SchemaName("join", "", "buyers.id = carts.buyer_id", None, 3),
        SchemaName("missing-table", "", "customers", None, 3),
        SchemaName("missing-column", "buyers", "buyer_id", "id", 5),
    ]
    card = render_claim(SchemaClaim(scope=Scope(), keys=[], database="till", names=names))
    assert (card.kind, card.title) == ("knowledge", "Schema of the database `till`")
    assert card.body.split("\n\n") == [
        "In the database `till`, use these names instead of guessing them.",
        "Tables: `buyers`, `carts`.",
        "Columns:\n- `buyers`: `id` (int, primary key), `Join Date` (quote it)",
        "Join keys:\n- `buyers.id` joins `carts.buyer_id`",
        "Names that fail:\n- `buyers` has no column `buyer_id`: use `id`.\n- There is no table `customers`.",
    ]


def record_command(command, directory):
    result = subprocess.run(command, shell=True, cwd=directory, capture_output=True, text=True, check=True)
    return shell(command, result.stdout)


def test_every_output_mode_of_sqlite(curator, needs, tmp_path):
    needs(shutil.which("sqlite3"), "sqlite3")
    record_command(f'sqlite3 till.db "{DDL}"', tmp_path)
    scripts = ".tables", "'pragma table_info(carts); pragma table_info(buyers)'"
    commands = {
        mode: [f"sqlite3 {mode} till.db {script}" for script in scripts]
        for mode in ("-list", "-header", "-box", "-csv", "-table", "-markdown", "-header -column")
    } | {
        "json": [
            "sqlite3 -json till.db 'select name from sqlite_master'",
            "echo 'pragma table_info(buyers);' | sqlite3 -json till.db",
        ],
        "ddl": ["sqlite3 till.db <<SQL\n.schema\nselect * from buyers;\nSQL"],
    }
    scenarios = {name: repeat_run(*(record_command(line, tmp_path) for line in commands[name])) for name in commands}
    claims = detect_scenario_claims(curator, detect_schemas, scenarios)
    for name, [claim] in claims.items():
        assert claim.database == "till.db"
        assert format_names(claim) >= TABLES | (DDL_BUYERS if name == "ddl" else BUYERS), name
    assert "column carts.buyer_id: int, references buyers.id" in format_names(claims["ddl"][0])


def test_the_output_of_psql(curator, needs, postgres_url, tmp_path):
    needs(shutil.which("psql"), "psql")
    psql = "psql -X '" + str(postgres_url).replace("+psycopg", "") + "'"
    record_command(f'{psql} -c "{DDL}"', tmp_path)
    columns = "select column_name, data_type from information_schema.columns where table_name = 'buyers'"
    options = {
        "described": [r"-c '\dt'", r"-c '\d buyers' -c '\d carts'"],
        "together": [r"-c '\dt' -c '\d buyers'"],
        "unaligned": [r"-Atc '\dt'", f'-c "{columns}"'],
    }
    scenarios = {
        name: repeat_run(*(record_command(f"{psql} {o}", tmp_path) for o in options[name])) for name in options
    }
    claims = detect_scenario_claims(curator, detect_schemas, scenarios)
    assert all(format_names(claim) >= TABLES | {"column buyers.full_name: text"} for [claim] in claims.values())
    assert format_names(claims["described"][0]) >= BUYERS | {"column carts.buyer_id: integer, references buyers.id"}


def test_the_output_of_duckdb(curator):
    with duckdb.connect() as db:
        db.execute(DDL)
        queries = "show tables", "describe buyers"
        events = [shell(f"duckdb till.duckdb '{query}'", str(db.sql(query))) for query in queries]
    [claim] = detect_scenario_claims(curator, detect_schemas, {"duckdb": repeat_run(*events)})["duckdb"]
    assert format_names(claim) == TABLES | {name.replace("text", "varchar") for name in BUYERS}


DISTILLER = Distiller(Settings(), b"")
STATEMENTS = [
    "show tables",
    "describe a",
    r"\d a",
    r"\dt",
    ".schema",
    "pragma table_info(a)",
    "select * from pg_tables",
]
KEYS = st.sampled_from(["name", "type", "text", "columns", "rows", "tables", "table_name", "content", "0", "int", ""])
VALUES = st.recursive(
    KEYS | st.none() | st.integers(0, 2),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)
GRIDS = st.lists(KEYS | st.sampled_from(["|", "\n", ",", "(", ")", "  ", "create table a (", 'Table "a"\n', "["])).map(
    "".join
)


@settings(max_examples=150)
@given(st.lists(st.sampled_from(STATEMENTS), min_size=1, max_size=2), VALUES.map(json.dumps) | GRIDS)
def test_any_answer_gives_names_or_nothing(statements, output):
    event = ToolCall(name="run_sql", input={"query": ";".join(statements)}, output=output)
    for fact in DISTILLER.distill_runs([Run(run_id="r", events=[event])])[0]:
        if fact.table == "schema_facts":
            assert all(name[0].isalnum() and name.isprintable() and len(name) < 64 for name in fact.names)
            assert all(name.isidentifier() or fact.kind == "column" for name in fact.names)
            assert all(re.fullmatch(r"[\w ()]+", name) for name in fact.names)
