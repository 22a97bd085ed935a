"""The verifier's queries, on given runs and trials."""

from datetime import datetime

import pytest

from curator_batch.claims import Claim, Trial
from curator_batch.detectors.candidate import History
from curator_batch.scope import Scope
from curator_batch.verification.backtest import verify_claims
from curator_batch.warehouse.database import connect_database

SCOPE = Scope("acme", "support")
CONFIRMATION, COUNTEREXAMPLE, FAILURE, EXCEPTION = (True, True), (True, False), (False, False), (False, True)


@pytest.fixture
def verify(curator):
    """Run n is occurrence n and starts on day n. Runs 100 to 109 are one task, and run 200 has another scope."""
    with connect_database(None) as db:
        db.connection.execute("""
            create table window_runs as
            select
                n as version_key, if(n between 100 and 109, 100, n) as occurrence_key, if(n = 200, 2, 1) as scope_key,
                if(n < 150, 'shop', 'blog') as project, timestamp '2026-01-01' + to_days(n::integer) as started_at,
                true as is_dated
            from range(201) as runs (n);
            create table copied_calls as select 99 as version_key, 0 as call_index;
        """)
        history = History(db, curator.settings, {1: SCOPE})

        def verify_trials(cells, scope=SCOPE, **fields):
            numbered = cells.items() if isinstance(cells, dict) else enumerate(cells)
            trials = [Trial(number, 0, 7, *cell) for number, cell in numbered]
            return verify_claims(history, [Claim(scope=scope, keys=[], trials=trials, **fields)])[0]

        yield verify_trials


def test_counts_and_references(verify):
    verdict = verify([FAILURE] * 3 + [COUNTEREXAMPLE] + [CONFIRMATION] * 4, basis="recovery")
    assert verdict.held_back_reason is None
    assert sorted(verdict.evidence) == [(0, 0, 7), (1, 0, 7), (2, 0, 7)]
    assert verdict.counterexamples == [(3, 0, 7)]
    assert verdict.backtest.model_dump() == {
        "confirmation_count": 4,
        "counterexample_count": 1,
        "last_confirmed_at": datetime(2026, 1, 8),
        "confidence": pytest.approx(0.589, abs=1e-3),
    }


def test_only_independent_occurrences_in_scope_count(verify):
    cells = dict.fromkeys([1, 99, 100, 101, 102, 160, 200], CONFIRMATION)
    assert verify(cells).backtest.confirmation_count == 3
    assert verify(cells, Scope("acme", "support", "shop")).backtest.confirmation_count == 2


@pytest.mark.parametrize(
    ("cells", "fields", "reason"),
    [
        ([], {}, "below the threshold"),
        ([FAILURE] * 9 + [CONFIRMATION] * 2, {"basis": "recovery"}, "below the threshold"),
        ([CONFIRMATION] * 20 + [COUNTEREXAMPLE] * 2, {}, "contradicted"),
        ([CONFIRMATION, FAILURE] * 12 + [EXCEPTION] * 2, {"basis": "error", "is_necessary": True}, "contradicted"),
        ([COUNTEREXAMPLE] * 3 + [CONFIRMATION] * 3, {}, "inconsistent"),
        ([FAILURE, EXCEPTION, COUNTEREXAMPLE, CONFIRMATION, CONFIRMATION] * 5, {"basis": "recovery"}, "no effect"),
        ([FAILURE, CONFIRMATION] * 4, {"basis": "contrast", "hypothesis_count": 10}, "not significant"),
        ([EXCEPTION, FAILURE, FAILURE] * 9 + [CONFIRMATION] * 30, {"basis": "contrast"}, "does not generalise"),
        ([CONFIRMATION] * 5, {"commands": ["git push --force"]}, "unsafe"),
    ],
)
def test_refusal_reasons(verify, cells, fields, reason):
    verdict = verify(cells, **fields)
    assert verdict.held_back_reason.startswith(reason)
    assert verdict.is_contradicted == (reason == "contradicted")


def test_significant_contrast_passes(verify):
    assert verify([FAILURE, CONFIRMATION] * 9, basis="contrast", hypothesis_count=10).held_back_reason is None


def test_risk_that_users_ordered_gives_a_warning(verify):
    verdict = verify([CONFIRMATION] * 3, commands=["git branch -D topic"], is_ordered_by_users=True)
    assert verdict.held_back_reason is None
    assert "-D (force)" in verdict.warnings[0]
