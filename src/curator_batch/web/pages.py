"""HTML routes for the review queue, proposal details and the library."""

from dataclasses import replace
from math import ceil
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from curator_batch.library.maintenance.effects import get_effects
from curator_batch.publish.error_search import add_error_matches
from curator_batch.publish.occurrences import read_evidence
from curator_batch.review import history, queries
from curator_batch.review.choices import BulkAction
from curator_batch.review.models import Proposal
from curator_batch.review.queries import ProposalFilter
from curator_batch.web.listing import PAGE_SIZE, ListQuery, list_departments, list_inherited_items, load_notice
from curator_batch.web.render import build_url, render_page
from curator_batch.web.visitor import HumanRole, Visitor

MAX_BULK_SIZE = 200  # as many as a person can check in one preview
CARD_EVIDENCE_SIZE, EVIDENCE_PAGE_SIZE = 3, 20

router = APIRouter()
ListParameters = Annotated[ListQuery, Query()]


class PreviewQuery(ListQuery):
    action: BulkAction
    id: list[str] = Field([], max_length=MAX_BULK_SIZE)
    every_match: bool = False


@router.get("/")
def show_queue(request: Request, visitor: HumanRole, list_query: ListParameters) -> Response:
    flagged = queries.count_proposals(visitor.store, visitor.actor, ProposalFilter("flagged"))
    listing = _build_list_context(visitor, list_query, list_query.proposal_filter)
    return render_page(request, "queue", flagged=flagged, **listing)


@router.get("/library")
def show_library(request: Request, visitor: HumanRole, list_query: ListParameters) -> Response:
    is_archive, proposal_filter = list_query.status == "retired", list_query.proposal_filter
    if not is_archive:
        proposal_filter = replace(proposal_filter, status=None, is_exported=True)
    listing = _build_list_context(visitor, list_query, proposal_filter)
    store, actor, ids = visitor.store, visitor.actor, [proposal.proposal_id for proposal in listing["proposals"]]
    return render_page(
        request,
        "library",
        here="/library",
        is_archive=is_archive,
        in_force={item.proposal_id: item for item in queries.list_approved(store, queries.p.proposal_id.in_(ids))},
        entries=history.list_entries(store, actor, *ids) if ids else [],
        effects=get_effects(listing["proposals"], visitor.settings),
        inherited=[] if is_archive else list_inherited_items(visitor, proposal_filter),
        **listing,
    )


@router.get("/proposals/{proposal_id}")
def show_card(request: Request, visitor: HumanRole, proposal_id: str, list_query: ListParameters) -> Response:
    return render_card(request, visitor, queries.get_proposal(visitor.store, visitor.actor, proposal_id), list_query)


@router.get("/proposals/{proposal_id}/evidence")
def show_evidence(
    request: Request, visitor: HumanRole, proposal_id: str, list_query: ListParameters, is_fragment: bool = False
) -> Response:
    """Render the evidence; with `is_fragment`, the part that a card fetches, so that a slow log never delays it."""
    proposal = queries.get_proposal(visitor.store, visitor.actor, proposal_id, ranked=False)
    size = CARD_EVIDENCE_SIZE if is_fragment else EVIDENCE_PAGE_SIZE
    evidence = read_evidence(visitor.settings, proposal, size, (list_query.page - 1) * size)
    page_count = ceil(max(evidence.supporting_count, evidence.counterexample_count) / size)
    template = "occurrences" if is_fragment else "evidence"
    return render_page(request, template, proposal=proposal, evidence=evidence, list_query=list_query, pages=page_count)


@router.get("/preview")
def show_preview(request: Request, visitor: HumanRole, query: Annotated[PreviewQuery, Query()]) -> Response:
    proposal_filter = ProposalFilter(ids=tuple(query.id))
    if query.every_match:
        proposal_filter = add_error_matches(query.proposal_filter, visitor.settings)
    back = build_url("/", query.model_dump(include=set(ListQuery.model_fields), exclude_defaults=True))
    return render_preview(request, visitor, query.action, proposal_filter, back)


def render_preview(
    request: Request,
    visitor: Visitor,
    action: str,
    proposal_filter: ProposalFilter,
    back: str,
    status: int = 200,
    **context: Any,
) -> Response:
    """Render the form that confirms `action` for the proposals in `proposal_filter`, at the displayed versions."""
    proposals = queries.find_proposals(visitor.store, visitor.actor, proposal_filter, limit=MAX_BULK_SIZE)
    return render_page(
        request,
        "preview",
        status,
        action=action,
        proposals=[proposal for proposal in proposals if action in proposal.actions],
        excluded=[proposal for proposal in proposals if action not in proposal.actions],
        remaining_count=queries.count_proposals(visitor.store, visitor.actor, proposal_filter) - len(proposals),
        back=back,
        **context,
    )


def render_card(
    request: Request, visitor: Visitor, proposal: Proposal, list_query: ListQuery, status: int = 200, **context: Any
) -> Response:
    store, actor = visitor.store, visitor.actor
    related_ids = [*proposal.card.change.supersedes, *filter(None, [proposal.merged_into])]
    return render_page(
        request,
        "card",
        status,
        here=f"/proposals/{proposal.proposal_id}",
        query=list_query.model_dump(exclude={"done"}, exclude_defaults=True),
        proposal=proposal,
        following=queries.get_next_id(store, actor, list_query.proposal_filter, proposal),
        targets=queries.find_merge_targets(store, actor, proposal) if "merge" in proposal.actions else [],
        titles=queries.get_titles(store, actor, related_ids),
        entries=history.list_entries(store, actor, proposal.proposal_id),
        texts=history.get_revisions(store, actor, proposal.proposal_id),
        effect=get_effects([proposal], visitor.settings).get(proposal.proposal_id),
        notice=load_notice(visitor, list_query.done),
        **context,
    )


def _build_list_context(visitor: Visitor, list_query: ListQuery, query_filter: ProposalFilter) -> dict[str, Any]:
    store, actor, offset = visitor.store, visitor.actor, (list_query.page - 1) * PAGE_SIZE
    query_filter = add_error_matches(query_filter, visitor.settings)
    proposals = queries.find_proposals(store, actor, query_filter, limit=PAGE_SIZE, offset=offset, ranked=False)
    # The length of a partial first page is the total, which avoids a second search over all texts.
    is_complete = not offset and len(proposals) < PAGE_SIZE
    total = len(proposals) if is_complete else queries.count_proposals(store, actor, query_filter)
    pages = max(1, ceil(total / PAGE_SIZE))
    if list_query.page > pages:  # deciding the last of a page leaves one page fewer
        return _build_list_context(visitor, list_query.model_copy(update={"page": pages}), query_filter)
    return {
        "list_query": list_query,
        "proposals": proposals,
        "total": total,
        "pages": pages,
        "departments": list_departments(visitor),
        "notice": load_notice(visitor, list_query.done),
    }
