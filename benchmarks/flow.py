"""A sweep as a flow on a running Prefect server, against the same sweep in process."""

import subprocess
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import CURATOR, Ratio, time_command
from curator_batch.demo import write_samples
from tests.service.processes import find_free_port, wait_until

REPEAT_COUNT = 5


def measure(scratch: Path) -> Iterator[Ratio]:
    logs, server_home, port, log = scratch / "logs", scratch / "server", find_free_port(), scratch / "service.log"
    write_samples(logs)
    environment = ["env", "-u", "PREFECT_API_URL", f"PREFECT_HOME={scratch}"]
    command = [*environment, f"CURATOR_SCHEDULE__PORT={port}", CURATOR, "--home", str(server_home), "service"]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as service:
        try:
            wait_until(lambda: "started!" in log.read_text(), service)
            login = (server_home / "prefect" / "login").read_text().strip()
            as_flow = [*environment, f"PREFECT_API_URL=http://127.0.0.1:{port}/api", f"PREFECT_API_AUTH_STRING={login}"]
            pairs = [
                [
                    time_command([*start, CURATOR, "--home", scratch / f"{mode}-{attempt}", "sweep", logs])
                    for mode, start in (("flow", as_flow), ("plain", environment))
                ]
                for attempt in range(REPEAT_COUNT)
            ]
        finally:
            service.terminate()
    flow, plain = (min(timings) for timings in zip(*pairs, strict=True))
    extra_cpu = flow.seconds * flow.busy_cores - plain.seconds * plain.busy_cores
    note = f"{flow.seconds - plain.seconds:.1f} s more, and {extra_cpu:.1f} s more CPU in the command"
    yield Ratio(
        "The flow on a running Prefect server", flow.seconds, "the sweep in process", plain.seconds, "+5 s", note
    )
