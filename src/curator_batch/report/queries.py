"""Runs sql/report over the analyst tables and the review store's current proposals."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from curator_batch.errors import CuratorError
from curator_batch.library.analyst_tables import has_current_format, open_analyst_tables
from curator_batch.publish.live import write_live_tables
from curator_batch.report import models
from curator_batch.report.models import Change, DatedChange, Dimension, Failure, Onset, Selection, Usage, UsageReport
from curator_batch.review.storage.store import Store
from curator_batch.review.sweeps import NOT_SWEPT
from curator_batch.settings import Settings
from curator_batch.statistics import compute_p_value, is_significant
from curator_batch.warehouse.database import Warehouse, encode_json

EXAMPLE_COUNT = 3


class NoReportError(CuratorError):
    """Raised when the analyst tables are missing or have an older format."""


@contextmanager
def open_selection(settings: Settings, store: Store, selection: Selection) -> Iterator[Warehouse]:
    with open_analyst_tables(settings) as db:
        if not has_current_format(db):
            is_upgraded = settings.home_paths.tables.exists()
            raise NoReportError("run `curator sweep` once after the upgrade" if is_upgraded else NOT_SWEPT)
        write_live_tables(db, store, ["proposals"])
        db.run("report/selection", **selection._asdict())
        yield db


def build_report(db: Warehouse, period_days: int = 7, limit: int = 10) -> UsageReport:
    """Return the report for the runs selected in `db`, comparing `period_days` periods, with `limit` rows per table."""
    [coverage] = db.fetch_records(models.Coverage, "report/coverage")
    usage: dict[str, list[Usage]] = {"project": [], "model": [], "agent_version": [], "workflow": [], "total": []}
    for row in db.fetch_records(Usage, "report/usage", limit=limit):
        usage[row.dimension].append(row)
    error_types = db.fetch_records(models.ErrorType, "report/error_types", limit=limit, only_uncovered=False)
    uncovered = db.fetch_records(models.ErrorType, "report/error_types", limit=limit, only_uncovered=True)
    examples: dict[str, list[Failure]] = {row.error_type_id: [] for row in error_types + uncovered if row.error_type_id}
    for failure in list_failures(db, "error_type", list(examples), EXAMPLE_COUNT):
        examples[failure.key].append(failure)
    [total] = usage.pop("total")
    return UsageReport(
        period_days=period_days,
        total=total,
        coverage=coverage,
        usage=usage,
        error_types=error_types,
        uncovered=uncovered,
        examples=examples,
        changes=_find_changes(db, coverage.last_day, period_days, limit) if coverage.last_day else [],
        days=db.fetch_records(models.DailyUsage, "report/days", last_day=coverage.last_day),
        instructions=db.fetch_records(models.Instruction, "report/instructions", limit=limit),
        instruction_files=db.fetch_records(models.InstructionFile, "report/instruction_files", limit=limit),
    )


def list_failures(db: Warehouse, dimension: Dimension, keys: list[str], limit: int, offset: int = 0) -> list[Failure]:
    return db.fetch_records(Failure, "report/failures", dimension=dimension, keys=keys, limit=limit, offset=offset)


def _find_changes(db: Warehouse, last_day: date, period_days: int, limit: int) -> list[DatedChange]:
    candidates = db.fetch_records(Change, "report/changes", last_day=last_day, days=period_days)
    changes = [change for change in candidates if change.trend == "new" or _is_significant_change(change)][:limit]
    keys = [
        {"project_key": change.project_key, "error_type_id": change.error_type_id, "trend": change.trend}
        for change in changes
    ]
    onsets = db.fetch_records(Onset, "report/onsets", changes=encode_json(keys))
    return [_add_onset(change, onset) for change, onset in zip(changes, onsets, strict=True)]


def _add_onset(change: Change, onset: Onset) -> DatedChange:
    """Return `change` with the fields of `onset` if it is significant. For a new error, `since_day` is `first_day`."""
    fields = dict(onset) if _is_significant_change(change) else dict.fromkeys(Onset.model_fields)
    if change.trend == "new":
        fields["since_day"] = change.first_day
    return DatedChange(**dict(change), **fields)


def _is_significant_change(change: Change) -> bool:
    current, previous = (change.current_count, change.current_total), (change.previous_count, change.previous_total)
    higher, lower = (previous, current) if change.trend == "gone" else (current, previous)
    return is_significant(compute_p_value(*higher, *lower))
