"""Permanently removes a user, a run or a source from every store and snapshot."""

from dataclasses import dataclass
from typing import NamedTuple

from curator_batch.errors import CuratorError, LogCallback
from curator_batch.ingest.changes import fetch_forgotten_keys
from curator_batch.keys import hash_key, hash_user_key
from curator_batch.paths import matches_source_path, to_absolute_path
from curator_batch.review import erasure
from curator_batch.review.auth.access import SYSTEM, get_operator
from curator_batch.review.queries import ProposalFilter, count_proposals
from curator_batch.review.storage.audit import append_entry
from curator_batch.review.storage.scrubbing import scrub_store
from curator_batch.review.storage.store import Store, open_store
from curator_batch.settings import Settings
from curator_batch.settings.service import Model
from curator_batch.sweep import adhoc_sources
from curator_batch.sweep.job import Job
from curator_batch.sweep.lock import hold_sweep_lock
from curator_batch.sweep.pipeline import STAGES, scrub_and_publish
from curator_batch.sweep.scope_defaults import ScopeDefaults
from curator_batch.sweep.stages import Sweep
from curator_batch.warehouse.database import Warehouse, encode_json, open_warehouse

FLAGGED = ProposalFilter(status="flagged")


@dataclass(frozen=True)
class Target:
    """The data to erase: one of `user`, `run_id` and `source`. `company` and `department` disambiguate `run_id`."""

    user: str | None = None
    run_id: str | None = None
    source: str | None = None
    company: str | None = None
    department: str | None = None


class ForgetResult(NamedTuple):
    run_count: int
    private_item_count: int
    closed_count: int  # of proposals withdrawn or erased
    flagged_count: int


class _RemovedRun(NamedTuple):
    company: str | None
    department: str | None
    run_id: str
    is_named: bool  # by `Target.run_id`


class _StoredPath(NamedTuple):
    path: str
    source_path: str | None
    source_name: str | None


def forget_target(settings: Settings, target: Target, log: LogCallback) -> ForgetResult:
    """Erase `target` from all stores. The call can be repeated after an interruption, as the runs are deleted last."""
    home = settings.home_paths
    user_key = home.pseudonymize_user(target.user) if target.user else None
    configured_paths = {source.name: source.path for source in settings.sources}
    source_path = to_absolute_path(configured_paths.get(target.source, target.source)) if target.source else None
    target_key = hash_user_key(user_key) if user_key else hash_key("run", target.run_id) if target.run_id else None
    with hold_sweep_lock(home, log), open_store(settings) as store:
        with open_warehouse(home.warehouse, settings.sql_memory_mb) as db:
            runs = _select_runs(db, target, user_key, source_path)
            affected = db.fetch_mapping("forget/affected_proposals")
            if target.run_id and not (runs or affected or target_key in fetch_forgotten_keys(db)):
                raise CuratorError(f"no run {target.run_id} is stored")
            erasable = erasure.select_erasable_ids(
                store, affected, db.fetch_column("forget/traced_proposals"), settings
            )
            flagged_before = count_proposals(store, SYSTEM, FLAGGED)
            with store.begin_write() as connection:
                append_entry(connection, get_operator(), "forget")
            run_names = {(run.company, run.department, run.run_id) for run in runs}
            erased = erasure.erase_proposals(store, user_key=user_key, proposal_ids=erasable, runs=run_names)
            _remove_paths(store, set(db.fetch_column("forget/removed_paths")))
            home.scrub_marker.touch()
            with db.transaction():
                db.run("forget/mark_targets", target_key=target_key, source_path=source_path)
                db.run("ingest/choose_versions", last_old_key=0)
                db.drop_versions()
            # Clusters, patterns and pending cards are rebuilt from the remaining runs.
            job = Job(settings.model_copy(update={"model": Model()}), (), settings.libraries, adds_proposals=False)
            sweep = Sweep(job, db, store, None, None, log)
            for stage in STAGES:
                stage(sweep)
            erasure.delete_superseded_revisions(store, affected)
        scrub_and_publish(home, store)
        scrub_store(store)
        flagged_count = count_proposals(store, SYSTEM, FLAGGED) - flagged_before
        return ForgetResult(
            len(runs), erased.private_item_count, erased.text_count + sweep.report.withdrawn, flagged_count
        )


def _select_runs(db: Warehouse, target: Target, user_key: str | None, source_path: str | None) -> list[_RemovedRun]:
    db.run("forget/evidence_history")
    paths = {
        stored.path
        for stored in db.fetch_records(_StoredPath, "forget/paths")
        if source_path
        and (
            matches_source_path(stored.path, source_path)
            or stored.source_path == source_path
            or stored.source_name == target.source  # the source's path has changed since
        )
    }
    runs = db.fetch_records(
        _RemovedRun,
        "forget/targets",
        paths=encode_json(paths),
        user_key=user_key,
        name_key=hash_key(target.run_id) if target.run_id else None,
        company=target.company,
        department=target.department,
    )
    if len({(run.company, run.department) for run in runs if run.is_named}) > 1:
        raise CuratorError(f"several departments have a run {target.run_id}; add --department or --company")
    return runs


def _remove_paths(store: Store, paths: set[str]) -> None:
    """Remove `paths` from the review store, which records each file that was swept by its own path."""
    scope_defaults = ScopeDefaults(store, ())
    scope_defaults.remove_paths(paths)
    scope_defaults.save()
    adhoc_sources.remove_sources(store, paths)
