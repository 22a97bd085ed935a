"""Records the text hash that the operator last viewed for each proposal, so that approving a changed text fails."""

from collections.abc import Sequence

from sqlalchemy import select

from curator_batch.review.auth.access import Actor, ConflictError
from curator_batch.review.models import Proposal
from curator_batch.review.storage.rows import delete_where_in, select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import viewed_texts

v = viewed_texts.c


def record_viewed_texts(store: Store, actor: Actor, proposals: Sequence[Proposal], *, in_full: bool = True) -> None:
    """Record that `actor` viewed `proposals`. If not `in_full` (only titles were shown), earlier hashes are kept."""
    viewed_hashes = _fetch_viewed_hashes(store, actor, proposals)
    new_hashes = {
        item.proposal_id: item.text_hash
        for item in proposals
        if item.proposal_id not in viewed_hashes or (in_full and viewed_hashes[item.proposal_id] != item.text_hash)
    }
    if rows := [{"actor": actor.name, "proposal_id": key, "text_hash": value} for key, value in new_hashes.items()]:
        with store.begin_write() as connection:
            delete_where_in(connection, viewed_texts.delete().where(v.actor == actor.name), v.proposal_id, new_hashes)
            connection.execute(viewed_texts.insert(), rows)


def check_viewed_texts(store: Store, actor: Actor, proposals: Sequence[Proposal]) -> None:
    """Raise ConflictError if the text of any of `proposals` has changed since `actor` last viewed it."""
    viewed_hashes = _fetch_viewed_hashes(store, actor, proposals)
    for proposal in proposals:
        if viewed_hashes.get(key := proposal.proposal_id) not in (None, proposal.text_hash):
            raise ConflictError(f"the text of {key} has changed since you saw it; read it: curator review show {key}")


def _fetch_viewed_hashes(store: Store, actor: Actor, proposals: Sequence[Proposal]) -> dict[str, str]:
    query = select(viewed_texts).where(v.actor == actor.name)
    with store.begin_read() as connection:
        rows = select_where_in(connection, query, v.proposal_id, (proposal.proposal_id for proposal in proposals))
    return {row["proposal_id"]: row["text_hash"] for row in rows}
