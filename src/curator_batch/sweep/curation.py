"""Curation outside a sweep, for `curator curate`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from curator_batch.curation.costs import record_pack_sizes
from curator_batch.curation.curator import Curator, Verdict
from curator_batch.errors import CuratorError, LogCallback
from curator_batch.paths import to_absolute_path
from curator_batch.review.storage.store import open_store
from curator_batch.settings import Settings
from curator_batch.settings.library import Library
from curator_batch.sweep import adhoc_sources, stages
from curator_batch.sweep.job import Job
from curator_batch.sweep.lock import hold_sweep_lock
from curator_batch.sweep.pipeline import scrub_and_publish
from curator_batch.warehouse.database import open_warehouse

NOTHING_DUE = "Nothing to curate: no project has enough new runs whose logs can be read (see --all)."


@contextmanager
def open_curation(
    settings: Settings, library_paths: Sequence[Path], log: LogCallback
) -> Iterator[tuple[stages.Sweep, Curator]]:
    """Yield a `Sweep` that reads no new logs and its `Curator`, with earlier sweeps' libraries and `library_paths`."""
    home = settings.home_paths
    if not home.tables.exists():
        raise CuratorError("nothing has been swept yet: run `curator sweep` first")
    with hold_sweep_lock(home, log), open_store(settings) as store:
        named = [Library(path=to_absolute_path(path)) for path in library_paths]
        libraries = dict.fromkeys(
            (*settings.libraries, *adhoc_sources.list_unconfigured_sources(settings, store).libraries, *named)
        )
        with open_warehouse(home.warehouse, settings.sql_memory_mb) as db:
            sweep = stages.Sweep(Job(settings, (), tuple(libraries)), db, store, None, None, log)
            stages.select_runs(sweep)
            yield sweep, Curator(db, store, sweep.library, settings)
        scrub_and_publish(home, store)


def update_pack_sizes(settings: Settings, log: LogCallback) -> None:
    """Store the pack sizes for the budget estimate, if `settings.curation.backend` is set. No request is sent."""
    if settings.curation.backend and settings.home_paths.tables.exists():
        with open_curation(settings, (), log) as (sweep, curator):
            record_pack_sizes(curator, sweep.store)


def publish_answers(sweep: stages.Sweep, curator: Curator) -> list[Verdict]:
    stages.cluster(sweep)
    stages.propose(sweep)
    verdicts = curator.finalize_verdicts()
    stages.publish(sweep)
    return verdicts
