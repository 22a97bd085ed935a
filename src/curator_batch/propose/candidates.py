"""Verifies claims and renders them as candidates for the gate."""

from collections.abc import Callable, Iterable, Sequence

from curator_batch.cards import Rationale
from curator_batch.claims import Claim, CuratedLesson, SchemaClaim
from curator_batch.curation.stored_answers import apply_objections, load_curated_lessons
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.detectors.checks import detect_checks
from curator_batch.detectors.failures import detect_failure_claims
from curator_batch.detectors.instructions import detect_instructions
from curator_batch.detectors.procedures import detect_procedures
from curator_batch.detectors.schemas import detect_schemas
from curator_batch.detectors.states import detect_failing_states
from curator_batch.propose.candidate_cache import mine_changed_scopes
from curator_batch.rendering import render_claim
from curator_batch.verification.backtest import Verdict, verify_claims

CLAIM_DETECTORS: tuple[Callable[[History], Iterable[Claim]], ...] = (
    detect_failure_claims,
    detect_failing_states,
    detect_procedures,
    detect_checks,
    detect_instructions,
    detect_schemas,
)


def mine_candidates(history: History) -> list[Candidate]:
    candidates = mine_changed_scopes(history, _detect_candidates)
    candidates += build_candidates(history, load_curated_lessons(history))
    apply_objections(history.db, candidates)
    return candidates


def _detect_candidates(history: History) -> list[Candidate]:
    return build_candidates(history, [claim for detect in CLAIM_DETECTORS for claim in detect(history)])


def build_candidates(history: History, claims: Sequence[Claim]) -> list[Candidate]:
    return list(map(_build_candidate, claims, verify_claims(history, claims), strict=True)) if claims else []


def _build_candidate(claim: Claim, verdict: Verdict) -> Candidate:
    model = claim.model if isinstance(claim, CuratedLesson) else None
    findings = [f"Written by {model} from an evidence pack, and checked against the logs."] if model else []
    return Candidate(
        detector=claim.claim_type,
        scope=claim.scope,
        keys=claim.keys,
        card=render_claim(claim),
        evidence=verdict.evidence,
        counterexamples=verdict.counterexamples,
        why=Rationale(backtest=verdict.backtest, warnings=verdict.warnings, worded_by=model, findings=findings),
        watch=claim.watch,
        confidence=verdict.backtest.confidence,
        wasted_calls=len(verdict.evidence) if claim.basis != "observation" or isinstance(claim, SchemaClaim) else None,
        held_back_reason=verdict.held_back_reason,
        is_contradicted=verdict.is_contradicted,
        is_for_operator=claim.is_for_operator,
    )
