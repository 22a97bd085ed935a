"""Reads and writes the export history: this installation's id, and the first export time of each approved text."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import select

from curator_batch.review.models import Proposal
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, get_utc_now, proposals

_EXPORTS_KEY = "first_exports"


def get_installation_id(store: Store) -> str | None:
    """Return the random batch id of the first audit entry in `store`, which identifies the store and its copies."""
    with store.begin_read() as connection:
        return connection.scalars(select(decisions.c.batch_id).order_by(decisions.c.decision_id).limit(1)).first()


def get_ever_approved_ids(store: Store) -> set[str]:
    with store.begin_read() as connection:
        return set(connection.scalars(select(proposals.c.proposal_id).where(proposals.c.approved_at.is_not(None))))


def record_export(store: Store, exported: Iterable[Proposal]) -> None:
    keys, timestamp = {_get_approval_key(proposal) for proposal in exported}, get_utc_now().isoformat()
    with store.begin_read() as connection:
        if keys <= read_state(connection, _EXPORTS_KEY).keys():
            return
    with store.begin_write() as connection:
        write_state(connection, _EXPORTS_KEY, dict.fromkeys(keys, timestamp) | read_state(connection, _EXPORTS_KEY))


def count_exports(store: Store) -> int:
    with store.begin_read() as connection:
        return len(read_state(connection, _EXPORTS_KEY))


def get_export_times(store: Store, approved: Iterable[Proposal]) -> dict[str, datetime]:
    """Return the first export time of each of `approved`, by proposal id. Unexported proposals are omitted."""
    with store.begin_read() as connection:
        times = read_state(connection, _EXPORTS_KEY)
    keys = {proposal.proposal_id: _get_approval_key(proposal) for proposal in approved}
    return {proposal_id: datetime.fromisoformat(times[key]) for proposal_id, key in keys.items() if key in times}


def _get_approval_key(proposal: Proposal) -> str:
    """Return a key from the id and approval time of `proposal`. Unlike the text hash, redaction does not change it."""
    return f"{proposal.proposal_id} {proposal.approved_at}"
