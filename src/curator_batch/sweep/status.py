"""Collects the last sweep's result and the proposal counts for `curator status`."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from curator_batch.cards import StrictModel
from curator_batch.review import sweeps
from curator_batch.review.auth.access import get_operator
from curator_batch.review.queries import ProposalFilter, count_proposals
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings
from curator_batch.sweep.lock import is_sweep_running
from curator_batch.sweep.report import Report


class LastSweep(StrictModel):
    kind: str
    status: str
    started_at: datetime
    finished_at: datetime | None
    error: str | None
    report: Report | None


class Status(StrictModel):
    last_sweep: LastSweep | None  # the last one that ended
    running_since: datetime | None
    pending: int
    approved: int
    flagged: int
    drift: list[str]
    snapshot: str | None


def get_status(settings: Settings, store: Store, company: str | None = None, department: str | None = None) -> Status:
    """Return the sweep status and proposal counts for `company` and `department`, where None matches any."""
    recent = (
        sweep
        for row in sweeps.list_latest_sweeps(store, limit=None)
        if (sweep := _parse_sweep(row, company, department))
    )
    last, running = next(recent, None), None
    if last and last.status == "running" and is_sweep_running(settings.home_paths):
        last, running = next(recent, None), last
    if last and (last.kind, last.status) == ("backfill", "done"):  # it must not hide a failed sweep
        sweep = next((sweep for sweep in recent if sweep.kind == "sweep"), None)
        if sweep and (sweep.status != "done" or (sweep.report and sweep.report.drift)):
            last = sweep
    if last and last.status == "running":
        last.status = "interrupted"
    scope_filter = ProposalFilter(company=company, department=department)
    return Status(
        last_sweep=last,
        running_since=running.started_at if running else None,
        drift=last.report.drift if last and last.report else [],
        snapshot=str(settings.home_paths.snapshot) if settings.home_paths.snapshot.exists() else None,
        pending=count_proposals(store, get_operator(), replace(scope_filter, status="pending")),
        approved=count_proposals(store, get_operator(), replace(scope_filter, is_exported=True)),
        flagged=count_proposals(store, get_operator(), replace(scope_filter, status="flagged")),
    )


def _parse_sweep(row: dict[str, Any], company: str | None, department: str | None) -> LastSweep | None:
    """Return the sweep in `row`, limited to the sources of `company` and `department`, or None if it has none."""
    sweep = LastSweep.model_validate({name: row[name] for name in LastSweep.model_fields})
    if not row["sources"]:
        return sweep
    sources = [
        source
        for source in map(sweeps.SourceStatus.model_validate, row["sources"])
        if source.includes_scope(company, department)
    ]
    if sweep.report and sweep.report.problems and not any(source.has_failed for source in sources):
        sweep.status, sweep.error = "done", None
    if sweep.report:
        sweep.report.drift = [sweep.report.drift[index] for source in sources for index in source.drift_indexes]
    return sweep if sources else None
