"""Reads the audit trail, and undoes a decision by appending to it."""

from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, and_, exists, or_, select

from curator_batch.cards import Card, StrictModel
from curator_batch.review.auth.access import Actor, ConflictError, ForbiddenError, NotFoundError
from curator_batch.review.decisions import begin_reviewer_batch, fetch_visible_rows, load_revision_columns
from curator_batch.review.formatting import ACTION_LABELS
from curator_batch.review.storage.audit import UNDO_TIMESTAMPS, WITH_REASONS
from curator_batch.review.storage.rows import Row, select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, proposals, reasons, revisions

d, p = decisions.c, proposals.c
UNDOABLE_ACTIONS = ("approve", "reject", "snooze", "edit", "merge", "retire", "promote")
# These actions do not prevent the undo of an earlier decision.
_TRANSPARENT_ACTIONS = ("wake", "flag", "unflag", "rename", "submit", "undo")
_undo = decisions.alias("undo")
_IS_UNDONE = exists().where(
    _undo.c.proposal_id == d.proposal_id, _undo.c.action == "undo", _undo.c.subject == d.batch_id
)
_IS_UNDOABLE = and_(d.action.in_(UNDOABLE_ACTIONS), d.role != "system", ~_IS_UNDONE)


class AuditEntry(StrictModel):
    decision_id: int
    batch_id: str
    decided_at: datetime
    actor: str
    role: str
    action: str
    proposal_id: str | None
    subject: str | None
    text_hash: str | None
    reason: str | None
    is_undone: bool

    @property
    def can_be_undone(self) -> bool:
        return self.action in UNDOABLE_ACTIONS and self.role != "system" and not self.is_undone


def list_entries(
    store: Store,
    actor: Actor,
    *proposal_ids: str,
    batch_id: str | None = None,
    before: int | None = None,
    limit: int | None = None,
) -> list[AuditEntry]:
    """Return the audit entries visible to `actor`, newest first. Only the operator sees entries without a proposal."""
    is_visible = and_(p.proposal_id.is_not(None), actor.build_visibility_filter())
    if actor.role == "operator" and actor.user is None:
        is_visible = or_(is_visible, d.proposal_id.is_(None))
    conditions: list[ColumnElement[bool]] = [d.proposal_id.in_(proposal_ids)] if proposal_ids else []
    conditions += [d.batch_id == batch_id] if batch_id else []
    conditions += [d.decision_id.between(0, before - 1)] if before else []
    columns = [*(d[name] for name in AuditEntry.model_fields if name in d), reasons.c.reason]
    query = select(*columns, _IS_UNDONE.label("is_undone")).where(is_visible, *conditions)
    query = query.select_from(WITH_REASONS.outerjoin(proposals, p.proposal_id == d.proposal_id))
    with store.begin_read() as connection:
        rows = connection.execute(query.order_by(d.decision_id.desc()).limit(limit)).mappings()
        return [AuditEntry(**row) for row in rows]


def get_revisions(store: Store, actor: Actor, proposal_id: str) -> dict[str, Card]:
    """Return the current and the reviewed revisions of `proposal_id`, keyed by text hash, oldest first."""
    r = revisions.c
    query = select(r.text_hash, r.card).where(r.proposal_id == proposal_id).order_by(r.created_at)
    with store.begin_read() as connection:
        fetch_visible_rows(connection, actor, [proposal_id])
        return {text_hash: Card.model_validate(card) for text_hash, card in connection.execute(query)}


def get_last_batch_id(store: Store, actor: Actor, proposal_id: str | None = None) -> str:
    """Return the id of the latest undoable batch that changed `proposal_id`, or without it the latest by `actor`."""
    query = (
        select(d.batch_id)
        .join(proposals, p.proposal_id == d.proposal_id)
        .where(actor.build_visibility_filter(), _IS_UNDOABLE)
        .where(d.proposal_id == proposal_id if proposal_id else and_(d.actor == actor.signature, d.role == actor.role))
    )
    with store.begin_read() as connection:
        batch_id: str | None = connection.scalar(query.order_by(d.decision_id.desc()).limit(1))
    if batch_id is None:
        raise NotFoundError("there is no decision to undo")
    return batch_id


def undo_batch(store: Store, actor: Actor, batch_id: str, only_id: str | None = None) -> str:
    """Revert the changes of `batch_id`, or only those to the proposal `only_id`. Return the undo's batch id."""
    with begin_reviewer_batch(store, actor) as batch:
        connection = batch.connection
        first_entries = _fetch_first_entries(connection, batch_id, only_id)
        visible = select(proposals).where(actor.build_visibility_filter())
        rows = select_where_in(connection, visible, p.proposal_id, first_entries)
        if not rows:
            raise NotFoundError("there is no such decision to undo")
        if len(rows) < len(first_entries):
            raise ForbiddenError("that decision also changed proposals outside this token's scope")
        _check_no_later_decisions(connection, batch_id, list(first_entries))
        for row in rows:
            values = _build_restored_values(connection, row, first_entries[row["proposal_id"]])
            batch.record_change(row, "undo", subject=batch_id, **values)
    return batch.batch_id


def _fetch_first_entries(connection: Connection, batch_id: str, only_id: str | None) -> dict[str, Row]:
    """Return the first audit entry of each proposal in `batch_id`, which holds its state before the batch."""
    query = select(decisions).where(d.batch_id == batch_id, _IS_UNDOABLE).order_by(d.decision_id.desc())
    entries = connection.execute(query).mappings().all()
    # An approval and the retirements that it caused are undone together.
    successors = {row["proposal_id"]: row["subject"] for row in entries if row["action"] == "retire"}
    group = {only_id, successors.get(only_id)} - {None}
    first_entries = {row["proposal_id"]: row for row in entries}
    return {key: row for key, row in first_entries.items() if not only_id or group & {key, successors.get(key)}}


def _check_no_later_decisions(connection: Connection, batch_id: str, proposal_ids: list[str]) -> None:
    query = select(decisions).where(d.action.not_in(_TRANSPARENT_ACTIONS), ~_IS_UNDONE).order_by(d.decision_id)
    latest = {row["proposal_id"]: row for row in select_where_in(connection, query, d.proposal_id, proposal_ids)}
    for key, last in latest.items():
        if last["batch_id"] != batch_id:
            event = f"{ACTION_LABELS[last['action']]} by {last['actor']}"
            raise ConflictError(f"cannot undo: {key} has changed since ({event})")


def _build_restored_values(connection: Connection, row: Row, entry: Row) -> dict[str, Any]:
    before = dict(entry["before"])
    text_hash = before.pop("text_hash")
    for name in UNDO_TIMESTAMPS:
        before[name] = before[name] and datetime.fromisoformat(before[name])
    if entry["action"] == "promote":
        before["status"] = "withdrawn"
    # After a snooze, a different text was written by a later sweep, and is kept.
    if entry["action"] != "snooze" and text_hash != row["text_hash"]:
        before |= load_revision_columns(connection, row, text_hash)
    return before
