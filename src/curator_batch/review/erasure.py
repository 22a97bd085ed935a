"""The review store's part of `curator forget`: the only code that deletes proposals or their text."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

from sqlalchemy import Connection, Table, exists, select

from curator_batch.cards import ID_FIELD, Budget, Card, EffectTarget, Rationale
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.models import OPEN_STATUSES, build_text_columns, parse_scope
from curator_batch.review.storage import tables
from curator_batch.review.storage.audit import AuditBatch, update_proposals
from curator_batch.review.storage.rows import Row, delete_where_in, select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, proposals, revisions
from curator_batch.settings import Settings

p = proposals.c
RunName = tuple[str | None, str | None, str]
"""Company, department and run id."""
ERASED = "(erased)"
ORPHANED = "Its supporting runs have been forgotten. Its text is erased once it is retired."
FORGET = "forget"  # the audit subject of that flag, which persists after a reviewer dismisses it
_QUOTING_ORIGINS = ("feedback", "memory", "prompt_edit")
_EMBEDDED_ID = re.compile(rf"^ +{ID_FIELD}: (\w+)$", re.MULTILINE)  # in the front matter of an approved skill


class ErasureCounts(NamedTuple):
    private_item_count: int
    text_count: int
    flagged_count: int


def erase_proposals(
    store: Store, *, user_key: str | None = None, proposal_ids: Iterable[str] = (), runs: Collection[RunName] = ()
) -> ErasureCounts:
    """Erase the private items and tokens of `user_key`, the text of `proposal_ids`, and the examples from `runs`.

    Approved shared text is flagged and stays exported until `erase_retired_text` erases it.
    The audit trail, which holds only ids and hashes, is kept.
    """
    with store.begin_write() as connection:
        _delete_examples(connection, set(runs))
        return _erase_rows(connection, {*proposal_ids, *_find_submitted_ids(connection, user_key)}, user_key)


def select_erasable_ids(
    store: Store, remaining_support: Mapping[str, int], traced_ids: Collection[str], settings: Settings
) -> set[str]:
    """Return the ids of the proposals whose text may derive only from forgotten runs.

    `remaining_support` maps each proposal that those runs supported to its support without them.
    `traced_ids` are the proposals whose supporting runs are known.
    """
    erasable = set()
    with store.begin_read() as connection:
        for row in select_where_in(connection, select(proposals), p.proposal_id, remaining_support):
            support = remaining_support[row["proposal_id"]]
            if row["user_key"] and row["approved_hash"]:  # erasing a private item deletes it
                is_erasable = support == 0
            else:
                is_erasable = _is_single_run_quote(row) or support < settings.get_tailoring(parse_scope(row)).threshold
            if is_erasable:
                erasable.add(row["proposal_id"])
        # Format 1 kept no record of the runs behind a proposal once they were removed from their log.
        withdrawn = select(p.proposal_id).where(
            p.status == "withdrawn", p.origin.in_(_QUOTING_ORIGINS), p.title != ERASED
        )
        return erasable | set(connection.scalars(withdrawn)).difference(traced_ids)


def delete_superseded_revisions(store: Store, proposal_ids: Iterable[str]) -> None:
    """Delete the earlier texts of `proposal_ids`, which were written from evidence that included forgotten runs."""
    r = revisions.c
    is_current = r.text_hash.in_([p.text_hash, p.approved_hash, p.offered_hash])
    deletion = revisions.delete().where(~exists().where(p.proposal_id == r.proposal_id, is_current))
    with store.begin_write() as connection:
        delete_where_in(connection, deletion, r.proposal_id, proposal_ids)


def _is_single_run_quote(row: Row) -> bool:
    """Return True if the text of `row` may quote a single run. Other mined text is common to several runs."""
    return row["origin"] != "mined" or "correction" in row["detector"] or row["detector"] == "curator"


def erase_retired_text(connection: Connection, proposal_ids: Iterable[str]) -> bool:
    """Erase each of `proposal_ids` that `forget` flagged and that is no longer approved. Return True if any was."""
    d = decisions.c
    is_erasure_entry = (d.action == "erase") | ((d.action == "flag") & (d.subject == FORGET))
    query = select(d.proposal_id, d.action).join(proposals, p.proposal_id == d.proposal_id).order_by(d.decision_id)
    query = query.where(is_erasure_entry, p.approved_hash.is_(None))
    entries = select_where_in(connection, query, d.proposal_id, proposal_ids)
    last_actions = {entry["proposal_id"]: entry["action"] for entry in entries}
    if retired := {key for key, action in last_actions.items() if action == "flag"}:
        _erase_rows(connection, retired)
    return bool(retired)


def _erase_rows(connection: Connection, proposal_ids: set[str], user_key: str | None = None) -> ErasureCounts:
    rows = select_where_in(connection, select(proposals), p.proposal_id, _add_dependent_ids(connection, proposal_ids))
    private = {row["proposal_id"] for row in rows if row["user_key"]}
    if user_key:
        private.update(connection.scalars(select(p.proposal_id).where(p.user_key == user_key)))
        connection.execute(tables.tokens.delete().where(tables.tokens.c.user_key == user_key))
    approved = [row for row in rows if not row["user_key"] and row["approved_hash"]]
    unapproved = [row for row in rows if not row["user_key"] and not row["approved_hash"]]
    _delete_model_drafts(connection, user_key, rows)
    _delete_rows(connection, private, proposals, tables.fingerprints)
    erased_ids = private | {row["proposal_id"] for row in unapproved}
    _delete_rows(connection, erased_ids, revisions, tables.reasons, tables.viewed_texts)
    with AuditBatch(connection, SYSTEM) as batch:
        for row in approved:
            batch.record_change(row, "flag", subject=FORGET, flag=ORPHANED, why=Rationale().model_dump())
        for row in unapproved:
            batch.record_change(row, "erase", **_build_erased_columns(row))
        batch.add_entry("erase")
    return ErasureCounts(len(private), len(unapproved), len(approved))


def _delete_rows(connection: Connection, proposal_ids: set[str], *sources: Table) -> None:
    for table in sources:
        delete_where_in(connection, table.delete(), table.c.proposal_id, proposal_ids)


def _find_submitted_ids(connection: Connection, user_key: str | None) -> Iterable[str]:
    """Return the proposals that `user_key` submitted or that were promoted from their private items."""
    d = decisions.c
    is_submission = d.action.in_(("submit", "promote")) & ((d.actor == user_key) | (d.subject == user_key))
    return connection.scalars(select(d.proposal_id).where(is_submission)) if user_key else ()


def _add_dependent_ids(connection: Connection, proposal_ids: set[str]) -> set[str]:
    """Return `proposal_ids` plus the proposals that transitively condense, supersede or patch them.

    Also delete the outdated revisions that refer to any of the returned ids.
    """
    r = revisions.c
    is_live = (r.text_hash == p.text_hash) | (r.text_hash == p.approved_hash)
    query = select(r.proposal_id, r.text_hash, is_live, r.card["change"]).where(p.proposal_id == r.proposal_id)
    references = [
        (key, text_hash, is_current, names)
        for key, text_hash, is_current, change in (connection.execute(query) if proposal_ids else ())
        if (names := {*change["supersedes"], *change["condenses"], *_EMBEDDED_ID.findall(change["base_text"] or "")})
    ]
    current = [(key, names) for key, _, is_current, names in references if is_current]
    while dependent_ids := {key for key, names in current if names & proposal_ids} - proposal_ids:
        proposal_ids = proposal_ids | dependent_ids
    for key, text_hash, is_current, names in references:
        if not is_current and names & proposal_ids:
            connection.execute(revisions.delete().where(r.proposal_id == key, r.text_hash == text_hash))
    return proposal_ids


def _build_erased_columns(row: Row) -> dict[str, Any]:
    """Return the values that erase the text of `row`. Its hashed fingerprints stay, so a rejection still applies."""
    columns = build_text_columns(Card(kind=row["kind"], title=ERASED, body=""), parse_scope(row))
    status = "withdrawn" if row["status"] in OPEN_STATUSES else row["status"]
    cleared = {"why": Rationale().model_dump(), "watch": EffectTarget().model_dump(), "offered_hash": None}
    measures = {"support": 0, "budget": Budget().model_dump(), "first_seen_at": None, "last_seen_at": None}
    return columns | cleared | measures | {"status": status, "is_edited": False, "snoozed_until": None}


def _delete_examples(connection: Connection, runs: set[RunName]) -> None:
    changes = {}
    if runs:
        for key, company, department, why in connection.execute(select(p.proposal_id, p.company, p.department, p.why)):
            kept = [example for example in why["examples"] if (company, department, example["run_id"]) not in runs]
            if kept != why["examples"]:
                changes[key] = {"why": why | {"examples": kept}, "draft_hash": None}
    update_proposals(connection, changes)


def _delete_model_drafts(connection: Connection, user_key: str | None, rows: list[Row]) -> None:
    """Delete the cached model output of `user_key` and of each department in `rows`, since it has no proposal id."""
    deletion, d = tables.model_drafts.delete(), tables.model_drafts.c
    for company, department in {(row["company"], row["department"]) for row in rows}:
        connection.execute(deletion.where(d.company == company, d.department == department))
    if user_key:
        connection.execute(deletion.where(d.user_key == user_key))
