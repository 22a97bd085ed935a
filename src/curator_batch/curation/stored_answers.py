"""Applies stored model answers in the propose stage."""

from collections.abc import Iterable

from curator_batch.claims import CuratedLesson
from curator_batch.curation.state import CurationState, build_claims
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.review.matching import compute_scoped_fingerprint
from curator_batch.warehouse.database import Warehouse

_OBJECTION_FACTOR = 0.1


def load_curated_lessons(history: History) -> list[CuratedLesson]:
    """Return the stored lessons as claims, which every sweep verifies against the current evidence."""
    state = CurationState(history.db)
    if state.lessons or state.objections:
        state.refresh_records(history.settings)
    return build_claims(history.db, state.lessons)


def apply_objections(db: Warehouse, candidates: Iterable[Candidate]) -> None:
    """Reduce the confidence of `candidates` that have an objection, and add its reason as counter-evidence."""
    reasons = {
        key: objection.reason for objection in CurationState(db).objections.values() for key in objection.fingerprints
    }
    for candidate in candidates if reasons else ():
        keys = (
            compute_scoped_fingerprint(candidate.scope, key.compute_fingerprint(candidate.detector))
            for key in candidate.keys
        )
        if reason := next(filter(None, map(reasons.get, keys)), None):
            candidate.confidence *= _OBJECTION_FACTOR
            candidate.why.counter_evidence.append(reason)
