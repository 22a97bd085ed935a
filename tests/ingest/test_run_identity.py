"""Rotation, repeated ids and default scopes must neither lose nor duplicate a run."""

import json
import os

import pytest

from tests.ingest.test_runs_across_files import build_session, query_tools
from tests.logs import call, run, write_log


def count_runs(curator):
    return len(curator.query("from runs"))


def query_departments(curator):
    return {row["run_id"]: row["department"] for row in curator.query("from runs")}


@pytest.mark.parametrize(
    "rotated",
    [
        [run(5, call("finish")), run("new")],
        [run(0, call("finish")), run("new")],
        [run(0), run("new")],
        [*map(run, range(1, 6)), run("new")],
    ],
    ids=["last run continues", "first run continues", "first run repeated", "oldest run trimmed"],
)
def test_rotation_keeps_earlier_runs(curator, rotated):
    log = write_log(curator.logs / "runs.jsonl", map(run, range(6)))
    curator("sweep", log)
    curator("sweep", write_log(log, rotated))
    assert count_runs(curator) == 7


def test_rotation_inside_a_session_keeps_the_longer_part(curator):
    log = write_log(curator.logs / "a.jsonl", build_session("s", 1, 2, 3))
    curator("sweep", log)
    curator("sweep", write_log(log, build_session("s", 4)))
    assert query_tools(curator) == ["tool_1", "tool_2", "tool_3"]


@pytest.mark.parametrize("first_outcome", ["unknown", "success"])
@pytest.mark.parametrize("update_file", ["b.jsonl", "a.jsonl"])
def test_later_record_updates_the_outcome(curator, first_outcome, update_file):
    os.utime(write_log(curator.logs / "b.jsonl", [run(index, outcome=first_outcome) for index in range(20)]), (9, 9))
    with (curator.logs / update_file).open("a") as file:
        file.writelines(json.dumps(run(index, outcome="failure")) + "\n" for index in range(20))
    curator("sweep", curator.logs)
    assert curator.query("select outcome, count(*) as n from runs group by all") == [{"outcome": "failure", "n": 20}]


@pytest.mark.parametrize("column", ["workflow", "tool"], ids=["table of runs", "table of calls"])
@pytest.mark.parametrize("layout", ["daily files", "cumulative files", "one file", "overwritten file"])
def test_run_ids_that_restart_each_day_are_distinct_runs(curator, column, layout):
    curator.logs.mkdir()
    rows = []
    for day in (1, 2, 3):
        rows = rows if layout in ("cumulative files", "one file") else []
        rows += [f"{index},2026-03-0{day}T09:00:00Z,refund\n" for index in (1, 2)]
        name = f"day-{day}.csv" if layout.endswith("files") else "runs.csv"
        (curator.logs / name).write_text(f"run_id,started_at,{column}\n" + "".join(rows))
        curator("sweep", curator.logs)
    counts = curator.query("select run_id, count(distinct run_key) as n from runs group by 1 order by 1")
    assert counts == [{"run_id": "1", "n": 3}, {"run_id": "2", "n": 3}]


def test_undated_daily_exports_keep_differing_rows_and_count_copies_once(curator):
    curator.logs.mkdir()
    (curator.logs / "2026-03-01.csv").write_text("run_id,error\n1,timeout\n2,denied\n")
    (curator.logs / "2026-03-02.csv").write_text("run_id,error\n1,timeout\n2,missing\n")
    curator("sweep", curator.logs)
    assert count_runs(curator) == 3


def test_calls_that_cross_midnight_are_one_run(curator):
    curator.logs.mkdir()
    (curator.logs / "a.csv").write_text("run_id,timestamp,tool\n7,2026-03-01 23:59,a\n7,2026-03-02 00:01,b\n")
    curator("sweep", curator.logs)
    assert curator.query("select call_count from runs") == [{"call_count": 2}]


@pytest.mark.parametrize(("first", "second"), [("hr", "hr"), ("hr", ""), ("hr/*.jsonl", ""), ("hr", "*/*.jsonl")])
def test_department_is_kept_when_the_flag_is_omitted(curator, first, second):
    write_log(curator.logs / "hr/a.jsonl", [run("old", department=None)])
    curator("sweep", curator.logs / first, "--department", "hr")
    write_log(curator.logs / "hr/b.jsonl", [run("new", department=None)])
    assert "Using department hr" in curator("sweep", curator.logs / second).stderr
    assert query_departments(curator) == {"old": "hr", "new": "hr"}


def test_recorded_department_covers_only_its_path_and_can_be_cleared(curator):
    write_log(curator.logs / "hr/a.jsonl", [run("inside", department=None)])
    write_log(curator.logs / "hr2/a.jsonl", [run("outside", department=None)])
    curator("sweep", curator.logs / "hr", "--department", "hr")
    curator("sweep", curator.logs, "--company", "acme")
    assert query_departments(curator) == {"inside": "hr", "outside": None}
    curator("sweep", curator.logs, "--department", "")
    curator("sweep", curator.logs)
    assert query_departments(curator) == {"inside": None, "outside": None}


def test_scope_names_ignore_letter_case(curator):
    curator.configure("[departments.sales]\nredact = ['blue[a-z]+']")
    first_runs = [run(1, department="Sales"), run(2, department="Sales"), run(3, company="ACME", department="sales")]
    assert "Read 3 runs from 1 file" in curator.sweep(first_runs).stdout
    curator.sweep([run(index, department="SALES", error="blueheron is down") for index in range(3, 9)])
    scopes = curator.query("select company, department, count(*) as n from runs group by all")
    assert scopes == [{"company": "acme", "department": "Sales", "n": 8}]
    assert "blueheron" not in json.dumps(curator.query("from failures"))
    assert "Nothing new" in curator("sweep", curator.logs).stdout


def test_export_and_review_flags_ignore_letter_case(curator):
    feedback = {"type": "feedback", "subject": "refunds", "text": "Refunds need a second look"}
    curator.sweep([run(1, feedback), run(2, feedback, department="sales")])
    flags = ("--company", "ACME", "--department", "Support")
    [proposal] = json.loads(curator("review", "list", *flags, "--format", "json").stdout)
    curator("review", "approve", proposal["proposal_id"])
    curator("export", curator.folder / "export", *flags)
    assert any("second look" in path.read_text() for path in (curator.folder / "export").rglob("*.md"))
