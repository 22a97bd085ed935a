import json
from random import Random

import pytest

from curator_batch.demo import write_samples
from tests.logs import mistaken_run, write_log
from tests.tables import all_tables


def test_sweeping_again_changes_nothing(curator, monkeypatch):
    write_samples(curator.logs)
    curator("sweep", curator.logs)
    before = all_tables(curator)
    assert len(before["proposals"]) > 5
    curator("sweep", curator.logs)
    assert all_tables(curator) == before
    # Another setting makes it work everything out afresh.
    monkeypatch.setenv("CURATOR_WINDOW_DAYS", "91")
    curator("sweep", curator.logs)
    assert all_tables(curator) == before


@pytest.mark.parametrize("seed", [1, 2])
def test_any_order_and_batching_give_the_same_patterns(new_curator, seed):
    at_once, by_nights = new_curator(), new_curator()
    write_samples(at_once.logs)
    at_once("sweep", at_once.logs)
    runs = [json.loads(line) for log in sorted(at_once.logs.iterdir()) for line in log.read_text().splitlines()]
    Random(seed).shuffle(runs)
    for night in range(3):
        by_nights.sweep(runs[night::3])
    with_history = ("proposals", "evidence", "proposal_id", "files", "source_file", "source_line")
    assert all_tables(by_nights, with_history) == all_tables(at_once, with_history)


def test_a_rejected_lesson_stays_rejected_when_more_evidence_comes(curator):
    curator.sweep([mistaken_run(n) for n in range(3)])
    curator("review", "reject", curator.pending()[0]["proposal_id"], "--reason", "The tool will accept both soon")
    curator.sweep([mistaken_run(n) for n in range(3, 30)])
    assert curator.query("select status from proposals") == [{"status": "rejected"}]
    assert curator.query("select held_back_reason from patterns where kind = 'rule'") == [
        {"held_back_reason": "rejected before"}
    ]


def test_a_dry_run_counts_earlier_sweeps_and_stores_nothing(curator):
    curator.sweep([mistaken_run(1), mistaken_run(2)])
    before = all_tables(curator)
    log = write_log(curator.logs / "more.jsonl", [mistaken_run(3)])
    assert "1 would be new" in curator("sweep", log, "--dry-run").stdout
    assert all_tables(curator) == before
    assert len(curator.query("from sweeps")) == 1
    assert "1 new" in curator("sweep", log).stdout
