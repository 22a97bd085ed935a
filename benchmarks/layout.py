"""The same gigabyte of native runs as one file, as 100 and as 100,000."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from benchmarks.native_runs import generate_runs, write_files
from benchmarks.timing import Ratio, Timing, time_curator

RUN_COUNT = 100_000
PADDING = 9100


def measure(scratch: Path) -> Iterator[Ratio]:
    base = _time_sweep(scratch, 100)
    for files, name, target in (
        (1, "1 GB of native runs as one file", "1.5"),
        (RUN_COUNT, f"as {RUN_COUNT:,} files", "2"),
    ):
        timing = _time_sweep(scratch, files)
        yield Ratio(name, timing.seconds, "100 files", base.seconds, target, str(timing))


def _time_sweep(scratch: Path, files: int) -> Timing:
    logs = write_files(scratch / "logs", generate_runs(0, RUN_COUNT, PADDING), RUN_COUNT // files)
    timing = time_curator(scratch / f"home-{files}", "sweep", logs)
    shutil.rmtree(logs)
    return timing
