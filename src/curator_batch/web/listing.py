"""The query parameters of list pages, and the notice about the last decision."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, get_args, get_type_hints
from urllib.parse import urlsplit

from fastapi import Request
from pydantic import BaseModel, Field

from curator_batch.readers.run import Feedback
from curator_batch.review import formatting, history, queries
from curator_batch.review.choices import StatusFilter
from curator_batch.review.models import Proposal
from curator_batch.web.visitor import Visitor

PAGE_SIZE = 25
# The only redirect targets.
LOCAL_PAGE_PATTERN = r"^/(library|preview|overview(/failures)?|proposals/\w+(/evidence)?)?(\?.*)?$"
GLOBAL = "(global)"  # represents "no department" in a URL, where an empty value means "any"
SOURCES = [
    ("", "All sources"),
    *((origin, label.capitalize()) for origin, label in formatting.ORIGIN_LABELS.items()),
    *((f"feedback:{name}", f"Feedback: {name}") for name in get_args(get_type_hints(Feedback)["source"])),
]


class ListQuery(BaseModel):
    status: StatusFilter = "pending"
    department: str = ""
    kind: str = ""
    source: str = ""  # an origin, or `feedback:` and a source type
    search: str = Field(default="", max_length=500)
    page: int = Field(default=1, ge=1, le=10**6)
    done: str = ""  # the batch id of the decision that redirected to this page

    @property
    def proposal_filter(self) -> queries.ProposalFilter:
        origin, _, source_type = self.source.partition(":")
        return queries.ProposalFilter(
            status=self.status,
            kind=self.kind or None,
            origin=origin or None,
            source_type=source_type or None,
            department="" if self.department == GLOBAL else self.department or None,
            search=self.search,
        )


class Notice(NamedTuple):
    text: str
    undo: str | None = None  # the batch to undo
    proposal_ids: Sequence[str] = ()


def get_return_url(request: Request) -> str:
    """Return the local URL to redirect to after a sign-in or error: that of a GET `request`, else its referrer."""
    url = urlsplit(str(request.url) if request.method == "GET" else request.headers.get("referer", ""))
    path = f"{url.path}?{url.query}" if url.query else url.path
    return path if re.fullmatch(LOCAL_PAGE_PATTERN, path) else "/"


def load_notice(visitor: Visitor, batch_id: str) -> Notice | None:
    """Return the notice for `batch_id` from the audit trail, so that a URL cannot inject text into the page."""
    if batch_id == "promoted":
        return Notice("Sent to the reviewers of the wider scope, where it is pending.")
    entries = history.list_entries(visitor.store, visitor.actor, batch_id=batch_id)[::-1] if batch_id else []
    if not entries or entries[0].is_undone:
        return None
    actions = Counter(formatting.ACTION_LABELS[entry.action] for entry in entries)
    proposal_ids = list(dict.fromkeys(entry.proposal_id or "" for entry in entries))
    if len(proposal_ids) == 1:
        title = queries.get_proposal(visitor.store, visitor.actor, proposal_ids[0], ranked=False).card.title
        text = f"{' and '.join(actions).capitalize()}: {title}"
    else:
        text = ", ".join(f"{count:,} {action}" for action, count in actions.items()) + "."
    return Notice(text, batch_id if entries[0].can_be_undone else None, proposal_ids)


def list_departments(visitor: Visitor) -> list[str]:
    """Return the departments that `visitor` can filter by; an empty list unless `visitor` is an admin."""
    scopes = queries.list_scopes(visitor.store, with_private=False) if visitor.actor.role == "admin" else []
    return [scope.department or GLOBAL for scope in scopes if visitor.actor.can_decide(scope)]


def list_inherited_items(visitor: Visitor, proposal_filter: queries.ProposalFilter) -> list[Proposal]:
    """Return the approved company-wide items that match `proposal_filter`, if `visitor` views one department."""
    actor = visitor.actor
    if not (actor.role == "reviewer" or (actor.role == "admin" and proposal_filter.department)):
        return []
    company_wide = replace(proposal_filter, status=None, company=actor.company or "", department="")
    return queries.list_approved(visitor.store, queries.p.user_key.is_(None), *company_wide.build_conditions())
