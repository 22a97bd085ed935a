"""A first sweep of distinct Claude Code sessions, against only the log scan of `headroom learn`.

Requires `pip install --no-deps headroom-ai`, and BENCHMARK_SESSIONS set to a directory of real sessions to expand.
"""

import os
import sys
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

from benchmarks.sessions import write_corpus
from benchmarks.timing import Ratio, time_command, time_curator

CALL_COUNT = 86_000
REPEAT_COUNT = 3


def measure(scratch: Path) -> Iterator[Ratio]:
    seed_directory = os.environ.get("BENCHMARK_SESSIONS")
    if not seed_directory or not find_spec("headroom"):
        print(f"Skipped. {__doc__}", file=sys.stderr)
        return
    write_corpus(Path(seed_directory), logs := scratch / "logs", CALL_COUNT)
    scan_command = [sys.executable, "-P", Path(__file__).with_name("peer_scan.py"), logs]
    timings = [
        (time_command(scan_command), time_curator(scratch / f"home-{index}", "sweep", logs))
        for index in range(REPEAT_COUNT)
    ]
    scan, sweep = map(min, zip(*timings, strict=True))
    size = sum(path.stat().st_size for path in logs.rglob("*.jsonl"))
    name = f"First sweep of {size / 1e9:.1f} GB of Claude Code logs"
    yield Ratio(name, sweep.seconds, "headroom's scan", scan.seconds, "0.5", str(sweep))
