"""Commands against the import time of the libraries that they require."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks.native_runs import generate_runs, write_files
from benchmarks.timing import CURATOR, Ratio, measure_min_seconds, time_curator
from curator_batch.demo import write_samples

REPEAT_COUNT = 7


def measure(scratch: Path) -> Iterator[Ratio]:
    home, logs = scratch / "home", scratch / "logs"
    write_samples(logs)
    write_files(logs, generate_runs(0, 25), 25)
    time_curator(home, "sweep", logs)
    cli_modules, store_modules = "typer, rich", "typer, duckdb, sqlalchemy, pydantic_settings"
    bases = {
        names: measure_min_seconds(REPEAT_COUNT, [sys.executable, "-c", f"import {names}"])
        for names in (cli_modules, store_modules)
    }
    sweep = min(time_curator(scratch / f"home-{index}", "sweep", logs) for index in range(REPEAT_COUNT))
    yield Ratio(
        "First sweep of four small files", sweep.seconds, f"`import {store_modules}`", bases[store_modules], "3"
    )
    for name, arguments, names, target in (
        ("`--help`", ["--help"], cli_modules, "2"),
        ("`query`", ["query", "select count(*) from proposals join evidence using (proposal_id)"], store_modules, "2"),
        ("`review list`", ["review", "list"], store_modules, "2"),
        ("A sweep with nothing new", ["sweep", logs], store_modules, "2"),
        ("`status`", ["status"], store_modules, ""),
        ("`budget`", ["budget"], store_modules, ""),
        ("`effects`", ["effects"], store_modules, ""),
        ("`publish`", ["publish"], store_modules, ""),
        ("`inspect`", ["inspect", logs], store_modules, ""),
        (
            "`export`",
            ["export", scratch / "export", "--company", "example", "--department", "support"],
            store_modules,
            "",
        ),
    ):
        yield Ratio(
            name,
            measure_min_seconds(REPEAT_COUNT, [CURATOR, "--home", home, *arguments]),
            f"`import {names}`",
            bases[names],
            target,
        )
