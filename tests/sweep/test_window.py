from tests.logs import mistaken_run, run, write_log

JANUARY = [mistaken_run(n, day=f"2026-01-0{n}") for n in (1, 2, 3)]
JUNE = run("june", day="2026-06-30")


def query_statuses(curator):
    return [(row["status"], row["support"]) for row in curator.query("from proposals")]


def test_the_window_counts_back_from_each_scopes_newest_run(curator):
    curator.sweep([*JANUARY, JUNE, *({**one, "department": "sales"} for one in JANUARY)])
    assert [row["department"] for row in curator.pending()] == ["sales"]


def test_a_date_in_the_future_does_not_move_the_window(curator):
    curator.sweep([*JANUARY, run("wrong clock", day="2099-01-01")])
    assert query_statuses(curator) == [("pending", 3)]


def test_a_late_run_counts_on_its_own_date(curator, monkeypatch):
    curator.sweep([mistaken_run(n, day="2026-06-01") for n in (7, 8)])
    curator.sweep(JANUARY[:1])
    assert query_statuses(curator) == []
    monkeypatch.setenv("CURATOR_WINDOW_DAYS", "365")
    curator("sweep", curator.logs)
    assert curator.pending()[0]["first_seen_at"].startswith("2026-01-01")


def test_expired_proposal_is_withdrawn_and_keeps_its_evidence_when_the_logs_grow_or_are_read_again(curator):
    log = write_log(curator.logs / "a.jsonl", JANUARY)
    curator("sweep", log)
    grown = {**JANUARY[0], "events": [*JANUARY[0]["events"], {"type": "user", "text": "Thanks"}]}
    curator("sweep", write_log(log, [grown, *JANUARY[1:], JUNE]))
    curator.configure("[tailoring]\nredact = ['zzz']")
    curator("sweep", log)
    assert query_statuses(curator) == [("withdrawn", 3)]
    assert len(curator.query("from evidence")) == 3


def test_a_rewritten_log_withdraws_a_proposal_which_returns_with_its_pattern(curator):
    log = write_log(curator.logs / "a.jsonl", JANUARY)
    curator("sweep", log)
    assert "1 withdrawn" in curator("sweep", write_log(log, [*JANUARY[:2], run(3, day="2026-01-03")])).stdout
    assert query_statuses(curator) == [("withdrawn", 3)]
    curator("sweep", write_log(log, JANUARY))
    assert query_statuses(curator) == [("pending", 3)]


def test_a_backfill_takes_its_days_as_the_window_with_both_included(curator):
    curator.sweep([*JANUARY, JUNE])
    for first, last in (("2026-01-02", "2026-01-31"), ("2025-12-01", "2026-01-02")):
        curator("backfill", curator.logs, "--from", first, "--to", last)
        assert query_statuses(curator) == []
    curator("backfill", curator.logs, "--from", "2026-01-01", "--to", "2026-01-03")
    curator("sweep", curator.logs)
    assert query_statuses(curator) == [("pending", 3)]


def test_a_backfill_adds_evidence_and_withdraws_nothing(curator):
    recent = [mistaken_run(n, day="2026-06-01") for n in (7, 8, 9)]
    log = write_log(curator.logs / "a.jsonl", [*JANUARY, *recent])
    curator("sweep", log)
    curator("backfill", log, "--from", "2026-01-01", "--to", "2026-01-31")
    assert len(curator.query("from evidence")) == 6
    write_log(log, [recent[0], *(run(index, day="2026-06-01") for index in (1, 2, 3, 8, 9))])
    curator("backfill", log, "--from", "2026-01-01", "--to", "2026-12-31")
    assert query_statuses(curator) == [("pending", 3)]
    curator("sweep", log)
    assert query_statuses(curator) == [("withdrawn", 3)]


def test_a_backfill_leaves_the_weekly_volumes_to_the_usual_window(curator):
    curator.sweep([mistaken_run(n) for n in range(3)])
    volumes = curator.query("from volumes")
    message = curator("backfill", curator.logs, "--from", "2001-01-01", "--to", "2001-01-31").stdout
    assert "On those days: 0 runs" in message
    assert "curator backfill" not in message
    assert curator.query("from volumes") == volumes != []
    assert all(row["is_in_window"] for row in curator.query("from runs"))


def test_a_backfill_that_ends_before_it_starts_is_refused(curator):
    assert (
        "after its last day" in curator("backfill", ".", "--from", "2026-02-01", "--to", "2026-01-01", ok=False).stderr
    )
