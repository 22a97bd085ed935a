"""`curator service`: supervises a Prefect server and a worker, and synchronises the deployments."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from filelock import Timeout

from curator_batch.errors import CuratorError, LogCallback, TransientError
from curator_batch.review.storage.store import Store, open_store
from curator_batch.service import server
from curator_batch.service.switch import read_learning_state
from curator_batch.settings import Settings

POLL_INTERVAL_SECONDS = 2
STOP_TIMEOUT_SECONDS = 20

Processes = dict[str, subprocess.Popen[bytes]]


def run_service(settings: Settings, log: LogCallback) -> None:
    """Run a Prefect worker, and a local server unless one is configured, until SIGINT or SIGTERM."""
    with ExitStack() as stack:
        try:
            stack.enter_context(server.create_service_lock(settings).acquire(timeout=1))
        except Timeout:
            raise CuratorError(f"`curator service` is already running on {settings.home}") from None
        # A shell's background job ignores SIGINT, and would pass that on to the worker, which needs it to stop.
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(signal_number, signal.default_int_handler)
        stack.enter_context(suppress(KeyboardInterrupt))
        store = stack.enter_context(open_store(settings))
        processes: Processes = {}
        if not server.get_configured_api_url():
            stack.enter_context(server.use_local_server(settings, is_running=True))
            processes["server"] = stack.enter_context(_run_server(settings))
            login_file = server.create_prefect_directory(settings) / "login"
            log(f"Prefect is at {server.get_local_server_url(settings)}; its login is in {login_file}")
        from curator_batch.service import deployments

        deployments.check_deployment_owner(settings)
        deployments.create_work_pool(settings)
        if "server" in processes:  # a restarted server may drop the heartbeat timeouts that expired while it was down
            deployments.mark_abandoned_runs_crashed(settings)
        # A concurrency limit of 1 runs a digest after the sweep, and queues missed runs.
        pool = ("--pool", settings.schedule.name, "--type", "process", "--install-policy", "never", "--limit", "1")
        processes["worker"] = stack.enter_context(_run_prefect("worker", "start", *pool))
        _poll_schedule_state(settings, store, processes, log)


def _poll_schedule_state(settings: Settings, store: Store, processes: Processes, log: LogCallback) -> None:
    from curator_batch.service import deployments

    synced_at: object = object()
    while True:
        for name, process in processes.items():
            if process.poll() is not None:
                raise CuratorError(f"Prefect's {name} stopped with exit code {process.returncode}; see its log above")
        try:
            learning = read_learning_state(store)
            if learning.changed_at != synced_at:
                deployments.sync_deployments(learning, settings)
                synced_at = learning.changed_at
                log(str(learning))
        except TransientError as error:
            log(f"warning: {error}")
            time.sleep(10 * POLL_INTERVAL_SECONDS)
        time.sleep(POLL_INTERVAL_SECONDS)


@contextmanager
def _run_server(settings: Settings) -> Iterator[subprocess.Popen[bytes]]:
    address = (server.LOOPBACK, settings.schedule.port)
    if _is_listening(address):
        raise CuratorError(f"schedule.port: {address[1]} is in use; choose another")
    with _run_prefect("server", "start", "--host", address[0], "--port", str(address[1]), "--analytics-off") as process:
        deadline = time.monotonic() + server.STARTUP_TIMEOUT_SECONDS
        while not _is_listening(address):
            if process.poll() is not None or time.monotonic() > deadline:
                raise CuratorError("Prefect's server did not start; see its log above")
            time.sleep(0.2)
        yield process


def _is_listening(address: tuple[str, int]) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(address) == 0


@contextmanager
def _run_prefect(*arguments: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run `prefect *arguments` in its own process group, so that flows stop with the worker, before the server."""
    command = [sys.executable, "-P", "-m", "prefect", *arguments]
    process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr, start_new_session=True)
    try:
        yield process
    finally:
        try:
            with suppress(ProcessLookupError, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(STOP_TIMEOUT_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
