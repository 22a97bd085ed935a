"""The input and output types of an ingest worker."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from msgspec import Struct

from curator_batch.ingest.scope_names import ScopeNames
from curator_batch.readers.io.files import FileSegment
from curator_batch.settings import Settings
from curator_batch.settings.sources import Source

ProgressCallback = Callable[[int, int], None]
"""Receives the completed and the total byte count."""

KEYS_PER_TASK = 1 << 28


class MapTasks(Protocol):
    def __call__[Item, Result](self, function: Callable[[Item], Result], items: Iterable[Item], /) -> Iterator[Result]:
        """Apply `function` to each of `items`, and yield the results in any order."""


class FileInput(Struct, gc=False):
    """A file, or one segment of a large file."""

    file_key: int
    segment: FileSegment
    source: Source
    size: int
    content_hash: str | None  # None for a whole file, which the worker hashes
    known_hash: str | None  # the file is not read if it has this hash


class JoinInput(Struct):
    """Files that are read together because the runs in `join_keys` span them."""

    file_keys: dict[str, int]  # by path
    source: Source
    size: int
    join_keys: frozenset[int]
    name_keys: frozenset[int]


class Task(Struct):
    first_key: int  # of the run versions that it creates
    inputs: list[FileInput | JoinInput]
    settings: Settings
    secret: bytes
    forgotten_keys: frozenset[int]
    scope_names: ScopeNames


class TaskResult(Struct):
    size: int
    tables: list[tuple[str, Any]]  # a table name and an Arrow table of its rows
