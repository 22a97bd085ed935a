"""Runs the stages in order, for both the command line and the Prefect flows."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from curator_batch.errors import CuratorError, LogCallback
from curator_batch.home import Home
from curator_batch.ingest.path_labels import build_path_redactor
from curator_batch.ingest.tasks import MapTasks, ProgressCallback
from curator_batch.publish import snapshot
from curator_batch.review import sweeps
from curator_batch.review.storage.store import Store, open_store
from curator_batch.sweep import adhoc_sources, stages
from curator_batch.sweep.health import get_declared_status
from curator_batch.sweep.job import Job
from curator_batch.sweep.lock import hold_sweep_lock
from curator_batch.sweep.report import Report
from curator_batch.sweep.stages import Sweep
from curator_batch.warehouse.database import open_warehouse, rewrite_warehouse

Stage = Callable[[Sweep], None]
STAGES: tuple[Stage, ...] = (stages.ingest, stages.cluster, stages.propose, stages.publish)


def run_stage_directly(stage: Stage, sweep: Sweep) -> None:
    stage(sweep)


def run_sweep(
    job: Job,
    *,
    run_stage: Callable[[Stage, Sweep], None] = run_stage_directly,
    map_tasks: MapTasks | None = None,
    on_progress: ProgressCallback | None = None,
    log: LogCallback = lambda _: None,
) -> Report:
    """Run all stages of `job`. A report with `problems` is a failure, although readable sources were published."""
    home = job.settings.home_paths
    with hold_sweep_lock(home, log), open_store(job.settings) as store, _prepare_warehouse(job) as path:
        kind, sources = "backfill" if job.is_backfill else "sweep", list(map(get_declared_status, job.sources))
        sweep_id = None if job.dry_run else sweeps.start_sweep(store, kind, sources)
        try:
            with open_warehouse(path, job.settings.sql_memory_mb) as db:
                sweep = Sweep(job, db, store, map_tasks, on_progress, log)
                for stage in STAGES:
                    if (
                        stage is stages.publish
                        and job.settings.curation.backend
                        and not (job.dry_run or job.is_backfill)
                    ):
                        _try_curation(run_stage, sweep)
                    run_stage(stage, sweep)
            if sweep_id:
                with store.begin_write() as connection:
                    sweeps.set_sources(connection, sweep_id, sweep.source_statuses)
                message = "; ".join(sweep.report.problems) or None
                _record_sweep_result(store, job, sweep_id, "failed" if message else "done", sweep.report, message)
                if not message:
                    adhoc_sources.record_sources(job, store, sweep.scope_defaults.resolve_source)
                scrub_and_publish(home, store)
        except BaseException as error:
            if sweep_id:
                with suppress(CuratorError):  # the store itself may be what failed
                    _record_sweep_result(store, job, sweep_id, *_describe_failure(error))
            raise
    return sweep.report


def scrub_and_publish(home: Home, store: Store) -> None:
    """Rewrite the closed warehouse if `home.scrub_marker` exists, and publish. Remove the marker last, for retries."""
    must_scrub = home.scrub_marker.exists()
    if must_scrub:
        rewrite_warehouse(home.warehouse)
    snapshot.publish_snapshot(home, store, keep_previous=not must_scrub)
    home.scrub_marker.unlink(missing_ok=True)


def _try_curation(run_stage: Callable[[Stage, Sweep], None], sweep: Sweep) -> None:
    """Run the stage `curate`, and record an exception in the report, so that mined proposals are still published."""
    try:
        run_stage(stages.curate, sweep)
    except Exception as error:
        sweep.update_report(curation=f"Curation failed: {_describe_failure(error)[-1]}")


def _record_sweep_result(
    store: Store, job: Job, sweep_id: str, status: str, report: Report | None, error: str | None
) -> None:
    """Store the sweep's `status`, `report` and `error`, with log paths redacted, since the snapshot publishes them."""
    redact_path = build_path_redactor(job.settings)
    values = report.model_dump() if report else None
    if values:
        values |= {field: list(map(redact_path, values[field])) for field in ("unread", "drift", "problems")}
    sweeps.finish_sweep(store, sweep_id, status, values, error and redact_path(error))


def _describe_failure(error: BaseException) -> tuple[str, None, str | None]:
    if not isinstance(error, Exception):
        return "interrupted", None, None
    return "failed", None, str(error) if isinstance(error, CuratorError | OSError) else type(error).__name__


@contextmanager
def _prepare_warehouse(job: Job) -> Iterator[Path]:
    """Yield the warehouse path, or the path of a temporary copy if `job.dry_run` is set."""
    home = job.settings.home_paths
    copy_directory = home.temporary_directory
    if not job.dry_run:
        yield home.warehouse
        return
    copy_directory.mkdir()
    try:
        for file in (home.warehouse, home.warehouse.with_suffix(".duckdb.wal")):
            with suppress(FileNotFoundError):
                shutil.copy(file, copy_directory)
        yield copy_directory / home.warehouse.name
    finally:
        shutil.rmtree(copy_directory)
