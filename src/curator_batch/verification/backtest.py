"""Counts the trials of each claim, and decides whether the logs support it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import pyarrow as pa

from curator_batch.cards import Backtest
from curator_batch.claims import CallReference, Claim
from curator_batch.detectors.candidate import History
from curator_batch.parsing.risks import find_risks, get_option_risk
from curator_batch.statistics import compute_lower_bound, compute_p_value, is_significant
from curator_batch.warehouse.database import encode_json

MIN_AGREEMENT = 0.6  # of the occurrences that tested a claim
MIN_PROHIBITION_RATE = 0.85  # of the attempts at something that a claim says not to try
NEWEST_COUNT = 3  # the occurrences that decide whether a claim still holds
_TRIAL_SCHEMA = pa.schema(
    {
        "claim_no": pa.int32(),
        "version_key": pa.int64(),
        "call_index": pa.int32(),
        "line": pa.int64(),
        "is_compliant": pa.bool_(),
        "is_success": pa.bool_(),
    }
)


class _Counts(NamedTuple):
    claim_no: int = 0
    counterexample_count: int = 0
    agreement_count: int = 0
    last_confirmed_at: datetime | None = None
    cells: Sequence[int] = (0, 0, 0, 0)
    compliant_failure_rate: float = 0
    noncompliant_failure_rate: float = 0
    held_out_effect: float | None = None
    newest_failure_count: int = 0
    newest_exception_count: int = 0
    evidence: Sequence[CallReference] = ()
    counterexamples: Sequence[CallReference] = ()


@dataclass(frozen=True)
class Verdict:
    backtest: Backtest
    evidence: Sequence[CallReference]
    counterexamples: Sequence[CallReference]
    held_back_reason: str | None
    is_contradicted: bool
    warnings: list[str]


def verify_claims(history: History, claims: Sequence[Claim]) -> list[Verdict]:
    """Return one verdict for each of `claims`, in order."""
    scope_keys = {scope: key for key, scope in history.scopes.items()}
    rows = [
        {
            "claim_no": claim_no,
            "scope_key": scope_keys.get(claim.scope.tenant),
            "project": claim.scope.project,
            "is_observation": claim.basis == "observation",
            "is_necessary": claim.is_necessary,
            "has_alternative": claim.has_alternative,
        }
        for claim_no, claim in enumerate(claims)
    ]
    tables = [_tabulate_trials(claim_no, claim) for claim_no, claim in enumerate(claims)]
    history.db.register("offered_trials", pa.concat_tables([_TRIAL_SCHEMA.empty_table(), *tables]))
    history.db.run("verification/held_out")
    history.db.run("verification/trials", claims=encode_json(rows))
    records = history.db.fetch_records(_Counts, "verification/backtests", newest_count=NEWEST_COUNT)
    counts = {record.claim_no: record for record in records}
    return [
        _evaluate_claim(claim, counts.get(claim_no, _Counts()), history.settings.get_tailoring(claim.scope).threshold)
        for claim_no, claim in enumerate(claims)
    ]


def _tabulate_trials(claim_no: int, claim: Claim) -> pa.Table:
    trials = claim.trials
    columns = trials.columns if isinstance(trials, pa.Table) else list(zip(*trials, strict=True)) or [()] * 5
    return pa.table([pa.repeat(claim_no, len(trials)), *columns], schema=_TRIAL_SCHEMA)


def _evaluate_claim(claim: Claim, counts: _Counts, threshold: int) -> Verdict:
    claim.noncompliant_failure_rate = counts.noncompliant_failure_rate
    tested_count = counts.agreement_count + counts.counterexample_count
    backtest = Backtest(
        confirmation_count=counts.cells[1 if claim.has_alternative else 2],
        counterexample_count=counts.counterexample_count,
        last_confirmed_at=counts.last_confirmed_at,
        confidence=round(compute_lower_bound(counts.agreement_count, tested_count), 4),
    )
    risks = sorted({(name, risk) for command in claim.commands for name, risk in find_risks(command).items()})
    risks += [(name, risk) for name, value in claim.options if (risk := get_option_risk(name, value))]
    unsafe = ", ".join(f"{name} ({risk})" for name, risk in risks)
    contradiction = _find_contradiction(counts)
    reason = claim.held_back_reason or contradiction or _find_insufficient_evidence_reason(claim, counts, threshold)
    if unsafe and not claim.is_ordered_by_users:
        reason = claim.held_back_reason or f"unsafe: it would advise {unsafe}"
    warnings = [f"It advises {unsafe}, because users ordered that."] if unsafe and not reason else []
    return Verdict(backtest, counts.evidence, counts.counterexamples, reason, bool(contradiction), warnings)


def _find_contradiction(counts: _Counts) -> str | None:
    compliant_failures, confirmations, failures, exceptions = counts.cells
    if _has_recent_contradiction(counts.newest_failure_count, compliant_failures, compliant_failures + confirmations):
        return "contradicted: the action fails in the newest runs"
    if _has_recent_contradiction(counts.newest_exception_count, exceptions, failures + exceptions):
        return "contradicted: the newest runs succeed without the action"
    return None


def _has_recent_contradiction(newest_count: int, counterexample_count: int, occurrence_count: int) -> bool:
    """Return True if `newest_count` is `NEWEST_COUNT`, or is significantly above the earlier counterexample rate."""
    if newest_count < 2 or newest_count == NEWEST_COUNT or occurrence_count < NEWEST_COUNT:
        return newest_count > 1
    earlier = (counterexample_count - newest_count, occurrence_count - NEWEST_COUNT)
    return is_significant(compute_p_value(newest_count, NEWEST_COUNT, *earlier))


def _find_insufficient_evidence_reason(claim: Claim, counts: _Counts, threshold: int) -> str | None:
    compliant_failures, confirmations, failures, exceptions = counts.cells
    tested_count = counts.agreement_count + counts.counterexample_count
    if claim.has_alternative and confirmations < threshold:
        return f"below the threshold: confirmed in {confirmations} of {threshold} independent occurrences"
    if counts.agreement_count < MIN_AGREEMENT * tested_count:
        return f"inconsistent: {counts.counterexample_count} of {tested_count} occurrences are counterexamples"
    if not claim.has_alternative and counts.noncompliant_failure_rate < MIN_PROHIBITION_RATE:
        return f"inconsistent: only {counts.noncompliant_failure_rate:.0%} of the attempts fail"
    if claim.basis == "observation" or not claim.has_alternative:
        return None
    if counts.noncompliant_failure_rate <= 2 * counts.compliant_failure_rate:
        return "no effect: calls fail about as often with the action as without it"
    if claim.basis != "contrast":
        return None
    p_value = compute_p_value(failures, failures + exceptions, compliant_failures, compliant_failures + confirmations)
    if not is_significant(p_value, claim.hypothesis_count):
        return f"not significant: p = {p_value:.2g} for the best of {claim.hypothesis_count} hypotheses"
    if counts.held_out_effect is not None and counts.held_out_effect <= 0:
        return "does not generalise: it fails on the held-out occurrences"
    return None
