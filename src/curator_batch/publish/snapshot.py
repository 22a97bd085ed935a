"""Writes the analyst tables, and publishes them as a DuckDB file."""

import os
import shutil
import tempfile
from pathlib import Path

from filelock import FileLock

from curator_batch.errors import CuratorError
from curator_batch.home import Home
from curator_batch.publish.live import write_live_tables
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.review.sweeps import NOT_SWEPT
from curator_batch.warehouse.database import Warehouse, connect_database, list_sql_names, prepare_temporary_path


def write_tables(db: Warehouse, home: Home) -> None:
    """Rebuild `home.tables`, the private copy of the analyst tables, from `db`. Requires the sweep lock."""
    temporary_path = prepare_temporary_path(home.tables)
    db.run("publish/attach_new", path=str(temporary_path))
    with db.transaction():
        for name in list_sql_names("analyst"):
            db.run(name)
    db.run("publish/detach")
    temporary_path.replace(home.tables)


def publish_snapshot(home: Home, store: Store, *, keep_previous: bool = True) -> Path:
    """Write a snapshot to a new directory and return its path. A reused one could replay a stale write-ahead log."""
    if not home.tables.exists():
        raise CuratorError(NOT_SWEPT)
    home.analytics.mkdir(exist_ok=True)
    link = home.snapshot.parent
    with FileLock(home.root / "publish.lock"):
        if link.is_dir() and not link.is_symlink():  # the home was copied with symbolic links dereferenced
            link.rename(tempfile.mkdtemp(prefix=f"{get_utc_now():%Y%m%d-%H%M%S}-", dir=home.analytics))
        previous = link.resolve().name
        _prune_snapshots(home.analytics, keep={link.name, previous})
        directory = Path(tempfile.mkdtemp(prefix=f"{get_utc_now():%Y%m%d-%H%M%S}-", dir=home.analytics))
        try:
            directory.chmod(home.analytics.stat().st_mode)
            _finalize_snapshot(shutil.copyfile(home.tables, directory / home.snapshot.name), store)
        except BaseException:
            shutil.rmtree(directory)
            raise
        new_link = link.with_suffix(".new")
        new_link.symlink_to(directory.name)
        new_link.replace(link)
        # A client that has just followed the link must still find the file.
        _prune_snapshots(home.analytics, keep={link.name, directory.name, *([previous] * keep_previous)})
    return home.snapshot


def _finalize_snapshot(path: Path, store: Store) -> None:
    with connect_database(path) as db:
        write_live_tables(db, store)
        db.run("publish/checkpoint")
    with path.open("rb") as file:
        os.fsync(file.fileno())


def _prune_snapshots(analytics: Path, keep: set[str]) -> None:
    """Delete the snapshot directories that are not in `keep`. Other entries may belong to an analyst."""
    for entry in (*analytics.glob("[0-9]" * 8 + "-" + "[0-9]" * 6 + "-*"), *analytics.glob("latest.new")):
        if entry.is_symlink():
            entry.unlink()
        elif entry.is_dir() and entry.name not in keep:
            shutil.rmtree(entry)
