"""Synthetic sample logs: three departments of an invented company, over four weeks."""

import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from random import Random

from curator_batch.demo import analytics, engineering, support
from curator_batch.demo.events import Json

FIRST_DAY = datetime(2026, 11, 2, 8, tzinfo=UTC)
DAYS = 28
DEPARTMENTS: dict[str, tuple[Callable[[Random, int], Json], int]] = {
    "support": (support.build_run, 120),
    "analytics": (analytics.build_run, 50),
    "engineering": (engineering.build_run, 60),
}


def write_samples(directory: Path) -> None:
    """Write one deterministic native run log per department to `directory`."""
    directory.mkdir(parents=True, exist_ok=True)
    for department, (build_run, count) in DEPARTMENTS.items():
        random = Random(department)
        with (directory / f"{department}.jsonl").open("w", encoding="utf-8") as log:
            for index in range(count):
                day = index * DAYS // count
                started_at = FIRST_DAY + timedelta(days=day, minutes=random.randrange(600))
                run = build_run(random, day)
                metadata = {
                    "run_id": f"synthetic-{department}-{index + 1}",
                    "company": "example",
                    "department": department,
                    "model": "claude-sonnet-4-5",
                    "started_at": started_at.isoformat(),
                    "ended_at": (started_at + timedelta(seconds=9 * len(run["events"]))).isoformat(),
                    "input_tokens": len(run["events"]) * random.randrange(3000, 6000),
                    "output_tokens": len(run["events"]) * random.randrange(60, 140),
                }
                print(json.dumps(metadata | run), file=log)
