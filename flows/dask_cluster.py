"""Runs the readers on an existing Dask cluster, in place of local processes."""

import pickle
import socket
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from typing import Any

from curator_batch.code_version import get_code_version
from curator_batch.errors import CuratorError, TransientError

WORKER_TIMEOUT_SECONDS = 60  # for a cluster without workers to get one
TASKS_PER_THREAD = 2  # keeps every worker busy, and bounds the results that wait to be loaded


def map_on_cluster(address: str, function: Callable[[Any], Any], items: Iterable[Any]) -> Iterator[Any]:
    """Yield `function(item)` exactly once per item, in any order. Dask resubmits the tasks of a lost worker."""
    try:
        from distributed import KilledWorker
        from prefect_dask.task_runners import DaskTaskRunner
    except ImportError as error:
        raise CuratorError(f"dask_address: {error}; install the extra `dask`") from error
    with DaskTaskRunner(address=address, client_kwargs={"set_as_default": True}) as runner:
        try:
            client = runner.client
        except ValueError as error:
            raise CuratorError(f"dask_address: {error}") from error
        except OSError as error:
            raise TransientError(f"dask_address: {address} is not available: {error}") from error
        try:
            calls = (pickle.dumps(partial(function, item)) for item in items)
            yield from _iterate_results(client, _create_checked_runner(), calls)
        except ImportError as error:
            advice = "install the same curator-batch on every worker, and restart them"
            raise CuratorError(f"dask_address: a worker failed ({error}); {advice}") from error
        except (KilledWorker, CancelledError, TimeoutError) as error:
            raise TransientError(f"dask_address: {address} lost its workers or its scheduler: {error}") from error


def _iterate_results(client: Any, function: Callable[[Any], Any], items: Iterator[Any]) -> Iterator[Any]:
    from distributed import wait

    running: set[Any] = set()
    while True:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
        free_slots = max(1, TASKS_PER_THREAD * sum(client.nthreads().values())) - len(running)
        # Plain functions, not Prefect tasks, so that workers need no connection to the Prefect server.
        running |= {client.submit(function, item, pure=False) for item in islice(items, max(free_slots, 0))}
        if not running:
            return
        try:
            done, running = wait(running, timeout=WORKER_TIMEOUT_SECONDS, return_when="FIRST_COMPLETED")  # type: ignore[no-untyped-call]
        except TimeoutError:
            continue
        yield from (future.result() for future in done)


def _create_checked_runner() -> Callable[[bytes], Any]:
    """Return a function that runs a pickled call only if the worker has this code version, including redaction.

    A worker hangs on a task that it cannot unpickle, so the function is pickled by value and unpickles the call.
    """
    expected = get_code_version()

    def run_call(call: bytes) -> Any:
        from curator_batch import code_version

        if code_version.get_code_version() != expected:
            raise ImportError(f"{socket.gethostname()} runs other code")
        return pickle.loads(call)()

    return run_call
