"""Applies the operator's `redact` patterns to the text in the review store. Statuses and decisions are unchanged."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, select

from curator_batch.cards import Card
from curator_batch.redaction import Redactor, map_strings
from curator_batch.review.models import build_text_columns, hash_text, parse_card, parse_scope
from curator_batch.review.recording import save_revisions
from curator_batch.review.storage.audit import update_proposals
from curator_batch.review.storage.rows import Row
from curator_batch.review.storage.scrubbing import scrub_store
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import model_drafts, proposals, reasons, revisions, sweeps
from curator_batch.scope import Scope

# Enumerations, ids and dates, which a pattern must not invalidate.
_STRUCTURAL_KEYS = {"kind", "action", "supersedes", "condenses", "base_folder", "source_type", "last_confirmed_at"}


def redact_store(store: Store, get_redactor: Callable[[Scope], Redactor]) -> None:
    """Redact `store` with only the custom patterns, because a reviewer may have included an address intentionally."""
    with store.begin_write() as connection:
        rows = connection.execute(select(proposals)).mappings().all()
        for row in rows:
            _redact_proposal(connection, row, get_redactor(parse_scope(row).tenant))
        # A sweep's report spans all departments.
        redactors = [get_redactor(scope) for scope in {Scope(), *(parse_scope(row).tenant for row in rows)}]
        for sweep in connection.execute(select(sweeps)).all():
            values = original = {"report": sweep.report, "error": sweep.error}
            for redactor in redactors:
                values = _redact_json(values, redactor)
            if values != original:
                connection.execute(sweeps.update().where(sweeps.c.sweep_id == sweep.sweep_id).values(values))
        connection.execute(model_drafts.delete())  # a cache
    scrub_store(store)


def _redact_proposal(connection: Connection, row: Row, redactor: Redactor) -> None:
    proposal_id, scope = row["proposal_id"], parse_scope(row)
    names = {key: row[key] for key in ("project", "agent") if _redact_json(row[key], redactor) != row[key]}
    scope = replace(scope, **{key: redactor(redactor.redact_name(name)) for key, name in names.items()})
    is_own = reasons.c.proposal_id == proposal_id
    for batch_id, reason in connection.execute(select(reasons.c.batch_id, reasons.c.reason).where(is_own)).all():
        if (redacted := redactor.apply_custom_patterns(reason)) != reason:
            connection.execute(reasons.update().where(is_own, reasons.c.batch_id == batch_id), {"reason": redacted})
    new_hashes = _redact_revisions(connection, proposal_id, scope, redactor)
    values = _redact_json({key: row[key] for key in ("why", "watch", "budget", "flag", "kept_despite")}, redactor)
    card = Card.model_validate(_redact_json(parse_card(row).model_dump(), redactor))
    if names or card != parse_card(row):
        values |= build_text_columns(card, scope)
        new_hashes[row["text_hash"]] = values["text_hash"]
    values |= {key: new_hashes.get(row[key], row[key]) for key in ("approved_hash", "offered_hash")}
    if any(row[key] != value for key, value in values.items()):
        update_proposals(connection, {proposal_id: values | {"draft_hash": None}})


def _redact_revisions(connection: Connection, proposal_id: str, scope: Scope, redactor: Redactor) -> dict[str, str]:
    """Redact the revisions of `proposal_id`, and return a mapping from old to new text hashes.

    Each revision also remains stored under its old hash, which the audit trail refers to.
    """
    is_own, new_hashes = revisions.c.proposal_id == proposal_id, {}
    for old_hash, stored in connection.execute(select(revisions.c.text_hash, revisions.c.card).where(is_own)).all():
        card = Card.model_validate(redacted := _redact_json(stored, redactor))
        if redacted != stored:
            connection.execute(revisions.update().where(is_own, revisions.c.text_hash == old_hash), {"card": redacted})
        if (new_hash := hash_text(card, scope)) != old_hash:
            new_hashes[old_hash] = new_hash
            save_revisions(connection, {(proposal_id, new_hash): card})
    return new_hashes


def _redact_json(value: Any, redactor: Redactor) -> Any:
    return map_strings(value, redactor.apply_custom_patterns, _STRUCTURAL_KEYS)
