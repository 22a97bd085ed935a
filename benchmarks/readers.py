"""Each reader, from bytes to runs, against merely parsing the same bytes with orjson, `csv` or pyarrow."""

import csv
import gc
import random
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import orjson
import pyarrow.parquet

from benchmarks.timing import Ratio
from curator_batch.readers.io.files import FileSegment
from curator_batch.readers.reading import RunReader
from curator_batch.settings.sources import Source
from tests.logs import call, run, user
from tests.readers import writers

RUN_COUNT, CALLS_PER_RUN, MEAN_OUTPUT_WORDS = 500, 20, 200
ROUND_COUNT = 5
Workload = Callable[[Path], Iterable[object]]


def measure(scratch: Path) -> Iterator[Ratio]:
    runs, source = list(_generate_runs()), Source(name="benchmark", path=str(scratch))
    for writer in (*writers.WRITERS, writers.write_claude_telemetry):
        paths = writers.save_files(scratch / writer.__name__, writer(runs))
        size = sum(path.stat().st_size for path in paths) / 1e6
        parser, parse = PARSERS[paths[0].suffix]
        seconds, base = _measure_min_seconds(paths, partial(_read_runs, source), parse)
        note = f"{size:.0f} MB at {size / seconds:.0f} MB/s"
        target = "at most 4" if parser == "orjson" else ""
        yield Ratio(f"reading {writer.__name__.removeprefix('write_')}", seconds, parser, base, target, note)


def _generate_runs() -> Iterator[dict[str, object]]:
    generator = random.Random(1)
    words = [f"{generator.getrandbits(20):x}" + generator.choice('      \n"') for _ in range(5000)]

    def build_text(mean: int) -> str:
        return "".join(generator.choices(words, k=1 + int(generator.expovariate(1 / mean))))

    for number in range(RUN_COUNT):
        calls = (
            call(f"tool_{index % 7}", {"query": build_text(10), "limit": index}, build_text(MEAN_OUTPUT_WORDS))
            for index in range(CALLS_PER_RUN)
        )
        yield run(f"run-{number}", user(build_text(20)), *calls)


def _read_runs(source: Source, path: Path) -> Iterable[object]:
    return RunReader([FileSegment(str(path))], source)


def _parse_json(path: Path) -> Iterable[object]:
    with path.open("rb", 1 << 16) as file:
        yield from map(orjson.loads, file if path.suffix == ".jsonl" else [file.read()])


def _parse_delimited(delimiter: str, path: Path) -> Iterable[object]:
    with path.open(encoding="utf-8", newline="") as file:
        yield from csv.reader(file, delimiter=delimiter)


def _parse_parquet(path: Path) -> Iterable[object]:
    """Convert to Python values, as the other parsers do."""
    return (batch.to_pylist() for batch in pyarrow.parquet.ParquetFile(path).iter_batches(256, use_threads=False))


PARSERS: dict[str, tuple[str, Workload]] = {
    ".json": ("orjson", _parse_json),
    ".jsonl": ("orjson", _parse_json),
    ".csv": ("csv", partial(_parse_delimited, ",")),
    ".tsv": ("csv", partial(_parse_delimited, "\t")),
    ".parquet": ("pyarrow", _parse_parquet),
}


def _measure_min_seconds(paths: list[Path], *workloads: Workload) -> list[float]:
    """Return each workload's minimum CPU time over interleaved rounds, with the workers' GC threshold."""
    thresholds = gc.get_threshold()
    gc.set_threshold(100_000)
    rounds = [[_measure_cpu_seconds(workload, paths) for workload in workloads] for _ in range(ROUND_COUNT)]
    gc.set_threshold(*thresholds)
    return [min(times) for times in zip(*rounds, strict=True)]


def _measure_cpu_seconds(workload: Workload, paths: list[Path]) -> float:
    started = time.process_time()
    for path in paths:
        deque(workload(path), maxlen=0)
    return time.process_time() - started
