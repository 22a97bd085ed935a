"""A local process pool whose workers exit when the parent process exits."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import suppress
from functools import partial
from itertools import islice
from multiprocessing import forkserver, resource_tracker
from multiprocessing.connection import Connection

from curator_batch.errors import TransientError
from curator_batch.ingest.tasks import MapTasks

MIN_PARALLEL_BYTES = 12 << 20


def create_local_mapper(worker_count: int | None, size: int) -> MapTasks:
    """Return a map over `worker_count` processes, or `map` if `size` bytes are too few to justify starting them."""
    workers = worker_count or os.process_cpu_count() or 1
    if workers == 1 or size < MIN_PARALLEL_BYTES:
        return map
    _start_fork_server()
    return partial(_map_in_processes, workers)


def _start_fork_server() -> None:
    """Start a fork server that preloads the worker modules. Forking this multithreaded process could deadlock."""
    forkserver.set_forkserver_preload(["curator_batch.ingest.worker", "pandas"])  # pyarrow imports pandas on first use
    resource_tracker.ensure_running()
    # The server and its workers inherit the mask, so Ctrl-C reaches only this process, which then ends them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        forkserver.ensure_running()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _map_in_processes[Item, Result](
    workers: int, function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterator[Result]:
    context = multiprocessing.get_context("forkserver")
    parent_pipe, write_end = context.Pipe(duplex=False)
    pending = iter(items)
    with ProcessPoolExecutor(workers, context, _initialize_worker, (parent_pipe,)) as pool, parent_pipe, write_end:
        try:
            # A bounded queue keeps the workers busy without unbounded memory.
            running = {pool.submit(function, item) for item in islice(pending, 8 * workers)}
            while running:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                running |= {pool.submit(function, item) for item in islice(pending, len(done))}
                yield from (future.result() for future in done)
        except BrokenExecutor as error:
            raise TransientError("a worker was killed, possibly because memory ran out; nothing was stored") from error
        pool.shutdown()


def _initialize_worker(parent_pipe: Connection) -> None:
    gc.freeze()
    gc.set_threshold(100_000)  # parsed logs have no reference cycles
    threading.Thread(target=_exit_when_closed, args=(parent_pipe,), daemon=True).start()


def _exit_when_closed(parent_pipe: Connection) -> None:
    """Exit this process when `parent_pipe` closes, which happens when the parent exits, even on SIGKILL."""
    with suppress(EOFError):
        parent_pipe.recv()
    os._exit(1)
