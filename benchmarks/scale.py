"""A first sweep against one of a tenth of the runs, and incremental sweeps against the first."""

import os
from collections.abc import Iterator
from pathlib import Path

from benchmarks.native_runs import generate_runs, write_files
from benchmarks.timing import Ratio, time_curator

RUN_COUNT = int(os.environ.get("BENCHMARK_RUNS", 1_000_000))
NIGHTS = (("A night that adds 1% in one project", True, "0.07"), ("A night that adds 1% in all", False, "0.2"))


def measure(scratch: Path) -> Iterator[Ratio]:
    small = time_curator(
        scratch / "small-home", "sweep", write_files(scratch / "small", generate_runs(0, RUN_COUNT // 10), 10_000)
    )
    logs, home = write_files(scratch / "large", generate_runs(0, RUN_COUNT), 10_000), scratch / "large-home"
    large = time_curator(home, "sweep", logs)
    yield Ratio(
        f"First sweep of {RUN_COUNT:,} runs",
        large.seconds,
        f"{RUN_COUNT // 10:,} runs",
        small.seconds,
        "11",
        str(large),
    )
    report = time_curator(home, "report", "--format", "html")
    yield Ratio("`report` on that store", report.seconds, "the first sweep", large.seconds, "0.1", str(report))
    for index, (name, is_one_project, target) in enumerate(NIGHTS):
        new_runs = generate_runs(RUN_COUNT + index * RUN_COUNT // 100, RUN_COUNT // 100, is_one_project=is_one_project)
        night = time_curator(home, "sweep", write_files(logs, new_runs, 10_000, f"night-{index}"))
        yield Ratio(name, night.seconds, "the first sweep", large.seconds, target, str(night))
    for name, arguments in {
        "A sweep with nothing new": ("sweep", logs),
        "`review list`": ("review", "list"),
        "`query`": ("query", "select tool, count(*) from failures group by all order by 2 desc limit 5"),
        "`status`": ("status",),
        "`budget`": ("budget",),
        "`effects`": ("effects",),
        "`publish`": ("publish",),
    }.items():
        base = time_curator(
            scratch / "small-home", *(scratch / "small" if argument == logs else argument for argument in arguments)
        )
        yield Ratio(f"{name} on that store", time_curator(home, *arguments).seconds, "the small store", base.seconds)
