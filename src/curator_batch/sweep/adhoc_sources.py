"""Records the sources given on the command line, which `curator enable` offers to add to the settings."""

import glob
import os
from collections.abc import Callable
from typing import Any, NamedTuple

from curator_batch.paths import is_url
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings
from curator_batch.settings.library import Library
from curator_batch.settings.sources import Source
from curator_batch.sweep.job import Job

SOURCES_KEY, LIBRARIES_KEY = "sources_swept_by_hand", "libraries_swept_by_hand"


class UnconfiguredSources(NamedTuple):
    sources: list[Source]
    libraries: list[Library]


def record_sources(job: Job, store: Store, resolve_source: Callable[[str, Source], Source]) -> None:
    if job.settings.sources or job.is_backfill:
        return
    sources = [resolve_source(source.path, source) for source in job.sources]
    libraries = [library for library in job.libraries if library not in job.settings.libraries]
    with store.begin_write() as connection:
        for key, locations in ((SOURCES_KEY, sources), (LIBRARIES_KEY, libraries)):
            given = {location.path: location.model_dump(exclude_defaults=True) for location in locations}
            write_state(connection, key, read_state(connection, key) | given)


def remove_sources(store: Store, paths: set[str]) -> None:
    with store.begin_write() as connection:
        sources = read_state(connection, SOURCES_KEY)
        write_state(connection, SOURCES_KEY, {path: source for path, source in sources.items() if path not in paths})


def list_unconfigured_sources(settings: Settings, store: Store) -> UnconfiguredSources:
    """Return the recorded sources and libraries that still exist, unless `settings` has sources."""
    if settings.sources:
        return UnconfiguredSources([], [])
    with store.begin_read() as connection:
        sources, libraries = (
            _filter_existing_locations(read_state(connection, key)) for key in (SOURCES_KEY, LIBRARIES_KEY)
        )
    return UnconfiguredSources(list(map(Source.model_validate, sources)), list(map(Library.model_validate, libraries)))


def _filter_existing_locations(locations: dict[str, Any]) -> list[Any]:
    return [locations[path] for path in locations if is_url(path) or os.path.exists(path) or glob.glob(path)]
