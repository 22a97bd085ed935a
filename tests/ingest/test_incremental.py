import json
import os
import shutil
from datetime import UTC, datetime

from curator_batch.distill import facts
from tests.logs import call, mistaken_run, run, write_log


def query_run_ids(curator):
    return [row["run_id"] for row in curator.query("select run_id from runs order by run_id")]


def test_an_unchanged_file_is_not_read_again_even_when_touched(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1), run(2)])
    assert "Read 2 runs from 1 file" in curator("sweep", log).stdout
    assert "Nothing new" in curator("sweep", log).stdout
    os.utime(log, (0, 0))
    assert "Nothing new" in curator("sweep", log).stdout


def test_a_rewrite_of_the_same_size_and_time_is_noticed(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1, outcome="success")])
    before = log.stat()
    curator("sweep", log)
    write_log(log, [run(1, outcome="failure")])
    os.utime(log, ns=(before.st_atime_ns, before.st_mtime_ns))
    curator("sweep", log)
    assert curator.query("select outcome from runs") == [{"outcome": "failure"}]


def test_a_grown_or_rewritten_file_replaces_its_runs(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1, call("a")), run(2)])
    curator("sweep", log)
    curator("sweep", write_log(log, [run(1, call("a"), call("b")), run(2), run(3)]))
    assert query_run_ids(curator) == ["1", "2", "3"]
    assert curator.query("select tool from calls order by 1") == [{"tool": "a"}, {"tool": "b"}]
    curator("sweep", write_log(log, [run(1), run(2), run(3)]))
    assert curator.query("from calls") == []
    curator("sweep", write_log(log, [run(1), run(3)]))
    assert query_run_ids(curator) == ["1", "3"]


def test_runs_are_kept_after_a_deleted_or_rotated_log(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1)])
    curator("sweep", curator.logs)
    write_log(log, [run(2)])
    curator("sweep", curator.logs)
    log.unlink()
    curator("sweep", curator.logs)
    assert query_run_ids(curator) == ["1", "2"]
    assert curator.query("select is_gone from files") == [{"is_gone": True}]


def test_a_run_whose_line_was_damaged_is_kept(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1), run(2), run(3)])
    curator("sweep", log)
    log.write_text(log.read_text().replace('{"run_id": "2"', '{"run_id" "2"'))
    curator("sweep", log)
    assert query_run_ids(curator) == ["1", "2", "3"]


def test_a_moved_log_is_found_at_its_new_path(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1)])
    curator("sweep", curator.logs)
    moved = log.rename(log.with_name("z.jsonl"))
    curator("sweep", curator.logs)
    assert curator.query("select source_file from runs") == [{"source_file": str(moved)}]


def test_a_bad_line_is_rejected_and_the_rest_is_read(curator):
    log = curator.logs / "a.jsonl"
    write_log(log, []).write_text(f"{json.dumps(run(1))}\n{{broken\n{json.dumps(run(2))}\n")
    assert "1 record rejected" in curator("sweep", log).stdout
    [reject] = curator.query("from rejects")
    assert (reject["source_file"], reject["source_line"]) == (str(log), 2)
    assert reject["reason"]
    assert query_run_ids(curator) == ["1", "2"]
    curator("sweep", write_log(log, [run(1), run(2)]))
    assert curator.query("from rejects") == []


def test_of_two_versions_the_later_end_wins_and_then_more_events(new_curator):
    versions = [
        run(1, call("a"), call("a"), call("a"), ended_at="2026-03-02T10:00:00Z"),
        run(1, call("b"), ended_at="2026-03-02T11:00:00Z"),
        run(1, call("c"), call("c"), ended_at="2026-03-02T11:00:00Z"),
    ]
    for order in (versions, versions[::-1]):
        curator = new_curator()
        for version in order:
            curator.sweep([version])
        assert curator.query("select tool from calls") == [{"tool": "c"}] * 2


def test_one_run_id_in_two_departments_is_two_runs(curator):
    curator.sweep([run(1), run(1, department="sales")])
    assert curator.query("select count(distinct run_key) as runs from runs") == [{"runs": 2}]


def test_flags_fill_in_only_what_the_log_does_not_say(curator):
    curator.sweep([run(1), run(2, department=None)], "--department", "sales")
    assert [row["department"] for row in curator.query("from runs order by run_id")] == ["support", "sales"]
    curator("sweep", curator.logs, "--department", "legal")
    assert [row["department"] for row in curator.query("from runs order by run_id")] == ["support", "legal"]


