"""Backup and restore of an installation.

The review store is copied row by row into SQLite, so a backup can be restored to SQLite or PostgreSQL.
"""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from sqlalchemy import Connection, Table, func, select

from curator_batch.errors import CuratorError, LogCallback
from curator_batch.home import Home
from curator_batch.publish.snapshot import publish_snapshot
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.audit import append_entry
from curator_batch.review.storage.store import Store, open_store
from curator_batch.review.storage.tables import decisions, metadata, proposals, sessions
from curator_batch.settings import FILE_NAME, Settings, load_settings
from curator_batch.sweep.lock import hold_sweep_lock

MANIFEST = "checksums.json"
WAREHOUSE_FILES = ("warehouse.duckdb", "warehouse.duckdb.wal", "warehouse.scrub")
STATE_FILES = ("pseudonym.key", *WAREHOUSE_FILES, "tables.duckdb", "log-paths.json")
ROWS_PER_BATCH = 1000


def create_backup(settings: Settings, directory: Path, log: LogCallback) -> None:
    """Write a backup to the new `directory` atomically. It holds the sweep lock, but does not block reviewers."""
    home = settings.home_paths
    if not home.root.is_dir():
        raise CuratorError(f"{home.root} does not exist, so there is nothing to back up")
    if directory.exists():
        raise CuratorError(f"{directory} exists already; name a new directory")
    directory.parent.mkdir(parents=True, exist_ok=True)
    with hold_sweep_lock(home, log), _create_temporary_directory(home, directory) as work_directory:
        staging = Home(work_directory / "backup").create().root
        with open_store(settings) as store, _open_sqlite_store(staging, settings) as copy:
            for file in _list_state_files(home.root):
                shutil.copyfile(file, staging / file.name)
            with store.begin_read() as source, copy.begin_write() as target:
                _copy_rows(source, target)
        if settings.file:
            shutil.copy(settings.file, staging / FILE_NAME)
        for lock in staging.glob("*.lock"):
            lock.unlink()
        checksums = {file.name: _compute_checksum(file) for file in sorted(staging.iterdir())}
        (staging / MANIFEST).write_text(json.dumps(checksums))
        _fsync_paths(*staging.iterdir(), staging)
        _fsync_paths(staging.rename(directory).parent)


def restore_backup(settings: Settings, directory: Path, log: LogCallback) -> None:
    """Restore the backup in `directory` into an unused home and review store. It can be rerun after an interruption."""
    checksums = _verify_checksums(directory)
    restores_settings = not settings.file and (directory / FILE_NAME).exists()
    if restores_settings:
        settings = load_settings(settings.home, directory / FILE_NAME)
    home = settings.home_paths.create()
    with (
        hold_sweep_lock(home, log),
        open_store(settings) as store,
        _create_temporary_directory(home, home.temporary_directory) as work_directory,
    ):
        with store.begin_read() as connection:
            is_used = any(connection.execute(select(table).limit(1)).first() for table in (proposals, decisions))
        warehouse = home.warehouse
        if is_used or (warehouse.exists() and _compute_checksum(warehouse) != checksums.get(warehouse.name)):
            location = store.location if is_used else home.root
            raise CuratorError(f"{location} is in use; restore into a new home and an empty review store")
        # Opening a store may migrate it, so open a copy of the backup's.
        shutil.copyfile(Home(directory).review_store, Home(work_directory).review_store)
        with _open_sqlite_store(work_directory, settings) as copy:
            for file in _list_state_files(directory):
                _fsync_paths(shutil.copyfile(file, work_directory / file.name).replace(home.root / file.name))
            with copy.begin_read() as source, store.begin_write() as target:
                _copy_rows(source, target)
                append_entry(target, get_operator(), "restore")
        if home.tables.exists():
            publish_snapshot(home, store)
    if restores_settings:
        shutil.copy(directory / FILE_NAME, home.root)


@contextmanager
def _create_temporary_directory(home: Home, destination: Path) -> Iterator[Path]:
    """Yield a hidden temporary directory beside `destination`. After a crash, the next sweep lock holder removes it."""
    directory = destination.absolute().with_name(f".{destination.name}-{secrets.token_hex(4)}")
    home.backup_link.symlink_to(directory)
    try:
        directory.mkdir(mode=0o700)
        yield directory
    finally:
        home.remove_temporary_files()


def _verify_checksums(directory: Path) -> dict[str, str]:
    """Return the checksums of the backup in `directory` by file name. Raise CuratorError if a file does not match."""
    try:
        checksums = dict(json.loads((directory / MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError) as error:
        raise CuratorError(f"{directory} is not a backup: it has no readable {MANIFEST}") from error
    for name, checksum in checksums.items():
        if not (directory / name).is_file() or _compute_checksum(directory / name) != checksum:
            raise CuratorError(f"{directory / name} is missing or damaged; nothing was restored")
    return checksums


def _open_sqlite_store(directory: Path, settings: Settings) -> AbstractContextManager[Store]:
    return open_store(settings.model_copy(update={"home": str(directory), "review_url": None}))


def _copy_rows(source: Connection, target: Connection) -> None:
    # Browser sessions are omitted, so that a restore does not reactivate revoked ones.
    for table in (table for table in metadata.sorted_tables if table is not sessions):
        if table is not decisions:  # which refuses deletes, and is known to be empty
            target.execute(table.delete())
        for rows in source.execute(select(table)).mappings().partitions(ROWS_PER_BATCH):
            target.execute(table.insert(), [dict(row) for row in rows])
        _advance_sequence(target, table)


def _advance_sequence(target: Connection, table: Table) -> None:
    """Move the id sequence of a PostgreSQL `table` past the copied ids."""
    if target.dialect.name == "postgresql" and (column := table.autoincrement_column) is not None:
        sequence = func.pg_get_serial_sequence(table.name, column.name)
        target.execute(select(func.setval(sequence, func.max(column))))


def _list_state_files(directory: Path) -> list[Path]:
    return [directory / name for name in STATE_FILES if (directory / name).exists()]


def _compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _fsync_paths(*paths: Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
