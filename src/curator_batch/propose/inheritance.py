"""Matches a pattern with unknown fingerprints to an earlier proposal, so that decisions persist across releases.

Lessons are compared by their supporting calls. Failures are compared by error as well as by run, which also covers
runs whose logs are deleted. Successful calls are weaker evidence, so their cards must also share command or tool names.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import select

from curator_batch.cards import Draft
from curator_batch.claims import CuratedLesson, StaleInstruction
from curator_batch.library.maintenance.proposals import REVISIT_DETECTOR
from curator_batch.propose.card_names import CardNames
from curator_batch.propose.gate import Pattern
from curator_batch.propose.realignment import Realignment
from curator_batch.review.matching import (
    DECIDED,
    applies_to_project,
    compute_scoped_fingerprint,
    get_precedence,
    get_review_stage,
)
from curator_batch.review.models import parse_scope
from curator_batch.review.recording import REVISABLE_ORIGINS
from curator_batch.review.storage.rows import Row
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import fingerprints, proposals, revisions
from curator_batch.settings import Settings
from curator_batch.settings.tailoring import RULE_OF_THREE
from curator_batch.warehouse.database import Warehouse, encode_json

# Their cards change other texts, so they are not the same lesson as a card with the same supporting calls.
_DETECTORS_WITHOUT_PREDECESSOR = (REVISIT_DETECTOR, StaleInstruction.claim_type)
MIN_OVERLAP = 0.5
p = proposals.c


class _PatternEvidence(NamedTuple):
    pattern_no: int
    run_count: int
    failing_run_count: int
    has_calls: bool
    shared_run_counts: dict[str, int]  # by proposal id
    error_shares: dict[str, float]  # by proposal id: the share of its failures that have an error of that proposal
    support_by_project: dict[str, int]


class _ProposalEvidence(NamedTuple):
    proposal_id: str
    run_count: int
    failing_run_count: int
    readable_run_count: int


@dataclass
class _Predecessor:
    row: Row
    evidence: _ProposalEvidence
    names: CardNames
    is_found_again: bool  # by its own detector, under its own fingerprints


def assign_predecessors(
    db: Warehouse, store: Store, settings: Settings, patterns: Sequence[Pattern], realignment: Realignment
) -> None:
    """Set `predecessor_id` on the eligible or contradicted `patterns` whose fingerprints no proposal owns."""
    rows, owners = _load_proposals(store, realignment)
    unowned, found_ids, offered_ids = {}, set[str](), set[str]()
    for pattern_no, pattern in enumerate(patterns):
        draft = pattern.draft
        own_rows = [
            rows[key]
            for fingerprint in draft.fingerprints
            for key in owners[compute_scoped_fingerprint(draft.scope, fingerprint)]
        ]
        own_rows = [row for row in own_rows if applies_to_project(row, draft.scope.project)]
        found_ids.update(row["proposal_id"] for row in own_rows if row["detector"] == draft.detector)
        offered_ids.update(row["proposal_id"] for row in own_rows if not pattern.held_back_reason)
        is_eligible = not pattern.held_back_reason or pattern.candidate.is_contradicted
        if (
            is_eligible
            and not own_rows
            and draft.origin not in REVISABLE_ORIGINS
            and draft.detector not in _DETECTORS_WITHOUT_PREDECESSOR
        ):
            unowned[pattern_no] = pattern
    if not (unowned and rows):
        return

    predecessors = defaultdict(list)
    for evidence in db.fetch_records(_ProposalEvidence, "propose/proposal_evidence"):
        row = rows.get(evidence.proposal_id)
        # An open proposal cannot represent two patterns.
        is_available = row and (get_review_stage(row) == DECIDED or evidence.proposal_id not in offered_ids)
        if row and is_available and row["detector"] not in _DETECTORS_WITHOUT_PREDECESSOR:
            names = CardNames(row["title"], row["body"], row["project"])
            predecessor = _Predecessor(row, evidence, names, evidence.proposal_id in found_ids)
            predecessors[parse_scope(row).unrestricted, row["origin"]].append(predecessor)
    errors = encode_json([error._asdict() for error in realignment.errors])
    for found in db.fetch_records(
        _PatternEvidence, "propose/pattern_evidence", pattern_nos=encode_json(list(unowned)), errors=errors
    ):
        draft = unowned[found.pattern_no].draft
        threshold = settings.get_tailoring(draft.scope).threshold
        comparison = _Comparison(draft, found)
        matching = [
            predecessor.row
            for predecessor in predecessors[draft.scope.unrestricted, draft.origin]
            if comparison.is_within_project(predecessor.row, threshold) and comparison.is_same_lesson(predecessor)
        ]
        if matching:
            unowned[found.pattern_no].predecessor_id = min(matching, key=get_precedence)["proposal_id"]


def _load_proposals(store: Store, realignment: Realignment) -> tuple[dict[str, Row], dict[str, list[str]]]:
    """Return the proposals that own fingerprints and are not withdrawn, by id, and their ids by fingerprint."""
    is_live = (p.status != "withdrawn") & p.proposal_id.in_(select(fingerprints.c.proposal_id))
    query = select(*(column for column in p if column.name not in ("why", "budget", "change", "search_text")))
    owners = defaultdict(list)
    with store.begin_read() as connection:
        rows = {row["proposal_id"]: dict(row) for row in connection.execute(query.where(is_live)).mappings()}
        # A reviewer's wording may lack the names that the detector gave, so an edited card's first text is compared.
        edited = select(revisions).join(proposals, p.proposal_id == revisions.c.proposal_id).where(is_live, p.is_edited)
        for revision in connection.execute(edited.order_by(revisions.c.created_at.desc())):
            rows[revision.proposal_id] |= {name: revision.card[name] for name in ("title", "body")}
        for fingerprint, proposal_id in connection.execute(select(fingerprints)):
            if proposal_id in rows:
                owners[fingerprint].append(proposal_id)
    for proposal_id in rows.keys() & realignment.new_projects:  # a dry run has not stored them
        rows[proposal_id]["project"] = realignment.new_projects[proposal_id]
    return {**rows}, owners


class _Comparison:
    """Compares one pattern with earlier proposals."""

    def __init__(self, draft: Draft, evidence: _PatternEvidence) -> None:
        self.draft, self.evidence = draft, evidence
        self.names = CardNames(draft.card.title, draft.card.body, draft.scope.project)

    def is_within_project(self, row: Row, threshold: int) -> bool:
        """Return True if `row` covers the draft's project, or if support outside its project is below `threshold`."""
        project = self.draft.scope.project
        support_elsewhere = self.draft.support - self.evidence.support_by_project.get(row["project"], 0)
        return applies_to_project(row, project) or (project is None and support_elsewhere < threshold)

    def is_same_lesson(self, other: _Predecessor) -> bool:
        pattern_evidence, proposal_evidence, row = self.evidence, other.evidence, other.row
        if row["detector"] == self.draft.detector:
            if row["detector"] == CuratedLesson.claim_type:
                return False  # `curation` de-duplicates its own lessons
            if other.is_found_again and self.names.get_word_share(other.names) < 1:
                return False  # the detector yields both, so they are distinct lessons
        is_comparable = proposal_evidence.readable_run_count >= RULE_OF_THREE
        proposal_run_count = proposal_evidence.readable_run_count if is_comparable else proposal_evidence.run_count
        shared_run_count = pattern_evidence.shared_run_counts.get(proposal_evidence.proposal_id, 0)
        shares_runs = shared_run_count >= MIN_OVERLAP * min(pattern_evidence.run_count, proposal_run_count)
        is_disjoint = is_comparable and not shares_runs
        forms = {
            _classify_lesson(self.draft.card.kind, pattern_evidence),
            _classify_lesson(row["kind"], proposal_evidence),
        }
        if forms == {"failure"}:
            shares_errors = pattern_evidence.error_shares.get(proposal_evidence.proposal_id, 0) >= MIN_OVERLAP
            return shares_errors and (not is_disjoint or self.names.get_span_share(other.names) > MIN_OVERLAP)
        if is_disjoint or forms in ({"skill", "failure"}, {"skill", "rule"}):
            return False
        if pattern_evidence.has_calls and self.names.subjects:
            is_covered = self.names.get_subject_share(other.names) >= MIN_OVERLAP
            return is_covered and other.names.get_subject_share(self.names) > MIN_OVERLAP
        # An instruction or a note: one word can change it, so without shared runs every word must agree.
        word_share = min(self.names.get_word_share(other.names), other.names.get_word_share(self.names))
        has_same_words = word_share > MIN_OVERLAP if shares_runs else word_share == 1
        return has_same_words and self.names.polarity == other.names.polarity


def _classify_lesson(kind: str, evidence: _PatternEvidence | _ProposalEvidence) -> str:
    """Return `failure` if a non-skill's `evidence` is mostly failed runs, else `kind`, which a release may change."""
    is_about_failures = kind != "skill" and evidence.failing_run_count >= MIN_OVERLAP * evidence.run_count
    return "failure" if is_about_failures else kind
