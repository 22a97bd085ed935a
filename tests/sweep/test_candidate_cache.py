"""A sweep mines only the scopes that changed, and still equals a sweep from scratch."""

import pytest

from curator_batch.demo import write_samples
from curator_batch.propose import candidates
from tests.logs import mistaken_run, write_log
from tests.tables import all_tables


@pytest.fixture
def mined_departments(monkeypatch):
    """The departments whose runs the detectors saw, for each sweep that ran them."""
    calls = []

    def record_departments(history):
        rows = history.db.connection.execute("select distinct department from window_runs").fetchall()
        calls.append({department for (department,) in rows})
        return []

    monkeypatch.setattr(candidates, "CLAIM_DETECTORS", (*candidates.CLAIM_DETECTORS, record_departments))
    return calls


def test_incremental_sweep_mines_one_scope_and_equals_a_full_sweep(curator, new_curator, mined_departments):
    write_samples(curator.logs)
    curator("sweep", curator.logs)
    curator.sweep([mistaken_run(index, department="legal") for index in range(3)])
    assert mined_departments[1:] == [{"legal"}]
    full = new_curator()
    full("sweep", curator.logs)
    assert len({proposal["department"] for proposal in full.pending()}) > 2
    assert all_tables(curator) == all_tables(full)


def test_decisions_and_settings_invalidate_the_cache(curator, mined_departments):
    runs = [mistaken_run(index, department=department) for index in range(3) for department in ("legal", "sales")]
    curator("sweep", write_log(curator.logs / "a.jsonl", runs))
    curator("review", "reject", curator.pending()[0]["proposal_id"], "--reason", "wrong")
    curator("sweep", curator.logs)
    curator.configure("[tailoring]\nthreshold = 4")
    curator("sweep", curator.logs)
    assert mined_departments[1:] == [{"legal"}, {"legal", "sales"}]
    assert curator.pending() == []
