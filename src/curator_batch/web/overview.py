"""HTML routes for the overview page and for the list of failures in each of its rows."""

from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from math import ceil
from typing import Annotated, NamedTuple

from fastapi import APIRouter, FastAPI, Query, Request, Response
from pydantic import BaseModel, Field

from curator_batch.report.models import Dimension, Selection, UsageReport
from curator_batch.report.queries import NoReportError, build_report, list_failures, open_selection
from curator_batch.report.tables import Layout
from curator_batch.review import queries
from curator_batch.review.auth.access import Actor
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.scope import Scope
from curator_batch.service.budget import estimate_weekly_budget
from curator_batch.service.switch import get_health
from curator_batch.web.listing import list_departments, list_inherited_items
from curator_batch.web.pages import ListParameters
from curator_batch.web.render import render_page
from curator_batch.web.visitor import ReviewerRole, Visitor

FAILURES_PER_PAGE = 50

router = APIRouter()


class PatternSummary(BaseModel):
    title: str
    department: str | None
    support: int
    last_seen_at: datetime | None = None


class HeldBackGroup(BaseModel):
    reason: str
    pattern_count: int
    largest: list[PatternSummary]


class FileCounts(NamedTuple):
    file_count: int
    reject_count: int
    skipped_count: int


class UnreadInput(NamedTuple):
    source_file: str
    source_line: int
    reason: str
    is_skipped: bool


class OverviewData(NamedTuple):
    report: UsageReport
    held_back: list[HeldBackGroup]
    for_operator: list[PatternSummary]
    reading: FileCounts
    rejects: list[UnreadInput]


class FailureQuery(BaseModel):
    by: Dimension = "project"
    key: str = ""
    department: str | None = None  # empty for runs without one
    project: str | None = None
    page: int = Field(default=1, ge=1, le=10**6)


def _build_selection(actor: Actor, department: str | None, project: str | None = None) -> Selection:
    """Return a filter for the runs that `actor` may see in `project`. `department` applies only to an admin."""
    return Selection(actor.company or "", department if actor.role == "admin" else actor.department or "", project)


@router.get("/overview")
def show_overview(request: Request, visitor: ReviewerRole, list_query: ListParameters) -> Response:
    settings, store, actor = visitor.settings, visitor.store, visitor.actor
    selection = _build_selection(actor, list_query.proposal_filter.department)
    department = selection.department
    pending = queries.ProposalFilter("pending", department=department)
    new = replace(pending, since=get_utc_now() - timedelta(days=7))
    approved = queries.ProposalFilter(department=department, is_exported=True)
    tenant = Scope(actor.company, department or None)
    is_visible = actor.can_decide if department is None else lambda scope: scope == tenant
    return render_page(
        request,
        "overview",
        list_query=list_query,
        departments=list_departments(visitor),
        analysis=_get_overview_data(request, visitor, selection),
        layout=Layout("", selection),
        health=get_health(settings, store, selection.company, department),
        budget=estimate_weekly_budget(settings, store, is_visible),
        pending=queries.count_proposals(store, actor, pending),
        in_force=queries.count_proposals(store, actor, approved) + len(list_inherited_items(visitor, approved)),
        new=queries.find_proposals(store, actor, new, limit=5, ranked=False),
        new_count=queries.count_proposals(store, actor, new),
    )


@router.get("/overview/failures")
def show_failures(request: Request, visitor: ReviewerRole, query: Annotated[FailureQuery, Query()]) -> Response:
    selection = _build_selection(visitor.actor, query.department, query.project)
    with open_selection(visitor.settings, visitor.store, selection) as db:
        failures = list_failures(db, query.by, [query.key], FAILURES_PER_PAGE, (query.page - 1) * FAILURES_PER_PAGE)
    name, count = (failures[0].key_name, failures[0].key_failure_count) if failures else ("No failures", 0)
    context = {
        "name": name,
        "failures": failures,
        "failure_count": count,
        "page_count": ceil(count / FAILURES_PER_PAGE),
    }
    return render_page(request, "failures", request_query=query, layout=Layout("", selection), **context)


def _get_overview_data(request: Request, visitor: Visitor, selection: Selection) -> OverviewData | None:
    """Return the overview's data for `selection`, or None if the analyst tables are missing or have an old format."""
    try:
        version = visitor.settings.home_paths.tables.stat().st_mtime_ns, queries.get_revision(visitor.store)
        return _fetch_overview_data(request.app, selection, version)
    except FileNotFoundError, NoReportError:
        return None


@lru_cache(64)
def _fetch_overview_data(app: FastAPI, selection: Selection, _version: tuple[int, int]) -> OverviewData:
    """Return the cached overview data for `selection`. `_version` is a cache key that changes with the data."""
    with open_selection(app.state.settings, app.state.store, selection) as db:
        return OverviewData(
            build_report(db),
            held_back=db.fetch_records(HeldBackGroup, "web/held_back"),
            for_operator=db.fetch_records(PatternSummary, "web/for_operator"),
            reading=db.fetch_records(FileCounts, "web/reading")[0],
            rejects=db.fetch_records(UnreadInput, "web/rejects"),
        )
