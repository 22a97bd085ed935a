"""Times whole commands, with the memory and CPU of all of their processes."""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

CURATOR = str(Path(sys.executable).with_name("curator"))


class Ratio(NamedTuple):
    name: str
    seconds: float
    baseline_name: str
    base_seconds: float
    target: str = ""
    note: str = ""


class Timing(NamedTuple):
    seconds: float
    busy_cores: float
    peak_gib: float

    def __str__(self) -> str:
        return f"{self.busy_cores:.1f} cores busy, {self.peak_gib:.1f} GiB peak"


def time_command(command: Sequence[object]) -> Timing:
    excluded_prefixes = ("CURATOR_", "PREFECT_", "PYTHONDONTWRITEBYTECODE")
    environment = {key: value for key, value in os.environ.items() if not key.startswith(excluded_prefixes)}
    environment["CURATOR_WINDOW_DAYS"] = "3650"
    started, peak, cpu = time.perf_counter(), 0, {}
    with psutil.Popen(list(map(str, command)), env=environment, stdout=subprocess.DEVNULL, cwd="/") as process:
        while (code := _poll_exit_code(process)) is None:
            with suppress(psutil.Error):
                processes = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in processes))
                cpu |= {member.pid: sum(member.cpu_times()[:2]) for member in processes}
    seconds = time.perf_counter() - started
    if code:
        raise SystemExit(f"{command} exited with {code}")
    return Timing(seconds, sum(cpu.values()) / seconds, peak / 2**30)


def time_curator(home: Path, *arguments: object) -> Timing:
    return time_command([CURATOR, "--home", home, *arguments])


def measure_min_seconds(repeat_count: int, command: Sequence[object]) -> float:
    return min(time_command(command).seconds for _ in range(repeat_count))


def _poll_exit_code(process: psutil.Popen) -> int | None:
    try:
        return process.wait(0.2)
    except psutil.TimeoutExpired:
        return None