def test_a_new_redaction_pattern_reaches_old_logs(curator):
    curator.sweep([run(1, outcome="failure", error="quota of tenant blueheron is spent")])
    assert "blueheron" in json.dumps(curator.query("from failures"))
    curator.configure("[departments.support]\nredact = ['blue[a-z]+']")
    curator("sweep", curator.logs)
    assert "blueheron" not in json.dumps(curator.query("from failures"))
    assert not any(b"blueheron" in path.read_bytes() for path in curator.home.rglob("*.duckdb"))


def test_old_text_is_scrubbed_even_if_the_sweep_that_redacted_it_was_interrupted(curator):
    curator.sweep([run(1, outcome="failure", error="quota of tenant blueheron is spent")])
    curator.configure("[departments.support]\nredact = ['blue[a-z]+']")
    (curator.home / "tables.duckdb").unlink()
    (curator.home / "tables.duckdb").mkdir()  # makes the publish stage fail
    curator("sweep", curator.logs, ok=False)
    (curator.home / "tables.duckdb").rmdir()
    assert "Nothing new" in curator("sweep", curator.logs).stdout
    assert not any(b"blueheron" in path.read_bytes() for path in curator.home.rglob("*.duckdb"))


def test_a_run_that_cannot_be_distilled_is_rejected_alone(curator, monkeypatch):
    def fails_on_the_second(transcript):
        return [] if transcript.run.run_id != "2" else 1 / 0

    monkeypatch.setattr(facts, "DISTILLERS", (*facts.DISTILLERS, fails_on_the_second))
    curator.sweep([mistaken_run(n) for n in (1, 2, 3)])
    assert [row["run_id"] for row in curator.query("from runs order by run_id")] == ["1", "3"]
    assert [row["source_line"] for row in curator.query("from rejects")] == [2]


def test_the_summary_counts_records_that_were_superseded_but_not_copies(curator):
    message = curator.sweep([run(1), run(1), run(1, call("ping")), run(2)]).stdout
    assert "Read 2 runs" in message
    assert "1 record replaced by another of the same id" in message


def test_summary_reports_calls_without_results(curator):
    assert "12 calls came without results" in curator.sweep([run(n, call("ping", {}, "")) for n in range(12)]).stdout
    assert "without results" not in curator.sweep([run(n, call("ping", {}, "up" * n)) for n in range(12)]).stdout


def test_an_undated_run_keeps_the_date_that_its_file_had_when_first_read(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1, day=None)])
    first = datetime(2026, 1, 5, tzinfo=UTC).timestamp()
    os.utime(log, (first, first))
    curator("sweep", log)
    curator("sweep", write_log(log, [run(1, day=None), run(2, day=None)]))
    [row] = curator.query("select started_at, is_dated from runs where run_id = '1'")
    assert row == {"started_at": "2026-01-05T00:00:00", "is_dated": False}


def test_users_are_pseudonyms_and_redacted_names_stay_apart(curator):
    curator.sweep([run(n, user="dana", department=f"team{n}@example.com") for n in (1, 2)])
    rows = curator.query("select user_key, department from runs")
    assert len({row["user_key"] for row in rows}) == 1
    assert len({row["department"] for row in rows}) == 2
    assert not any(word in json.dumps(rows) for word in ("dana", "example.com"))


def test_a_home_inside_the_log_directory_is_not_read(curator):
    write_log(curator.folder / "a.jsonl", [run(1)])
    curator("sweep", curator.folder)
    assert "Nothing new: 1 file unchanged" in curator("sweep", curator.folder).stdout


def test_workers_and_segments_give_the_same_tables_as_one_process(new_curator, monkeypatch):
    serial, shared = new_curator(), new_curator()
    log = write_log(serial.logs / "a.jsonl", [mistaken_run(n, task_id="x" * 5000 + str(n)) for n in range(2600)])
    shutil.copy(log, log.with_name("copy.jsonl"))
    for curator, workers in ((serial, "1"), (shared, "2")):
        monkeypatch.setenv("CURATOR_WORKERS", workers)
        curator("sweep", serial.logs)
    assert shared.query("select count(*) as n, max(source_line) as last from runs") == [{"n": 2600, "last": 2600}]
    for table in ("runs", "calls", "failures", "evidence"):
        assert shared.query(f"from {table} order by all") == serial.query(f"from {table} order by all")
