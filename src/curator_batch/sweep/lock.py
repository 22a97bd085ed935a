"""The lock that serializes sweeps, backfills, backups and `forget`. It is released when its process exits."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock, Timeout

from curator_batch.errors import LogCallback
from curator_batch.home import Home


@contextmanager
def hold_sweep_lock(home: Home, log: LogCallback) -> Iterator[None]:
    lock = _create_lock(home)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log("Another sweep or backfill is running; waiting for it to finish.")
        lock.acquire()
    try:
        home.remove_temporary_files()
        yield
    finally:
        lock.release()


def is_sweep_running(home: Home) -> bool:
    return is_lock_held(_create_lock(home))


def is_lock_held(lock: FileLock) -> bool:
    try:
        with lock.acquire(blocking=False):
            return False
    except Timeout:
        return True


def _create_lock(home: Home) -> FileLock:
    return FileLock(home.create().root / "sweep.lock")
