"""The stages of a sweep. Slow modules are imported only when a stage has work."""

from importlib import import_module
from typing import Any, NamedTuple

from curator_batch.code_version import get_code_version
from curator_batch.errors import CuratorError, LogCallback
from curator_batch.evidence.line_index import write_line_indexes
from curator_batch.ingest.changes import Changes, find_changes
from curator_batch.ingest.path_labels import build_path_labels, write_path_index
from curator_batch.ingest.tasks import MapTasks, ProgressCallback
from curator_batch.keys import hash_key
from curator_batch.library.export.history import count_exports
from curator_batch.library.loading.entries import load_libraries
from curator_batch.library.projects import identify_repository
from curator_batch.publish import snapshot
from curator_batch.review import queries
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.store import Store
from curator_batch.review.sweeps import SourceStatus
from curator_batch.sweep import health
from curator_batch.sweep.job import Job
from curator_batch.sweep.report import Report
from curator_batch.sweep.scope_defaults import ScopeDefaults
from curator_batch.sweep.stored_text import redact_stored_text
from curator_batch.warehouse.database import Warehouse, encode_json

SLOW_IMPORTS = (
    "pandas",
    "genai_prices.data",
    "scipy.sparse.csgraph",
    "sklearn",
    "sklearn.cluster",
    "curator_batch.propose.stage",
)
MIN_PRELOAD_BYTES = 100 << 20


class _Inputs(NamedTuple):
    revision: int
    swept_key: int | None
    future_runs: int


class _Totals(NamedTuple):
    window_runs: int
    all_runs: int
    calls: int
    failures: int
    patterns: int
    held_back: int
    for_operator: list[str]


class _ReadSummary(NamedTuple):
    files_read: int
    files_skipped: int
    rejects: int
    runs_read: int
    runs_replaced: int
    calls_without_results: int
    formats: list[str]
    first_rejects: list[dict[str, Any]] | None
    first_skipped: list[dict[str, Any]] | None


class Sweep:
    """The state that the stages of one sweep share. Each stage can be retried."""

    def __init__(
        self,
        job: Job,
        db: Warehouse,
        store: Store,
        map_tasks: MapTasks | None,
        on_progress: ProgressCallback | None,
        log: LogCallback,
    ) -> None:
        self.job, self.db, self.store = job, db, store
        self.map_tasks, self.on_progress, self.log = map_tasks, on_progress, log
        self.library = load_libraries(job.libraries, job.settings)
        self.report = Report(is_dry_run=job.dry_run, is_backfill=job.is_backfill)
        self.scope_defaults = ScopeDefaults(store, job.sources)
        self.inputs_key = 0
        self.source_statuses: list[SourceStatus] = []

    def update_report(self, **fields: object) -> None:
        self.report = self.report.model_copy(update=fields)


def ingest(sweep: Sweep) -> None:
    job, db = sweep.job, sweep.db
    if not job.dry_run:
        redact_stored_text(db, sweep.store, job.settings)
        sweep.scope_defaults.save()
    changes = _load_changes(sweep)
    [inputs] = db.fetch_records(_Inputs, "sweep/inputs")
    sweep.inputs_key = hash_key(
        inputs.revision,
        inputs.future_runs,
        queries.get_revision(sweep.store),
        sweep.library.digest,
        count_exports(sweep.store),
        job.settings.model_dump_json(
            exclude={"home", "sources", "workers", "sql_memory_mb", "dask_address", "schedule", "web"}
        ),
        (job.first_day, job.last_day, job.adds_proposals),
        get_code_version(),
    )
    # A model that failed or ran out of budget last time may answer now.
    uses_model = job.settings.model.name or job.settings.curation.backend
    is_unchanged = sweep.inputs_key == inputs.swept_key and job.settings.home_paths.tables.exists() and not uses_model
    if not is_unchanged:
        db.run("sweep/set_swept_key", key=None)
    findings = health.check_sources(db, job, changes)
    sweep.source_statuses = findings.statuses
    sweep.update_report(
        is_unchanged=is_unchanged,
        files_unchanged=len(changes.listed) - sweep.report.files_read - changes.forgotten_counts.total(),
        files_forgotten=changes.forgotten_counts.total(),
        problems=findings.problems,
        drift=findings.drift,
    )


def cluster(sweep: Sweep) -> None:
    if sweep.report.is_unchanged:
        return
    from curator_batch.cluster.error_types import cluster_error_types
    from curator_batch.cluster.workflows import cluster_workflows

    select_runs(sweep)
    cluster_error_types(sweep.db)
    cluster_workflows(sweep.db)


def select_runs(sweep: Sweep) -> None:
    """Build `window_runs` for `sweep`, the only part of the stage `cluster` that evidence packs require."""
    from curator_batch.cluster.runs import build_runs

    _label_paths(sweep)
    build_runs(sweep.db, sweep.job.settings, sweep.job.first_day, sweep.job.last_day)
    sweep.library = sweep.library.assign_projects(lambda library: identify_repository(sweep.db, library, sweep.log))


