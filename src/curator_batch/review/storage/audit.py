"""The append-only audit trail. Every decision changes a proposal through an `AuditBatch`."""

import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, bindparam

from curator_batch.review.auth.access import Actor
from curator_batch.review.storage.rows import Row
from curator_batch.review.storage.tables import decisions, get_utc_now, proposals, reasons

p = proposals.c
WITH_REASONS = decisions.outerjoin(
    reasons, (reasons.c.batch_id == decisions.c.batch_id) & (reasons.c.proposal_id == decisions.c.proposal_id)
)
# The columns that an undo restores.
UNDO_TIMESTAMPS = ("decided_at", "approved_at", "snoozed_until")
_UNDO_COLUMNS = ("status", "text_hash", "approved_hash", "is_edited", "merged_into", "flag", "kept_despite")


class AuditBatch:
    """The audit entries and updates of one command, written when the `with` block exits and undone together."""

    def __init__(self, connection: Connection, actor: Actor) -> None:
        self.connection, self.actor = connection, actor
        self.batch_id, self.at = secrets.token_hex(8), get_utc_now()
        self._entries: list[dict[str, Any]] = []
        self._changes: dict[str, dict[str, Any]] = defaultdict(dict)
        self._reasons: dict[str, str] = {}

    def record_change(
        self, row: Row, action: str, reason: str | None = None, subject: str | None = None, **values: Any
    ) -> None:
        """Record `action` on the proposal in `row`, and set its columns to `values`."""
        proposal_id = row["proposal_id"]
        before = {name: row[name] for name in _UNDO_COLUMNS}
        before |= {name: row[name] and row[name].isoformat() for name in UNDO_TIMESTAMPS}
        self.add_entry(
            action,
            subject,
            proposal_id=proposal_id,
            company=row["company"],
            department=row["department"],
            is_private=row["user_key"] is not None,
            text_hash=row["text_hash"] if action == "reject" else values.get("text_hash", row["text_hash"]),
            before=before,
        )
        self._changes[proposal_id] |= {"draft_hash": None} | values
        if reason:
            self._reasons[proposal_id] = reason

    def add_entry(self, action: str, subject: str | None = None, **columns: Any) -> None:
        """Add an audit entry with `action`, `subject` and `columns`. The proposal id is optional."""
        defaults = dict.fromkeys(("proposal_id", "company", "department", "text_hash", "before"))
        self._entries.append(defaults | {"action": action, "subject": subject, "is_private": False} | columns)

    @property
    def changed_ids(self) -> list[str]:
        return list(self._changes)

    def __enter__(self) -> AuditBatch:
        return self

    def __exit__(self, exception_type: object, *_: object) -> None:
        if exception_type or not self._entries:
            return
        update_proposals(self.connection, self._changes)
        shared = {"batch_id": self.batch_id, "decided_at": self.at}
        insertion = decisions.insert().values(actor=self.actor.signature, role=self.actor.role, **shared)
        self.connection.execute(insertion, self._entries)
        if rows := [{"proposal_id": key, "reason": text} for key, text in self._reasons.items()]:
            self.connection.execute(reasons.insert().values(batch_id=self.batch_id), rows)


def append_entry(connection: Connection, actor: Actor, action: str, subject: str | None = None, **columns: Any) -> None:
    """Write an audit entry for `action` without a proposal. It cannot be erased, so it must hold no personal data."""
    with AuditBatch(connection, actor) as batch:
        batch.add_entry(action, subject, **columns)


def update_proposals(connection: Connection, changes: Mapping[str, Row]) -> None:
    """Apply `changes`, keyed by proposal id, with one statement for each distinct set of columns."""
    rows_by_columns: dict[frozenset[str], list[dict[str, Any]]] = defaultdict(list)
    for proposal_id, values in changes.items():
        rows_by_columns[frozenset(values)].append({**values, "changed_id": proposal_id})
    for rows in rows_by_columns.values():
        connection.execute(proposals.update().where(p.proposal_id == bindparam("changed_id")), rows)
