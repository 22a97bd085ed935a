"""Stores the company and department that earlier sweeps gave a path, so that omitting a flag never widens a scope."""

import glob
from collections.abc import Iterator, Sequence
from typing import Any

from curator_batch.paths import matches_source_path
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import Store
from curator_batch.settings.sources import Source
from curator_batch.sweep import adhoc_sources

_STATE_KEY = "scope_defaults"
_FIELDS = ("company", "department")


class ScopeDefaults:
    """The stored `company` and `department` of each source path. An empty string means explicitly unset."""

    def __init__(self, store: Store, sources: Sequence[Source]) -> None:
        with store.begin_read() as connection:
            self._stored = read_state(connection, _STATE_KEY)
            earlier = read_state(connection, adhoc_sources.SOURCES_KEY)  # all that format 1 recorded
        self._store = store
        self._values: dict[str, dict[str, str]] = {}
        for field in _FIELDS:
            values = self._stored.get(field, {path: row[field] for path, row in earlier.items() if field in row})
            given = {source.path: value for source in sources if (value := getattr(source, field)) is not None}
            kept = {path: value for path, value in values.items() if given.keys().isdisjoint(_list_parents(path))}
            self._values[field] = kept | given
        self._globs = {field: list(filter(glob.has_magic, values)) for field, values in self._values.items()}
        self._resolved: dict[tuple[Any, ...], Source] = {}
        self.inherited: set[tuple[str, str, str]] = set()  # field, value and source path

    def save(self) -> None:
        if self._values != self._stored:
            with self._store.begin_write() as connection:
                write_state(connection, _STATE_KEY, self._values)

    def remove_paths(self, paths: set[str]) -> None:
        for field, values in self._values.items():
            self._values[field] = {path: value for path, value in values.items() if path not in paths}

    def resolve_source(self, path: str, source: Source) -> Source:
        """Return `source` with its unset fields taken from the longest recorded path that matches `path`."""
        values = {field: self._resolve_field(field, path, source) or None for field in _FIELDS}
        if (key := (source.name, source.path, *values.values())) not in self._resolved:
            self._resolved[key] = source.model_copy(update=values)
        return self._resolved[key]

    def _resolve_field(self, field: str, path: str, source: Source) -> str | None:
        value: str | None = getattr(source, field)
        if value is not None or not (values := self._values[field]):
            return value
        matches = [parent for parent in _list_parents(path) if parent in values]
        matches += [pattern for pattern in self._globs[field] if matches_source_path(path, pattern)]
        if matches and (value := values[match := max(matches, key=len)]):
            self.inherited.add((field, value, match))
        return value


def _list_parents(path: str) -> Iterator[str]:
    """Yield `path` and each of its parent directories, with and without a trailing slash."""
    while path:
        yield from (path, path + "/")
        path = path.rpartition("/")[0]