def propose(sweep: Sweep) -> None:
    job = sweep.job
    if not sweep.report.is_unchanged:
        from curator_batch.propose.stage import Proposer

        mode = {"is_backfill": job.is_backfill, "adds_proposals": job.adds_proposals, "dry_run": job.dry_run}
        new, withdrawn = Proposer(
            sweep.db, sweep.store, sweep.library, job.settings, sweep.log, **mode
        ).update_proposals()
        shared = sorted(
            (pattern for pattern in new if not pattern.draft.scope.user), key=lambda pattern: -pattern.draft.score
        )
        titles = [
            f"{pattern.proposal_id}  {pattern.draft.card.kind:9}  {pattern.draft.card.title}" for pattern in shared
        ]
        earlier = sweep.report  # `curate` runs this stage a second time
        sweep.update_report(
            new_proposals=earlier.new_proposals + len(shared),
            best_new=titles + earlier.best_new,
            withdrawn=earlier.withdrawn + len(withdrawn),
        )
        sweep.db.run("forget/evidence_history")
    [totals] = sweep.db.fetch_records(_Totals, "sweep/totals")
    sweep.update_report(
        **totals._asdict(),
        pending=queries.count_proposals(sweep.store, get_operator(), queries.ProposalFilter(status="pending")),
    )


def curate(sweep: Sweep) -> None:
    """Send the due evidence packs to the model, and propose the cards that pass verification."""
    from curator_batch.curation.backends.automatic import send_packs
    from curator_batch.curation.costs import has_pack_sizes, record_pack_sizes
    from curator_batch.curation.curator import Curator

    curator = Curator(sweep.db, sweep.store, sweep.library, sweep.job.settings)
    if not has_pack_sizes(sweep.store):
        record_pack_sizes(curator, sweep.store)
    results = list(send_packs(curator, sweep.store, sweep.job.settings))
    answered_count = sum(is_answered for _, is_answered in results)
    if answered_count:
        propose(sweep)
    refusals = [verdict.refusal for verdict in curator.finalize_verdicts()]
    totals = (
        f"Curation: {answered_count:,} of {len(results):,} due packs answered; "
        f"{refusals.count(None):,} of {len(refusals):,} cards accepted."
    )
    sweep.update_report(curation=totals, curated_packs=[line for line, _ in sorted(results, key=lambda pair: pair[1])])


def publish(sweep: Sweep) -> None:
    if not (sweep.job.dry_run or sweep.report.is_unchanged):
        snapshot.write_tables(sweep.db, sweep.job.settings.home_paths)
        sweep.db.run("sweep/set_swept_key", key=sweep.inputs_key)


def _load_changes(sweep: Sweep, first_file_key: int | None = None) -> Changes:
    """Load the changed files and return the changes. `first_file_key` is set when misspelled scopes are reread."""
    job, db, home = sweep.job, sweep.db, sweep.job.settings.home_paths
    changes = find_changes(db, job.sources, job.settings, sweep.scope_defaults.resolve_source)
    if changes.listing_errors and not changes.listed:
        raise CuratorError("; ".join(changes.listing_errors.values()))
    if changes.deleted_keys or changes.reassigned:
        with db.transaction():
            deleted, reassigned = encode_json(changes.deleted_keys), encode_json(changes.reassigned)
            db.run("ingest/update_locations", deleted=deleted, reassigned=reassigned)
    if changes.has_new_rules and not job.dry_run:
        home.scrub_marker.touch()  # a new redaction pattern may remove text
    if changes.changed:
        from curator_batch.ingest.pool import create_local_mapper

        map_tasks = sweep.map_tasks or create_local_mapper(job.settings.workers, changes.size)  # they start meanwhile
        from curator_batch.ingest.load import Loader

        result = Loader(db, job.settings, map_tasks, _build_preloading_callback(sweep.on_progress)).load_changes(
            changes
        )
        if not job.dry_run:
            write_line_indexes(home, (change.file.path for change in changes.changed))
            if result.needs_scrub:
                home.scrub_marker.touch()
        if result.needs_reread and first_file_key is None:
            return _load_changes(sweep, changes.first_file_key)
        for file_key in result.forgotten_file_keys:
            changes.forgotten_counts[changes.changed[file_key - changes.first_file_key].source.path] += 1
    if changes.changed or first_file_key:
        changes.first_file_key = first_file_key or changes.first_file_key
        _report_read_files(sweep, changes.first_file_key)
        for field, value, path in sorted(sweep.scope_defaults.inherited):
            sweep.log(f"Using {field} {value} for {path}, as in an earlier sweep; pass --{field} to change it.")
    return changes


def _label_paths(sweep: Sweep) -> None:
    labels = build_path_labels(sweep.db.fetch_column("ingest/paths"), sweep.job.settings)
    sweep.db.run("ingest/file_labels", labels=encode_json([{"path": path, "label": labels[path]} for path in labels]))
    if not sweep.job.dry_run:
        write_path_index(sweep.job.settings.home_paths, labels)


def _build_preloading_callback(on_progress: ProgressCallback | None) -> ProgressCallback:
    """Return a callback that calls `on_progress` and imports `SLOW_IMPORTS` while the workers are busy."""
    pending_modules = list(SLOW_IMPORTS)

    def handle_progress(done: int, total: int) -> None:
        if pending_modules and total - done > MIN_PRELOAD_BYTES:
            import_module(pending_modules.pop(0))
        if on_progress:
            on_progress(done, total)

    return handle_progress


def _report_read_files(sweep: Sweep, first_file_key: int) -> None:
    [summary] = sweep.db.fetch_records(_ReadSummary, "sweep/read_summary", first_file_key=first_file_key)
    read = summary._asdict()
    rejects = [f"{row['path']}:{row['line']}: {row['reason']}" for row in read.pop("first_rejects") or ()]
    skipped = [f"{row['path']}: skipped: {row['reason']}" for row in read.pop("first_skipped") or ()]
    sweep.update_report(**read, unread=rejects + skipped)
