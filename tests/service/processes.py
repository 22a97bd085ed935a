"""Runs Python subprocesses with an audit hook that rejects non-loopback connections."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

TIMEOUT_SECONDS = 300  # only a failing test waits this long
# Unset by default for users. The product itself must disable telemetry.
EXCLUDED_VARIABLE_PREFIXES = ("CURATOR_", "PREFECT_", "DO_NOT_TRACK", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


class ProcessRunner:
    def __init__(self, directory):
        self.directory, self.address_log = directory, directory / "addresses.log"
        self.address_log.touch()
        self.environment = {
            name: text for name, text in os.environ.items() if not name.upper().startswith(EXCLUDED_VARIABLE_PREFIXES)
        }
        self.environment |= {
            "HOME": str(directory),
            "PYTHONPATH": os.pathsep.join(
                filter(None, [str(Path(__file__).parent / "network_audit"), os.getenv("PYTHONPATH")])
            ),
            "TEST_ADDRESS_LOG": str(self.address_log),
        }

    def run_python(self, *arguments, ok=True, **variables):
        """Run Python with `arguments` and wait for it to exit."""
        command, environment = [sys.executable, *map(str, arguments)], self.environment | variables
        result = subprocess.run(
            command, env=environment, cwd=self.directory, capture_output=True, text=True, timeout=TIMEOUT_SECONDS
        )
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        return result

    @contextmanager
    def start_python(self, *arguments, **variables):
        command, environment = [sys.executable, *map(str, arguments)], self.environment | variables
        with subprocess.Popen(command, env=environment, cwd=self.directory) as process:
            try:
                yield process
            finally:
                process.terminate()

    def list_addresses(self, kind):
        return [line for line in self.address_log.read_text().splitlines() if line.startswith(kind)]


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(check, process=None):
    """Return the first truthy result of `check`. Fail immediately if `process` exits."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not (found := check()):
        assert time.monotonic() < deadline and (process is None or process.poll() is None), (
            "timed out, or the process exited"
        )
        time.sleep(0.5)
    return found
