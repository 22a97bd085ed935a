"""Matches drafts to proposals by overlapping fingerprints, including when patterns merge or split."""

from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, field

from curator_batch.cards import Draft
from curator_batch.keys import compute_hex_digest
from curator_batch.review.models import is_unreviewed
from curator_batch.review.storage.rows import Row
from curator_batch.scope import Scope

REFUSED_STATUSES = ("rejected", "retired", "merged")
DECIDED, REVIEWED, UNREVIEWED, WITHDRAWN = range(4)


@dataclass
class Match:
    """Drafts of one project with overlapping fingerprints, and the proposal that they belong to."""

    draft_indexes: list[int]  # the draft with the most support first
    project: str | None
    fingerprints: list[str] = field(default_factory=list)
    proposal_id: str = ""
    is_primary: bool = True  # False for a smaller part of a split, which only inherits the decision
    owners: dict[str, list[Row]] = field(default_factory=dict)  # proposals that apply to `project`, by fingerprint
    predecessors: list[Row] = field(default_factory=list)  # proposals with the same calls as evidence


def compute_scoped_fingerprint(scope: Scope, fingerprint: str) -> str:
    """Return a hash of `fingerprint` with the company, department and user of `scope`, so it is unique to them."""
    return compute_hex_digest(scope.company, scope.department, scope.user, fingerprint)


def applies_to_project(row: Row, project: str | None) -> bool:
    """Return True if the proposal in `row` can be matched to a draft that is limited to `project`.

    A proposal approved for one project does not apply to others, so it cannot match a draft whose `project` is None.
    """
    return row["project"] in (None, project) or (project is None and not row["approved_hash"])


def group_drafts(drafts: Sequence[Draft]) -> list[Match]:
    """Group `drafts` by shared fingerprints. Return the groups by descending support, independent of input order."""
    fingerprints = [[compute_scoped_fingerprint(draft.scope, key) for key in draft.fingerprints] for draft in drafts]
    indexes_by_key = defaultdict(list)
    for index, draft in enumerate(drafts):
        for fingerprint in fingerprints[index]:
            indexes_by_key[fingerprint, draft.scope.project].append(index)

    def get_sort_key(index: int) -> tuple[object, ...]:
        return -drafts[index].support, -drafts[index].score, fingerprints[index], drafts[index].scope.project or ""

    matches, visited = [], set()
    for first in sorted(range(len(drafts)), key=get_sort_key):
        if first in visited:
            continue
        visited.add(first)
        match = Match([first], drafts[first].scope.project)
        for index in match.draft_indexes:  # grows as neighbours are found
            for fingerprint in fingerprints[index]:
                if neighbours := indexes_by_key.pop((fingerprint, match.project), None):
                    match.fingerprints.append(fingerprint)
                    match.draft_indexes += [other for other in neighbours if other not in visited]
                    visited.update(neighbours)
        matches.append(match)
    return matches


def assign_proposals(matches: Sequence[Match], used_ids: Container[str]) -> None:
    """Set `proposal_id` in each of `matches`, to an earlier proposal or to a new id that is not in `used_ids`.

    When a pattern splits, all parts keep the id of a decided proposal, but only the largest keeps an undecided one.
    """
    assigned: set[str] = set()
    for match in matches:
        earlier = [*match.predecessors, *(row for rows in match.owners.values() for row in rows)]
        available = [row for row in earlier if row["proposal_id"] not in assigned or get_review_stage(row) == DECIDED]
        if available:
            match.proposal_id = min(available, key=get_precedence)["proposal_id"]
        else:
            match.proposal_id = _generate_id(match, used_ids, assigned)
        match.is_primary = match.proposal_id not in assigned
        assigned.add(match.proposal_id)


@dataclass
class FingerprintChanges:
    added: set[tuple[str, str]] = field(default_factory=set)  # fingerprint and proposal id
    removed: set[tuple[str, str]] = field(default_factory=set)
    merged_into: dict[str, str] = field(default_factory=dict)  # undecided proposals that became part of another


def plan_fingerprint_changes(matches: Sequence[Match]) -> FingerprintChanges:
    changes, assigned = FingerprintChanges(), {match.proposal_id for match in matches}
    for match in matches:
        for fingerprint in match.fingerprints:
            owners = {row["proposal_id"]: row for row in match.owners.get(fingerprint, ())}
            if match.proposal_id in owners or any(_retains_fingerprints(row, assigned) for row in owners.values()):
                continue
            changes.added.add((fingerprint, match.proposal_id))
            for owner_id in owners:
                changes.removed.add((fingerprint, owner_id))
                if owner_id not in assigned:
                    changes.merged_into.setdefault(owner_id, match.proposal_id)
    return changes


def get_review_stage(row: Row) -> int:
    if row["status"] in REFUSED_STATUSES or row["status"] == "approved" or row["approved_hash"]:
        return DECIDED
    if row["status"] == "withdrawn":
        return WITHDRAWN
    return UNREVIEWED if is_unreviewed(row) else REVIEWED


def get_precedence(row: Row) -> tuple[object, ...]:
    """Return a sort key for `row`. When patterns merge, the proposal with the lowest key keeps its id."""
    return get_review_stage(row), row["status"] == "merged", row["created_at"], row["proposal_id"]


def _retains_fingerprints(row: Row, assigned: Container[str]) -> bool:
    stage = get_review_stage(row)
    return stage == DECIDED or (stage == REVIEWED and row["proposal_id"] not in assigned)


def _generate_id(match: Match, used_ids: Container[str], assigned: Container[str]) -> str:
    """Return an unused id derived from the first fingerprint of `match`, so that installations generate the same id.

    The prefix `p` prevents spreadsheets from parsing the id as a number.
    """
    digest = match.fingerprints[0]
    while (proposal_id := f"p{digest[-8:]}") in used_ids or proposal_id in assigned:
        digest = compute_hex_digest(digest)
    return proposal_id
