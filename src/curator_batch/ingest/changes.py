"""Finds the files of the sources that are new, changed or deleted."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from curator_batch.code_version import get_code_version
from curator_batch.errors import CuratorError
from curator_batch.keys import hash_key
from curator_batch.paths import is_within, matches_source_path
from curator_batch.readers.io.files import LogFile, find_files
from curator_batch.settings import Settings
from curator_batch.settings.sources import Source
from curator_batch.warehouse.database import Warehouse

FILE_OVERHEAD_BYTES = 4 << 10  # opening a file costs about as much as reading this many bytes


class Change(NamedTuple):
    """A file that may differ from its stored state."""

    file_key: int
    file: LogFile
    source: Source
    reading_key: int
    state_key: int  # stored in place of the path if the file holds only forgotten runs
    prior_key: int | None
    known_hash: str | None  # the file need not be read if it still has this hash


class _StoredFile(NamedTuple):
    file_key: int
    path: str
    source_path: str
    stamp: str | None
    reading_key: int
    content_hash: str | None
    is_gone: bool


@dataclass
class Changes:
    first_file_key: int
    listed: dict[str, tuple[LogFile, Source]] = field(default_factory=dict)
    changed: list[Change] = field(default_factory=list)
    deleted_keys: list[int] = field(default_factory=list)
    reassigned: list[dict[str, object]] = field(default_factory=list)  # unchanged, but found through another source
    has_new_rules: bool = False  # a file was last read with other settings or code
    forgotten_counts: Counter[str] = field(default_factory=Counter)  # of files, by source path
    listing_errors: dict[str, str] = field(default_factory=dict)  # by source path

    @property
    def size(self) -> int:
        return sum(change.file.size + FILE_OVERHEAD_BYTES for change in self.changed)


def find_changes(
    db: Warehouse, sources: Sequence[Source], settings: Settings, resolve_source: Callable[[str, Source], Source]
) -> Changes:
    """Compare the files of `sources` with those in `db`. `resolve_source(path, source)` returns a file's settings."""
    changes = Changes(*db.fetch_column("ingest/next_file_key"))
    forgotten_paths, forgotten_keys = db.fetch_column("ingest/forgotten_paths"), fetch_forgotten_keys(db)
    is_state_file = settings.home_paths.is_state_file
    # Where sources overlap, the longer path is more specific and takes precedence.
    for source in sorted(sources, key=lambda source: len(source.path)):
        try:
            files = (file for file in find_files(source) if not is_state_file(file.path))
            changes.listed |= {file.path: (file, resolve_source(file.path, source)) for file in files}
        except CuratorError as error:
            if any(is_within(source.path, pattern) for pattern in forgotten_paths):
                changes.forgotten_counts[source.path] = 0  # deleting a forgotten source is not an error
            else:
                changes.listing_errors[source.path] = str(error)

    stored_files = {file.path: file for file in db.fetch_records(_StoredFile, "ingest/stored_files")}
    distinct_sources = {id(source): source for _, source in changes.listed.values()}
    reading_keys = {key: _hash_reading_inputs(source, settings) for key, source in distinct_sources.items()}
    for path, (file, source) in changes.listed.items():
        prior, reading_key = stored_files.get(path), reading_keys[id(source)]
        reusable = prior if prior and prior.reading_key == reading_key and not prior.is_gone else None
        if reusable and reusable.stamp == file.stamp:
            if reusable.source_path != source.path:
                changes.reassigned.append({"file_key": reusable.file_key, "source_path": source.path})
            continue
        state_key = hash_key("file", path, file.stamp, reading_key)
        if state_key in forgotten_keys or any(matches_source_path(path, pattern) for pattern in forgotten_paths):
            changes.forgotten_counts[source.path] += 1
            continue
        changes.has_new_rules |= prior is not None and prior.reading_key != reading_key
        file_key, prior_key = changes.first_file_key + len(changes.changed), prior.file_key if prior else None
        known_hash = reusable.content_hash if reusable else None
        changes.changed.append(Change(file_key, file, source, reading_key, state_key, prior_key, known_hash))

    listed_sources = {source.path for source in sources} - changes.listing_errors.keys()
    absent = (file for path, file in stored_files.items() if path not in changes.listed and not file.is_gone)
    changes.deleted_keys = [file.file_key for file in absent if file.source_path in listed_sources]
    return changes


def fetch_forgotten_keys(db: Warehouse) -> frozenset[int]:
    return frozenset(db.fetch_column("ingest/forgotten_keys"))


def _hash_reading_inputs(source: Source, settings: Settings) -> int:
    """Hash the code version and the parts of `source` and `settings` that affect the facts of a file."""
    tailorings = {"": settings.tailoring} | settings.departments
    text_rules = sorted(
        (name, tailoring.model_dump_json(include={"redact", "grouping"}))
        for name, tailoring in tailorings.items()
        if tailoring.redact or tailoring.grouping
    )
    source_json = source.model_dump_json(exclude={"name", "path"})
    return hash_key(get_code_version(), source_json, text_rules, settings.capture_prompt_edits)
