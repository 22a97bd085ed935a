"""The top-ranked proposals of the last sweep, for `curator status` and the webhook."""

from pydantic import BaseModel

from curator_batch.review import queries, sweeps
from curator_batch.review.auth.access import get_operator
from curator_batch.review.auth.tokens import get_page_url
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings

MAX_CARDS = 3


class CardLink(BaseModel):
    proposal_id: str
    title: str
    url: str


def list_new_cards(
    settings: Settings, store: Store, company: str | None = None, department: str | None = None
) -> list[CardLink]:
    """Return links to the top pending shared proposals of `company` and `department` since the last sweep started."""
    if not (latest := sweeps.list_latest_sweeps(store)):
        return []
    new = queries.ProposalFilter("pending", company=company, department=department, since=latest[0]["started_at"])
    page_url = get_page_url(settings, store)
    return [
        CardLink(proposal_id=row.proposal_id, title=row.card.title, url=f"{page_url}/proposals/{row.proposal_id}")
        for row in queries.find_proposals(store, get_operator(), new, limit=MAX_CARDS, ranked=False)
    ]
