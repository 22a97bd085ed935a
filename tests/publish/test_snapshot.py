import csv
import io
import shutil
import subprocess
import sys

import duckdb
import pytest

from tests.logs import call, mistaken_run, run

CONTRACT = {
    "proposals": "proposal_id kind origin status scope company department project agent title body support rank "
    "target_skill first_seen_at last_seen_at est_tokens est_draft_usd est_weekly_cost_usd "
    "est_weekly_waste_usd budget_basis",
    "evidence": "proposal_id run_id run_key source_file source_line",
    "runs": "run_id run_key company department project agent model outcome started_at call_count "
    "input_tokens output_tokens",
    "calls": "run_id run_key tool is_failure",
    "error_types": "error_type_id name",
    "workflows": "workflow_id name",
    "failures": "run_id run_key department tool error_type_id subject cause",
    "episodes": "run_id run_key department workflow_id",
    "patterns": "kind support proposal_id held_back_reason",
    "decisions": "actor decided_at action",
    "sweeps": "started_at status",
    "files": "source_file run_count",
    "rejects": "source_file source_line reason",
}  # fmt: skip


@pytest.fixture
def swept(curator):
    curator.sweep([mistaken_run(n) for n in range(3)])
    return curator


def query_snapshot(curator, sql):
    with duckdb.connect(curator.home / "analytics" / "latest" / "curator.duckdb", read_only=True) as snapshot:
        return snapshot.execute(sql).fetchall()


def test_the_documented_columns_exist_and_every_column_is_described(swept):
    columns = query_snapshot(swept, "select table_name, column_name, comment from duckdb_columns() where not internal")
    promised = {(table, column) for table, names in CONTRACT.items() for column in names.split()}
    assert promised <= {(table, column) for table, column, _ in columns}
    assert [(table, column) for table, column, comment in columns if not comment] == []
    assert query_snapshot(swept, "select table_name from duckdb_tables() where comment is null") == []


def test_a_decision_shows_in_a_query_at_once_and_in_the_snapshot_once_published(swept):
    swept("review", "approve", swept.pending()[0]["proposal_id"])
    assert swept.query("select status from proposals") == [{"status": "approved"}]
    assert query_snapshot(swept, "select status from proposals") == [("pending",)]
    swept("publish")
    assert query_snapshot(swept, "select status from proposals") == [("approved",)]


def test_an_analyst_who_holds_and_changes_the_snapshot_disturbs_nothing(swept):
    script = (
        "import duckdb, sys; c = duckdb.connect(sys.argv[1]); c.sql('delete from runs'); print(flush=True); input()"
    )
    command = [sys.executable, "-c", script, swept.settings.home_paths.snapshot]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as analyst:
        assert analyst.stdout.readline() == b"\n"
        assert len(swept.query("from runs")) == 3
        swept("sweep", swept.logs)
        analyst.kill()
    assert query_snapshot(swept, "select count(*) from runs") == [(3,)]


def test_old_snapshots_are_pruned(swept):
    kept = swept.home / "analytics" / "my-notebooks"
    kept.mkdir()
    for _ in range(4):
        swept("publish")
    assert len([entry for entry in kept.parent.iterdir() if entry.name[0].isdigit()]) == 2
    assert kept.exists()


def test_a_query_can_neither_write_nor_read_files(swept):
    log = next(swept.logs.iterdir())
    for sql in (
        "delete from runs",
        f"copy runs to '{swept.folder}/out.csv'",
        f"from read_text('{log}')",
        "select 1; select 2",
        "from nowhere",
    ):
        assert len(swept("query", sql, ok=False).stderr.splitlines()) == 1
    assert len(swept.query("from runs")) == 3
    assert not (swept.folder / "out.csv").exists()


def test_log_text_stays_text_in_a_spreadsheet_and_a_terminal(curator):
    curator.sweep([run(1, call("=cmd|'/c calc'!A1"), call("\x1b]0;owned\x07\x9b"))])
    sql = "select tool, -1 as number from calls order by call_index"
    rows = list(csv.reader(io.StringIO(curator("query", sql, "--format", "csv").stdout)))
    assert rows[1] == ["'=cmd|'/c calc'!A1", "-1"]
    for form in ("table", "csv", "json"):
        assert not {"\x1b", "\x07", "\x9b"} & set(curator("query", sql, "--format", form).stdout)


def test_json_keeps_numbers_as_numbers(curator):
    assert curator.query("select 1.5 as a, sum(2) as a, 'nan'::double as b") == [{"a": 1.5, "a_1": 2, "b": None}]


def test_home_copied_without_symbolic_links_still_publishes(curator, new_curator):
    curator.sweep([run(1)])
    copy = new_curator()
    shutil.copytree(curator.home, copy.home, symlinks=False)
    copy.sweep([run(2)])
    with duckdb.connect(copy.settings.home_paths.snapshot, read_only=True) as connection:
        assert connection.execute("select count(*) from runs").fetchone() == (2,)
