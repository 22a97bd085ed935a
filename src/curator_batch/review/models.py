"""The proposal model and its mapping to database rows."""

import hashlib
from datetime import datetime
from typing import Any

import orjson
from pydantic import Field

from curator_batch.cards import Budget, Card, Draft, StrictModel
from curator_batch.review.choices import Status
from curator_batch.review.storage.rows import Row
from curator_batch.review.storage.search import build_search_columns
from curator_batch.scope import Scope

OPEN_STATUSES: tuple[Status, ...] = ("pending", "snoozed")
SCOPE_COLUMNS = ("company", "department", "project", "agent", "user_key")


class ReviewState(StrictModel):
    """The fields that the review store adds to a draft."""

    proposal_id: str
    status: Status
    rank: int | None = None
    text_hash: str = Field(description="A decision names it, to say which text it is about.")
    approved_hash: str | None = None  # the hash of the revision that is exported, if any
    is_edited: bool = False
    created_at: datetime
    decided_at: datetime | None = None
    approved_at: datetime | None = None
    snoozed_until: datetime | None = None
    merged_into: str | None = None
    flag: str | None = None  # why an approved item must be reviewed again


class Proposal(ReviewState, Draft):
    fingerprints: list[str] = []  # the store keeps them as hashes, in a table of their own

    @property
    def actions(self) -> set[str]:
        return get_allowed_actions(self.status, self.approved_hash, self.flag)

    @property
    def version(self) -> str:
        return format_version(self.text_hash, self.status)

    def to_flat_dict(self) -> dict[str, Any]:
        """Return the fields under the column names of the analyst table `proposals`."""
        fields = self.model_dump(mode="json", exclude={"fingerprints"})
        scope, card, budget = fields.pop("scope"), fields.pop("card"), fields.pop("budget")
        scope |= {"scope": "department" if self.scope.department else "global", "is_private": bool(scope.pop("user"))}
        leading = {"proposal_id": self.proposal_id, "status": self.status, "rank": self.rank, "version": self.version}
        return {**leading, **card, **scope, "source_type": self.why.source_type, **budget, **fields}


def format_version(text_hash: str, status: str) -> str:
    """Return the version string of `text_hash` and `status`, with which a decision detects a change of either."""
    return f"{text_hash}_{status}"


def get_allowed_actions(status: str, approved_hash: str | None, flag: str | None) -> set[str]:
    """Return the actions, except undo, that are allowed for a proposal with `status`, `approved_hash` and `flag`."""
    if status in OPEN_STATUSES:
        return {"approve", "reject", "snooze", "edit", "retire" if approved_hash else "merge"}
    if approved_hash:
        return {"edit", "retire", "promote"} | ({"approve"} if flag else set())
    return set()


def is_unreviewed(row: Row) -> bool:
    """Return True if `row` is pending and no person has approved or edited it."""
    return row["status"] == "pending" and not (row["is_edited"] or row["approved_hash"])


def parse_proposal(row: Row, **overrides: object) -> Proposal:
    fields = {name: row[name] for name in _OWN_COLUMNS}
    return Proposal.model_validate(fields | {"scope": parse_scope(row), "card": parse_card(row)} | overrides)


def parse_card(row: Row) -> Card:
    return Card.model_validate({name: row[name] for name in Card.model_fields})


def parse_scope(row: Row) -> Scope:
    return Scope(*(row[name] for name in SCOPE_COLUMNS))


def hash_text(card: Card, scope: Scope) -> str:
    """Return a hash of everything that an approval covers: `card`, and the project and agent of `scope`."""
    content = [card.model_dump(exclude_defaults=True), scope.project, scope.agent]
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def build_text_columns(card: Card, scope: Scope) -> dict[str, Any]:
    derived = {"text_hash": hash_text(card, scope), **build_search_columns(card)}
    scope_values = (scope.company, scope.department, scope.project, scope.agent, scope.user)
    return card.model_dump() | dict(zip(SCOPE_COLUMNS, scope_values, strict=True)) | derived


def scale_budget(budget: Budget, priced_body: str, body: str) -> Budget:
    """Return `budget`, which was computed for `priced_body`, scaled to the length of `body`."""
    ratio = len(body) / len(priced_body) if priced_body else 1
    tokens, cost = budget.est_tokens, budget.est_weekly_cost_usd
    sizes = {"est_tokens": tokens and max(1, round(tokens * ratio)), "est_weekly_cost_usd": cost and cost * ratio}
    return budget.model_copy(update=sizes)


_OWN_COLUMNS = [name for name in Proposal.model_fields if name not in ("scope", "card", "fingerprints", "rank")]
