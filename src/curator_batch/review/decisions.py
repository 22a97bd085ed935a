"""Decisions on proposals. Each public function is one transaction and returns the batch id for `undo_batch`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, select

from curator_batch.cards import Budget, Card
from curator_batch.errors import CuratorError, TransientError
from curator_batch.review.auth.access import Actor, ConflictError, ForbiddenError, NotFoundError
from curator_batch.review.choices import Action
from curator_batch.review.erasure import erase_retired_text
from curator_batch.review.formatting import ACTION_LABELS
from curator_batch.review.models import (
    OPEN_STATUSES,
    build_text_columns,
    format_version,
    get_allowed_actions,
    parse_card,
    parse_scope,
    scale_budget,
)
from curator_batch.review.recording import save_revisions
from curator_batch.review.storage.audit import AuditBatch
from curator_batch.review.storage.rows import Row, select_where_in
from curator_batch.review.storage.scrubbing import scrub_store
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, proposals, revisions

p = proposals.c
ExpectedHashes = Mapping[str, str | None]
"""Proposal ids, each with the `version` or `text_hash` that the person saw, or None to accept any."""
_HINTS = {
    ("reject", "approved"): "; retire it instead",
    ("retire", "pending"): "; reject it instead",
    ("approve", "rejected"): "; undo that first",
    ("approve", "retired"): "; undo that first",
}
_STATUSES = {"approve": "approved", "reject": "rejected", "snooze": "snoozed", "merge": "merged", "retire": "retired"}
MAX_REASON_CHARS = 2000
MAX_SNOOZE_DAYS = 3650


@contextmanager
def begin_reviewer_batch(store: Store, actor: Actor) -> Iterator[AuditBatch]:
    """Yield the audit batch of one decision or undo. Raise ForbiddenError if `actor` is an agent or the system."""
    if actor.role in ("agent", "system"):
        raise ForbiddenError("only a person decides")
    with store.begin_write() as connection:
        with AuditBatch(connection, actor) as batch:
            yield batch
        has_erased = erase_retired_text(connection, batch.changed_ids)
    if has_erased:
        with suppress(TransientError):  # the decision is committed, and the log is overwritten by later writes
            scrub_store(store)


@contextmanager
def begin_decision(
    store: Store, actor: Actor, expected_hashes: ExpectedHashes, action: str
) -> Iterator[tuple[AuditBatch, list[Row]]]:
    """Yield an audit batch and the rows in `expected_hashes`, after checking that `actor` may apply `action`."""
    with begin_reviewer_batch(store, actor) as batch:
        if not expected_hashes:
            raise CuratorError("no proposal was chosen")
        rows = fetch_visible_rows(batch.connection, actor, list(expected_hashes))
        for row in rows:
            _check_preconditions(batch.connection, row, action, expected_hashes[row["proposal_id"]])
        yield batch, rows


def fetch_visible_rows(connection: Connection, actor: Actor, proposal_ids: Sequence[str]) -> list[Row]:
    query = select(proposals).where(actor.build_visibility_filter())
    rows = select_where_in(connection, query, p.proposal_id, proposal_ids)
    if missing := set(proposal_ids) - {row["proposal_id"] for row in rows}:
        raise NotFoundError(f"no proposal {min(missing)}")
    return rows


def _check_preconditions(connection: Connection, row: Row, action: str, expected_hash: str | None) -> None:
    """Raise ConflictError unless the status of `row` allows `action` and `row` matches `expected_hash`."""
    key, status, text_hash = row["proposal_id"], row["status"], row["text_hash"]
    if action not in get_allowed_actions(status, row["approved_hash"], row["flag"]):
        hint = _HINTS.get((action, status), "")
        raise ConflictError(f"cannot {action} {key}: it {_describe_status(connection, row)}{hint}")
    if expected_hash not in (None, text_hash, format_version(text_hash, status)):
        change = f"the {'status' if str(expected_hash).startswith(text_hash) else 'text'} of {key} has changed"
        raise ConflictError(f"{change} since you saw it: it {_describe_status(connection, row)}; read it again")


def _describe_status(connection: Connection, row: Row) -> str:
    """Return the status of `row` with the actor and time of its last audit entry."""
    d = decisions.c
    query = select(decisions).where(d.proposal_id == row["proposal_id"]).order_by(d.decision_id.desc())
    if (last := connection.execute(query.limit(1)).first()) is None:
        return f"is {row['status']}"
    event = f"{ACTION_LABELS[last.action]} by {last.actor} at {last.decided_at:%Y-%m-%d %H:%M} UTC"
    return f"was {event}" if ACTION_LABELS[last.action] == row["status"] else f"is {row['status']} ({event})"


def apply_decision(
    store: Store,
    actor: Actor,
    action: Action,
    expected_hashes: ExpectedHashes,
    reason: str | None = None,
    *,
    days: int = 7,
    into: str | None = None,
) -> str:
    """Apply `action` atomically to the proposals in `expected_hashes`. `days` is for a snooze, `into` for a merge."""
    if reason and len(reason) > MAX_REASON_CHARS:
        raise CuratorError(f"a reason is at most {MAX_REASON_CHARS} characters")
    if not (reason := reason and reason.strip()) and action == "reject":
        raise CuratorError("a rejection needs a reason")
    if action == "snooze" and not 1 <= days <= MAX_SNOOZE_DAYS:
        raise CuratorError(f"a snooze lasts from 1 to {MAX_SNOOZE_DAYS} days, not {days}")
    with begin_decision(store, actor, expected_hashes, action) as (batch, rows):
        if action == "approve":
            approve_rows(batch, rows, reason)
        elif action == "merge":
            _merge_rows(batch, rows, into, reason)
        else:
            for row in rows:
                batch.record_change(row, action, reason, **_build_decision_columns(batch, row, action, days))
    return batch.batch_id


def edit_proposal(
    store: Store, actor: Actor, proposal_id: str, card: Card, expected_hash: str | None, *, and_approve: bool = False
) -> str:
    """Replace the text of `proposal_id` with `card`. A previously approved text is exported until the next approval."""
    with begin_decision(store, actor, {proposal_id: expected_hash}, "edit") as (batch, [row]):
        values = _build_text_update(row, card)
        if card != parse_card(row):
            values |= {"is_edited": True, "status": "pending", "snoozed_until": None}
            save_revisions(batch.connection, {(proposal_id, values["text_hash"]): card})
            batch.record_change(row, "edit", **values)
            row = {**row, **values}
        elif not and_approve or row["status"] == "approved":
            raise CuratorError("the text is unchanged")
        if and_approve:
            approve_rows(batch, [row])
    return batch.batch_id


def approve_rows(batch: AuditBatch, rows: Sequence[Row], reason: str | None = None) -> None:
    """Approve `rows`, clear their flags, and retire the items that they supersede."""
    retired: dict[str, tuple[Row, str]] = {}
    for row in rows:
        values = _build_decision_columns(batch, row, "approve")
        if row["approved_hash"] != row["text_hash"]:
            is_exported = row["change"]["action"] != "retire"
            values |= {"approved_at": batch.at, "approved_hash": row["text_hash"] if is_exported else None}
            retired |= {old["proposal_id"]: (old, row["proposal_id"]) for old in _find_superseded_rows(batch, row)}
        batch.record_change(row, "approve", reason, **values)
    save_revisions(batch.connection, {(row["proposal_id"], row["text_hash"]): parse_card(row) for row in rows})
    for old, successor in retired.values():
        values = _build_decision_columns(batch, old, "retire")
        batch.record_change(old, "retire", f"by approval of {successor}", successor, **values)


def _merge_rows(batch: AuditBatch, rows: Sequence[Row], target_id: str | None, reason: str | None) -> None:
    """Mark `rows` as duplicates of `target_id`, whose text does not change."""
    if not target_id:
        raise CuratorError("choose the proposal to merge into")
    [target] = fetch_visible_rows(batch.connection, batch.actor, [target_id])
    for row in rows:
        if row["proposal_id"] == target_id or target["status"] not in (*OPEN_STATUSES, "approved"):
            raise CuratorError(f"cannot merge into {target_id}: choose another proposal that is open or approved")
        if not parse_scope(target).contains(parse_scope(row)):
            raise CuratorError(f"{target_id} would not reach the agents that {row['proposal_id']} is for")
        values = _build_decision_columns(batch, row, "merge")
        batch.record_change(row, "merge", reason, target_id, merged_into=target_id, **values)


def _build_decision_columns(batch: AuditBatch, row: Row, action: Action, days: int = 0) -> dict[str, Any]:
    """Return the column values of `row` after `action`."""
    values = {"status": _STATUSES[action], "decided_at": batch.at, "snoozed_until": None}
    match action:
        case "snooze":
            return {"status": "snoozed", "snoozed_until": batch.at + timedelta(days)}
        case "approve":
            return values | {"flag": None, "kept_despite": row["flag"] or row["kept_despite"]}
        case "retire":
            return values | {"flag": None, "approved_hash": None}
        case "reject" if row["approved_hash"]:  # of a pending revision, so the approved text is restored
            return values | load_revision_columns(batch.connection, row, row["approved_hash"]) | {"status": "approved"}
    return values


def load_revision_columns(connection: Connection, row: Row, text_hash: str) -> dict[str, Any]:
    """Return the column values that restore the revision `text_hash` of `row`."""
    r = revisions.c
    card = connection.scalar(select(r.card).where(r.proposal_id == row["proposal_id"], r.text_hash == text_hash))
    if card is None:
        raise ConflictError(f"that text of {row['proposal_id']} has been erased")
    # The hash covers the project's name, which may have changed since.
    return _build_text_update(row, Card.model_validate(card)) | {"text_hash": text_hash}


def _build_text_update(row: Row, card: Card) -> dict[str, Any]:
    budget = scale_budget(Budget.model_validate(row["budget"]), row["body"], card.body)
    return build_text_columns(card, parse_scope(row)) | {"budget": budget.model_dump()}


def _find_superseded_rows(batch: AuditBatch, row: Row) -> list[Row]:
    """Return the approved items that approving `row` retires. Ids outside its scope are ignored."""
    approved = select(proposals).where(batch.actor.build_visibility_filter(), p.approved_hash.is_not(None))
    superseded_ids = set(row["change"]["supersedes"]) - {row["proposal_id"]}
    rows = select_where_in(batch.connection, approved, p.proposal_id, superseded_ids)
    return [old for old in rows if parse_scope(row).unrestricted.contains(parse_scope(old))]
