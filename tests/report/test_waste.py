"""Tests which calls count as waste, and the cost and time attributed to them."""

from datetime import datetime, timedelta

import pytest

from tests.logs import call, mistaken_run, run, shell, user

MODEL = "claude-sonnet-4-5"
READ = call("Read", {"file_path": "a.py"}, "print(1)")
EDIT = call("Edit", {"file_path": "a.py"}, "The file has been updated.")
PASSING_TEST = shell("pytest", "3 passed in 0.1s")
RED_TEST = shell("pytest", "FAILED tests/test_a.py::test_a - assert 1 == 2\n1 failed, 2 passed in 0.1s", 1)
MISSING_PYTHON = shell("python a.py", "bash: python: command not found", 127)

SEQUENCES = {
    "retry": ([MISSING_PYTHON, shell("which uv"), shell("python3 a.py")], ["failure", None, "retry"]),
    "failed retry": ([MISSING_PYTHON, MISSING_PYTHON, shell("python3 a.py")], ["failure", "failure", "retry"]),
    "new request": ([MISSING_PYTHON, user("Go on"), shell("python3 a.py")], ["failure", None]),
    "red test": ([RED_TEST, EDIT, PASSING_TEST], ["failure", None, None]),
    "test after each edit": ([PASSING_TEST, EDIT, PASSING_TEST, EDIT, PASSING_TEST], [None] * 5),
    "test after a command": ([PASSING_TEST, shell("git stash", "Saved"), PASSING_TEST], [None] * 3),
    "repeat": ([READ, call("Grep", {"pattern": "x"}, "a.py"), READ], [None, None, "repeat"]),
    "other result": ([READ, READ | {"output": "print(2)"}], [None, None]),
}


def test_only_failed_retried_and_repeated_calls_are_waste(curator):
    curator.sweep([run(name, user("Fix it"), *events) for name, (events, _) in SEQUENCES.items()])
    rows = curator.query("select run_id, list(waste_kind order by call_index) as kinds from calls group by run_id")
    assert {row["run_id"]: row["kinds"] for row in rows} == {name: kinds for name, (_, kinds) in SEQUENCES.items()}


def test_a_failure_costs_one_request_and_its_retry_another(curator):
    curator.sweep([mistaken_run(1, model=MODEL, input_tokens=30_000, output_tokens=0, ended_at="2026-03-02T09:00:30Z")])
    assert curator.query("select est_cost_usd, wasted_ms from failures") == [
        {"est_cost_usd": pytest.approx(0.06), "wasted_ms": 20_000}
    ]


def test_time_excludes_pauses_and_counts_parallel_calls_once(curator):
    def build_record(role, second, block):
        timestamp = datetime(2026, 3, 2, 9) + timedelta(seconds=second)
        message = {"role": role, "content": [block]}
        return {"type": role, "sessionId": "s", "uuid": repr(block), "timestamp": f"{timestamp}Z", "message": message}

    records = []
    for index, (start, end) in enumerate([(0, 10), (2, 14), (20, 25), (5000, 5001)]):
        use = {"type": "tool_use", "id": f"t{index}", "name": "Bash", "input": {"command": f"make {index}"}}
        result = {"type": "tool_result", "tool_use_id": f"t{index}", "content": "ok"}
        records += [build_record("assistant", start, use), build_record("user", end, result)]
    curator.sweep(sorted(records, key=lambda record: record["timestamp"]))
    assert curator.query("select active_ms from runs") == [{"active_ms": 26_000}]
    durations = curator.query("select duration_ms from calls order by call_index")
    assert [row["duration_ms"] for row in durations] == [10_000, 12_000, 5000, 1000]
