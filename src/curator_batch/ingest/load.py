"""Distributes changed files to workers and loads their facts in one transaction."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import pyarrow as pa

from curator_batch.ingest.changes import FILE_OVERHEAD_BYTES, Change, Changes, fetch_forgotten_keys
from curator_batch.ingest.scope_names import ScopeNames, Tenant
from curator_batch.ingest.tasks import KEYS_PER_TASK, FileInput, JoinInput, MapTasks, ProgressCallback, Task
from curator_batch.ingest.worker import run_task
from curator_batch.paths import is_url
from curator_batch.readers.io.files import FileSegment, hash_file, split_file
from curator_batch.settings import Settings
from curator_batch.settings.service import Model, Schedule
from curator_batch.warehouse.database import Warehouse, encode_json

MAX_TASK_BYTES = 16 << 20
MIN_TASK_COUNT = 32  # limits the idle time while the last task finishes
ROWS_PER_APPEND = 122_880  # one DuckDB row group


class LoadResult(NamedTuple):
    forgotten_file_keys: list[int]  # files that hold only forgotten runs
    needs_scrub: bool  # a sub-agent was stored before its parent was found to be forgotten
    needs_reread: bool  # some files spell a scope in a non-canonical letter case


class _SharedRuns(NamedTuple):
    paths: list[str]
    file_keys: list[int]
    size: int
    join_keys: list[int]
    name_keys: list[int]


class Loader:
    def __init__(self, db: Warehouse, settings: Settings, map_tasks: MapTasks, on_progress: ProgressCallback) -> None:
        self._db, self._settings, self._map_tasks, self._on_progress = db, settings, map_tasks, on_progress
        [self._last_old_key] = db.fetch_column("ingest/last_version_key")
        self._first_keys = count((self._last_old_key // KEYS_PER_TASK + 1) * KEYS_PER_TASK, KEYS_PER_TASK)
        self._forgotten_keys = fetch_forgotten_keys(db)
        self._scope_names = ScopeNames(self._fetch_tenants())

    def load_changes(self, changes: Changes) -> LoadResult:
        db = self._db
        self._on_progress(0, changes.size)  # the callback imports modules while the workers start
        with db.transaction():
            db.run("ingest/work_tables", files=encode_json(list(map(_build_file_row, changes.changed))))
            self._run_tasks((part for change in changes.changed for part in _split_change(change)), changes.size)
            db.run("ingest/replace_files", last_old_key=self._last_old_key)
            joins = list(self._find_joins(changes))
            self._run_tasks(joins, sum(join.size for join in joins))
            [needs_scrub] = db.fetch_column("ingest/forgotten_versions")
            db.run("ingest/choose_versions", last_old_key=self._last_old_key)
            db.drop_versions()
            return LoadResult(
                db.fetch_column("ingest/forgotten_files"), needs_scrub, self._invalidate_noncanonical_scopes()
            )

    def _fetch_tenants(self) -> list[Tenant]:
        return self._db.fetch_records(Tenant, "ingest/tenants", last_old_key=self._last_old_key)

    def _invalidate_noncanonical_scopes(self) -> bool:
        """Mark files with a non-canonical company or department name for rereading. Return True if there are any."""
        tenants = self._fetch_tenants()
        scope_names = ScopeNames(tenants)
        noncanonical = [tenant._asdict() for tenant in tenants if scope_names.canonicalize(*tenant) != tenant]
        if noncanonical:
            self._db.run("ingest/invalidate_tenants", tenants=encode_json(noncanonical))
        return bool(noncanonical)

    def _find_joins(self, changes: Changes) -> Iterator[JoinInput]:
        """Yield each group of files that share a run, to distil that run again, because facts cannot be merged."""
        groups = self._db.fetch_records(_SharedRuns, "ingest/shared_runs")
        paths = {path for group in groups for path in group.paths}
        readable = {path for path in paths if path in changes.listed or is_url(path) or os.access(path, os.R_OK)}
        self._db.run("ingest/mark_absent", paths=encode_json(sorted(paths - readable)))
        for group in groups:
            keys = {path: key for path, key in zip(group.paths, group.file_keys, strict=True) if path in readable}
            sources = [changes.listed[path][1] for path in keys if path in changes.listed]
            if len(keys) > 1 and sources:
                yield JoinInput(keys, sources[0], group.size, frozenset(group.join_keys), frozenset(group.name_keys))

    def _run_tasks(self, inputs: Iterable[FileInput | JoinInput], total_bytes: int) -> None:
        buffers: dict[str, list[pa.Table]] = defaultdict(list)
        completed_bytes = 0
        for result in self._map_tasks(run_task, self._build_tasks(inputs, total_bytes)):
            for table, batch in result.tables:
                buffers[table].append(batch)
                if sum(map(len, buffers[table])) >= ROWS_PER_APPEND:
                    self._db.append(table, pa.concat_tables(buffers.pop(table)))
            completed_bytes += result.size
            self._on_progress(completed_bytes, total_bytes)
        for table, batches in buffers.items():
            self._db.append(table, pa.concat_tables(batches))

    def _build_tasks(self, inputs: Iterable[FileInput | JoinInput], total_bytes: int) -> Iterator[Task]:
        secret = self._settings.home_paths.get_secret()
        # Workers may run on other machines, and need no password or API key.
        settings = self._settings.model_copy(update={"review_url": None, "model": Model(), "schedule": Schedule()})
        for batch in _batch_inputs(inputs, min(MAX_TASK_BYTES, max(total_bytes // MIN_TASK_COUNT, 1 << 20))):
            yield Task(next(self._first_keys), batch, settings, secret, self._forgotten_keys, self._scope_names)


def _batch_inputs(inputs: Iterable[FileInput | JoinInput], min_bytes: int) -> Iterator[list[FileInput | JoinInput]]:
    batch, size = [], 0
    for task_input in inputs:
        batch.append(task_input)
        if (size := size + task_input.size) >= min_bytes:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _split_change(change: Change) -> Iterator[FileInput]:
    file, content_hash = change.file, None
    segments = [FileSegment(file.path)]
    if file.size > MAX_TASK_BYTES // 2 and os.access(file.path, os.R_OK):  # only a local file can be split
        segments = list(split_file(file, change.source, min(MAX_TASK_BYTES, file.size // 8)))
        if len(segments) > 1:
            content_hash, _ = hash_file(file.path)
    for segment in segments:
        size = (segment.end or file.size) - segment.start + FILE_OVERHEAD_BYTES
        yield FileInput(change.file_key, segment, change.source, size, content_hash, change.known_hash)


def _build_file_row(change: Change) -> dict[str, object]:
    return {
        "file_key": change.file_key,
        "prior_key": change.prior_key,
        "path": change.file.path,
        "source_path": change.source.path,
        "source_name": change.source.name,
        "size_bytes": change.file.size,
        "modified_at": change.file.modified_at,
        "stamp": change.file.stamp,
        "reading_key": change.reading_key,
        "state_key": change.state_key,
    }
