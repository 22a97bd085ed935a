"""Detects sources that are unreadable, have stopped receiving runs, or have changed format."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from curator_batch.ingest.changes import Changes
from curator_batch.paths import is_within
from curator_batch.review.formatting import pluralize
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.review.sweeps import SourceStatus
from curator_batch.settings.sources import Source
from curator_batch.sweep.job import Job
from curator_batch.warehouse.database import Warehouse

MIN_MISSING_COUNT = 3
MAX_P_VALUE = 0.01


class _SourceCounts(NamedTuple):
    source_path: str
    runs_ever: int
    runs_now: int
    files_now: int
    first_error: str | None


class _DriftCounts(NamedTuple):
    source_path: str
    format: str
    part: str
    newest_at: datetime
    last_file_key: int
    missing_count: int
    earlier_count: int
    present_count: int


class _SourceScope(NamedTuple):
    source_path: str
    company: str
    department: str


class SourceFindings(NamedTuple):
    problems: list[str]
    drift: list[str]
    statuses: list[SourceStatus]


def get_declared_status(source: Source) -> SourceStatus:
    """Return the status of `source` before it is read, with the company and department from its settings."""
    return SourceStatus(scopes=[(source.company, source.department)])


def check_sources(db: Warehouse, job: Job, changes: Changes) -> SourceFindings:
    counts = db.fetch_records(_SourceCounts, "sweep/sources")
    drift_rows = db.fetch_records(_DriftCounts, "sweep/drift")
    scopes = db.fetch_records(_SourceScope, "sweep/source_scopes")
    unreadable = db.fetch_mapping("sweep/unreadable_batches", first_file_key=changes.first_file_key)
    findings, paths = SourceFindings([], [], []), [source.path for source in job.sources]
    for source in job.sources:
        # Where sources overlap, each file is attributed to only one of them.
        related = {path for path in paths if is_within(path, source.path) or is_within(source.path, path)}
        error = _find_source_error(source.path, [row for row in counts if row.source_path in related], changes)
        drift = list(_find_drift(source, [row for row in drift_rows if row.source_path == source.path], job, changes))
        if not error and (file_count := unreadable.get(source.path)) and source.path not in changes.forgotten_counts:
            drift.append(
                f"source {source.name}: no run could be read from its {pluralize(file_count, 'new file')}; "
                "has the format changed? See `curator inspect`"
            )
        status = get_declared_status(source)
        status.scopes = [scope[1:] for scope in scopes if scope.source_path == source.path] or status.scopes
        status.has_failed = bool(error)
        status.drift_indexes = [len(findings.drift) + index for index in range(len(drift))]
        findings.statuses.append(status)
        findings.drift.extend(drift)
        if error and error not in findings.problems:
            findings.problems.append(error)
    return findings


def _find_source_error(path: str, rows: Sequence[_SourceCounts], changes: Changes) -> str | None:
    if path in changes.listing_errors or path in changes.forgotten_counts or any(row.runs_now for row in rows):
        return changes.listing_errors.get(path)
    errors = [row.first_error for row in rows if row.files_now]
    if errors or not any(row.runs_ever for row in rows):
        return f"no run could be read from {path}: {next(filter(None, errors), 'it holds no log')}"
    return None


def _find_drift(source: Source, rows: Sequence[_DriftCounts], job: Job, changes: Changes) -> Iterator[str]:
    expects_new_runs = not job.is_backfill and any(source.name == other.name for other in job.settings.sources)
    if rows and expects_new_runs and max(row.last_file_key for row in rows) < changes.first_file_key:
        newest = max(row.newest_at for row in rows)
        if get_utc_now() - newest > timedelta(days=job.settings.quiet_days):
            yield f"source {source.name} has gone quiet: its newest run is from {newest:%Y-%m-%d}"
    for row in rows:
        base_rate = (row.present_count + 1) / (row.earlier_count + 2)
        if (
            row.missing_count >= MIN_MISSING_COUNT
            and (1 - base_rate) ** row.missing_count < MAX_P_VALUE
            and base_rate > 0.5
        ):
            yield (
                f"source {source.name}: its last {row.missing_count:,} {row.format} runs have no {row.part}, "
                "though most earlier ones did; has the format changed? See `curator inspect`"
            )
