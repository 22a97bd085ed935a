"""Writes drafts to the store as new proposals or as updates of existing ones."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, exists, select
from xxhash import xxh3_128_hexdigest

from curator_batch.cards import Card, Draft
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.matching import (
    REFUSED_STATUSES,
    Match,
    applies_to_project,
    assign_proposals,
    group_drafts,
    plan_fingerprint_changes,
)
from curator_batch.review.models import OPEN_STATUSES, build_text_columns, parse_scope, scale_budget
from curator_batch.review.storage.audit import AuditBatch, update_proposals
from curator_batch.review.storage.rows import Row, delete_where_in, select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, fingerprints, get_utc_now, proposals, revisions, tenants
from curator_batch.scope import Scope

p = proposals.c
REVISABLE_ORIGINS = ("prompt_edit", "digest", "recipe")
"""Origins whose new text is offered as a revision of the same item."""
_MATCH_COLUMNS = (
    *(p.proposal_id, p.status, p.project, p.approved_hash, p.is_edited),
    *(p.created_at, p.draft_hash, p.merged_into, p.backfilled_at),
)
_OWNERS = select(fingerprints.c.fingerprint, *_MATCH_COLUMNS).where(p.proposal_id == fingerprints.c.proposal_id)


class RecordResult(NamedTuple):
    proposal_id: str
    is_new: bool
    held_back_reason: str | None
    status: str
    accepts_text: bool  # False once a person has decided or edited it, so that a new text would be discarded
    is_approved: bool


def record_drafts(
    store: Store,
    drafts: Sequence[Draft],
    predecessor_ids: Sequence[str | None] = (),
    *,
    is_backfill: bool = False,
    dry_run: bool = False,
) -> list[RecordResult]:
    """Call `write_drafts` for `drafts` in a new transaction on `store`, and return its results."""
    with store.begin_read() if dry_run else store.begin_write() as connection:
        return write_drafts(connection, drafts, predecessor_ids, is_backfill=is_backfill, dry_run=dry_run)


def write_drafts(
    connection: Connection,
    drafts: Sequence[Draft],
    predecessor_ids: Sequence[str | None] = (),
    *,
    is_backfill: bool = False,
    dry_run: bool = False,
) -> list[RecordResult]:
    """Insert or update a proposal for each of `drafts`, and return the results in order. Unchanged rows are skipped.

    `predecessor_ids` gives for each draft an earlier proposal to match even if they share no fingerprint.
    """
    matches = group_drafts(drafts)
    known = _load_earlier_proposals(connection, matches, dict(enumerate(predecessor_ids)))
    assign_proposals(matches, set(connection.scalars(select(p.proposal_id)).all()))
    primaries = {match.proposal_id: drafts[match.draft_indexes[0]] for match in matches if match.is_primary}
    marker: dict[str, Any] = {"backfilled_at": get_utc_now() if is_backfill else None}
    new = {key: _build_new_row(key, draft) | marker for key, draft in primaries.items() if key not in known}
    stale = [
        key
        for key, draft in primaries.items()
        if key in known and (known[key]["draft_hash"] != _hash_draft(draft) or known[key]["backfilled_at"])
    ]
    rows = _index_by_id(select_where_in(connection, select(proposals), p.proposal_id, stale))
    if is_backfill:
        changes = {key: values for key, row in rows.items() if (values := _build_backfill_update(row, primaries[key]))}
    else:
        revisable_ids = [key for key in stale if primaries[key].origin in REVISABLE_ORIGINS]
        rejected_texts = _fetch_rejected_texts(connection, revisable_ids)
        changes = {key: _build_update(row, primaries[key], rejected_texts) | marker for key, row in rows.items()}
    if not dry_run:
        with AuditBatch(connection, SYSTEM) as batch:
            _write_rows(batch, new, changes, rows)
            hashes = {key: values["text_hash"] for key, values in (new | changes).items() if "text_hash" in values}
            save_revisions(connection, {(key, value): primaries[key].card for key, value in hashes.items()})
            _drop_unused_revisions(connection, hashes.keys() - new.keys())
            _update_fingerprints(batch, matches, may_merge=not is_backfill)
    return _build_results(matches, new | {key: {**row, **changes.get(key, {})} for key, row in known.items()}, new)


def _load_earlier_proposals(
    connection: Connection, matches: Sequence[Match], predecessor_ids: Mapping[int, str | None]
) -> dict[str, Row]:
    """Set `owners` and `predecessors` in each of `matches`, and return the fetched rows by proposal id."""
    keys = (fingerprint for match in matches for fingerprint in match.fingerprints)
    owner_rows = select_where_in(connection, _OWNERS, fingerprints.c.fingerprint, keys)
    keys = (key for key in predecessor_ids.values() if key)
    predecessors = _index_by_id(select_where_in(connection, select(*_MATCH_COLUMNS), p.proposal_id, keys))
    owners = defaultdict(list)
    for row in owner_rows:
        owners[row["fingerprint"]].append(row)
    for match in matches:
        match.owners = {
            key: [row for row in owners[key] if applies_to_project(row, match.project)] for key in match.fingerprints
        }
        ids = (predecessor_ids.get(index) for index in match.draft_indexes)
        match.predecessors = [predecessors[key] for key in ids if key in predecessors]
    return _index_by_id(owner_rows) | predecessors


def _index_by_id(rows: Sequence[Row]) -> dict[str, Row]:
    return {row["proposal_id"]: row for row in rows}


def _write_rows(
    batch: AuditBatch, new: Mapping[str, Row], changes: Mapping[str, Row], before: Mapping[str, Row]
) -> None:
    if new:
        batch.connection.execute(proposals.insert(), list(new.values()))
        _save_tenants(batch.connection, new.values())
    for key, change in changes.items():
        if change.get("status", before[key]["status"]) != before[key]["status"]:
            batch.record_change(before[key], "offer", **change)
    update_proposals(batch.connection, changes)


def _save_tenants(connection: Connection, rows: Iterable[Row]) -> None:
    used = {(row["company"], row["department"], row["user_key"] is not None) for row in rows}
    for tenant in used - set(map(tuple, connection.execute(select(tenants)))):
        connection.execute(tenants.insert().values(tenant))


def _build_results(matches: Sequence[Match], rows: Mapping[str, Row], new: Container[str]) -> list[RecordResult]:
    results: dict[int, RecordResult] = {}
    for match in matches:
        key, row = match.proposal_id, rows[match.proposal_id]
        for index in match.draft_indexes:
            is_first = match.is_primary and index == match.draft_indexes[0]
            is_new, accepts_text = is_first and key in new, is_first and _accepts_new_text(row)
            reason, is_approved = _get_held_back_reason(row, is_first), bool(row.get("approved_hash"))
            results[index] = RecordResult(key, is_new, reason, row["status"], accepts_text, is_approved)
    return [results[index] for index in range(len(results))]


def save_revisions(connection: Connection, cards: dict[tuple[str, str], Card]) -> None:
    """Insert the missing revisions of `cards`, which is keyed by proposal id and text hash."""
    r = revisions.c
    stored = select_where_in(connection, select(r.proposal_id, r.text_hash), r.proposal_id, (key for key, _ in cards))
    missing = cards.keys() - {(row["proposal_id"], row["text_hash"]) for row in stored}
    rows = [{"proposal_id": key[0], "text_hash": key[1], "card": cards[key].model_dump()} for key in missing]
    if rows:
        connection.execute(revisions.insert().values(created_at=get_utc_now()), rows)


def _drop_unused_revisions(connection: Connection, proposal_ids: set[str]) -> None:
    """Delete the outdated, unreviewed revisions of `proposal_ids`, since they may predate a redaction pattern."""
    d, r = decisions.c, revisions.c
    is_acted_on = (d.text_hash == r.text_hash) | (d.before["text_hash"].as_string() == r.text_hash)
    is_live = (p.text_hash == r.text_hash) | (p.approved_hash == r.text_hash)
    unused = revisions.delete().where(
        ~exists().where(d.proposal_id == r.proposal_id, d.role != "system", is_acted_on),
        ~exists().where(p.proposal_id == r.proposal_id, is_live),
    )
    delete_where_in(connection, unused, r.proposal_id, proposal_ids)


def _hash_draft(draft: Draft) -> str:
    return xxh3_128_hexdigest(draft.model_dump_json().encode())


def _build_evidence_values(draft: Draft) -> dict[str, Any]:
    columns = draft.model_dump(include={"support", "score", "first_seen_at", "last_seen_at", "budget"})
    why = draft.why.model_dump(mode="json")
    return columns | {"why": why, "source_type": draft.why.source_type, "draft_hash": _hash_draft(draft)}


def _build_offer_values(draft: Draft, scope: Scope) -> dict[str, Any]:
    text = build_text_columns(draft.card, scope)
    provenance = {"origin": draft.origin, "detector": draft.detector, "watch": draft.watch.model_dump()}
    return text | provenance | {"offered_hash": text["text_hash"], "is_edited": False}


def _build_new_row(proposal_id: str, draft: Draft) -> dict[str, Any]:
    initial = {"proposal_id": proposal_id, "status": "pending", "created_at": get_utc_now()}
    return initial | _build_evidence_values(draft) | _build_offer_values(draft, draft.scope)


def _build_update(row: Row, draft: Draft, rejected_texts: set[tuple[str, str]]) -> dict[str, Any]:
    """Return the column values that update `row` from `draft`.

    The evidence is always updated; the text only if that discards no edit or decision.
    """
    values = _build_evidence_values(draft) | _merge_seen_timestamps(row, draft)
    # An approval covers the scope as well as the text, so an approved row keeps its scope.
    offer = _build_offer_values(draft, parse_scope(row) if row["approved_hash"] else draft.scope)
    if row["status"] == "withdrawn":
        values["status"] = "pending"
    if _accepts_new_text(row) and not row["approved_hash"]:
        return values | offer
    is_new_text = offer["text_hash"] != row["offered_hash"]
    is_rejected = (row["proposal_id"], offer["text_hash"]) in rejected_texts
    if draft.origin in REVISABLE_ORIGINS and is_new_text and not is_rejected:
        is_approved_text = offer["text_hash"] == row["approved_hash"]
        if _accepts_new_text(row):
            return values | offer | ({"status": "approved", "snoozed_until": None} if is_approved_text else {})
        # Rejecting one prompt edit does not reject the user's next one.
        accepts_revision = row["status"] == "approved" or (row["status"], draft.origin) == ("rejected", "prompt_edit")
        if accepts_revision and not is_approved_text:
            return values | offer | {"status": "pending"}
    return values | {"budget": scale_budget(draft.budget, draft.card.body, row["body"]).model_dump()}


def _build_backfill_update(row: Row, draft: Draft) -> dict[str, Any]:
    """Return the columns of `row` that the backfilled `draft` changes.

    A backfill reads only part of the history, so it never changes the text or lowers the support.
    """
    values = _merge_seen_timestamps(row, draft) | {"support": max(row["support"], draft.support)}
    if row["status"] == "withdrawn":
        values |= {"status": "pending", "backfilled_at": get_utc_now()}
    changed = {name: value for name, value in values.items() if value != row[name]}
    return changed and changed | {"draft_hash": None}


def _merge_seen_timestamps(row: Row, draft: Draft) -> dict[str, Any]:
    return {
        "first_seen_at": min(filter(None, (row["first_seen_at"], draft.first_seen_at)), default=None),
        "last_seen_at": max(filter(None, (row["last_seen_at"], draft.last_seen_at)), default=None),
    }


def _accepts_new_text(row: Row) -> bool:
    return row["status"] in (*OPEN_STATUSES, "withdrawn") and not row["is_edited"]


def _fetch_rejected_texts(connection: Connection, proposal_ids: list[str]) -> set[tuple[str, str]]:
    d = decisions.c
    query = select(d.proposal_id, d.text_hash).where(d.action == "reject")
    rows = select_where_in(connection, query, d.proposal_id, proposal_ids)
    return {(row["proposal_id"], row["text_hash"]) for row in rows}


def _update_fingerprints(batch: AuditBatch, matches: list[Match], *, may_merge: bool) -> None:
    f, connection = fingerprints.c, batch.connection
    changes = plan_fingerprint_changes(matches)
    if may_merge:
        for row in select_where_in(connection, select(fingerprints), f.proposal_id, changes.merged_into):
            changes.removed.add((row["fingerprint"], row["proposal_id"]))
            changes.added.add((row["fingerprint"], changes.merged_into[row["proposal_id"]]))
        for row in select_where_in(connection, select(proposals), p.proposal_id, changes.merged_into):
            target_id = changes.merged_into[row["proposal_id"]]
            batch.record_change(row, "merge", subject=target_id, status="merged", merged_into=target_id)
    # A proposal can own a fingerprint without applying to the match's project, so an added pair may exist.
    deletion = fingerprints.delete().where(f.fingerprint == bindparam("key"), f.proposal_id == bindparam("owner"))
    insertion = fingerprints.insert().values(fingerprint=bindparam("key"), proposal_id=bindparam("owner"))
    deleted = changes.added | (changes.removed if may_merge else set())
    for statement, pairs in ((deletion, deleted), (insertion, changes.added)):
        if pairs:
            connection.execute(statement, [{"key": key, "owner": owner} for key, owner in pairs])


def _get_held_back_reason(row: Row, is_first: bool) -> str | None:
    if row["status"] in REFUSED_STATUSES:
        return f"merged into {row['merged_into']}" if row["status"] == "merged" else f"{row['status']} before"
    return None if is_first else f"the same lesson as {row['proposal_id']}"
