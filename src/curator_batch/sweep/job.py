"""The parameters of one sweep or backfill."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from unicodedata import normalize

from curator_batch.errors import CuratorError
from curator_batch.paths import is_within, to_absolute_path
from curator_batch.settings import Settings
from curator_batch.settings.library import Library
from curator_batch.settings.sources import Source

_PASSWORD_IN_URL = re.compile(r"://[^/@:]*:[^/@]*@")


@dataclass(frozen=True)
class Job:
    settings: Settings
    sources: tuple[Source, ...]
    libraries: tuple[Library, ...] = ()
    first_day: date | None = None
    last_day: date | None = None
    dry_run: bool = False
    adds_proposals: bool = True  # False for `forget`, which only updates existing proposals

    @property
    def is_backfill(self) -> bool:
        return self.first_day is not None


def plan_job(
    settings: Settings,
    paths: Sequence[str | Path] = (),
    *,
    company: str | None = None,
    department: str | None = None,
    libraries: Sequence[str | Path] = (),
    repos: Sequence[str | Path] = (),
    first_day: date | None = None,
    last_day: date | None = None,
    dry_run: bool = False,
) -> Job:
    """Return the job for `paths`, or for the configured sources. `company` and `department` apply to runs with none."""
    if first_day and last_day and first_day > last_day:
        raise CuratorError(f"the backfill would start on {first_day}, after its last day, {last_day}")
    configured = [source.model_copy(update={"path": to_absolute_path(source.path)}) for source in settings.sources]
    sources = [_build_source(to_absolute_path(path), configured) for path in paths] or configured
    if not sources and not first_day:
        raise CuratorError("nothing to read: give a path, or add [[sources]] to curator.toml (see `curator init`)")
    if any(_PASSWORD_IN_URL.search(source.path) for source in sources):
        raise CuratorError(
            "a source URL contains a password, which would be stored; use an environment variable such as "
            "FSSPEC_FTP_PASSWORD"
        )
    flags = {
        name: normalize("NFC", value.strip())
        for name, value in (("company", company), ("department", department))
        if value is not None
    }
    sources = [source.model_copy(update=flags) for source in sources]
    # A configured source below a path keeps its own settings, or its runs would move to another scope.
    sources += [
        inner
        for inner in configured
        if paths and any(is_within(inner.path, outer.path) and inner.path != outer.path for outer in sources)
    ]
    given_libraries = tuple(
        Library(path=to_absolute_path(path), company=company or None, department=department or None, repo=is_repo)
        for is_repo, library_paths in ((False, libraries), (True, repos))
        for path in library_paths
    )
    return Job(settings, tuple(sources), settings.libraries + given_libraries, first_day, last_day, dry_run)


def _build_source(path: str, configured: Sequence[Source]) -> Source:
    """Return a source for `path` with the settings of the nearest enclosing configured source."""
    enclosing = [source for source in configured if is_within(path, source.path)]
    nearest = max(enclosing, key=lambda source: len(source.path), default=None)
    return nearest.model_copy(update={"path": path}) if nearest else Source(name=path, path=path)
