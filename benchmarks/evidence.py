"""The evidence on a card against the card itself, with a small log and with a log of 1 GB."""

import json
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from fastapi.testclient import TestClient

from benchmarks.timing import Ratio, time_curator
from curator_batch.review.auth import tokens
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from curator_batch.settings import load_settings
from curator_batch.web.app import create_app

LOG_SIZES_MB = (1, 1000)
RUN_BYTES = 50_000
ROUNDS = 21


def measure(scratch: Path) -> Iterator[Ratio]:
    """Yield the ratios of median response times, measured in process."""
    for size_mb in LOG_SIZES_MB:
        home, log = scratch / f"home-{size_mb}", scratch / f"runs-{size_mb}.jsonl"
        _write_log(log, size_mb * 10**6 // RUN_BYTES)
        time_curator(home, "sweep", log)
        settings = load_settings(home)
        with open_store(settings) as store, TestClient(create_app(settings, store)) as client:
            _, secret = tokens.create_token(store, get_operator(), "admin", "admin", Scope())
            client.headers["Authorization"] = f"Bearer {secret}"
            card = f"/proposals/{client.get('/api/proposals').json()['proposals'][0]['proposal_id']}"
            evidence = f"{card}/evidence?is_fragment=true"
            if "<ins>" not in client.get(evidence).text:
                raise SystemExit(f"{evidence} shows no excerpt of {log}")
            seconds = [_time_request(client, url) for url in (evidence, card)]
        yield Ratio(f"a card's evidence, from a log of {size_mb:,} MB", seconds[0], "the card", seconds[1], "about 1×")


def _write_log(path: Path, run_count: int) -> None:
    """One run in five makes the mistake, so that the evidence is spread over the whole file."""
    call = {"type": "tool", "name": "book_slot", "input": {"day": "2026-03-02"}, "output": "booked " * (RUN_BYTES // 7)}
    mistake = call | {"input": {"day": "03/02/2026"}, "output": "Error: day has an invalid format", "is_error": True}
    with path.open("w") as log:
        for index in range(run_count):
            events = [call] if index % 5 else [mistake, call]
            print(json.dumps({"run_id": str(index), "started_at": "2026-03-02T09:00:00Z", "events": events}), file=log)


def _time_request(client: TestClient, url: str) -> float:
    durations = []
    for _ in range(ROUNDS):
        started_at = time.perf_counter()
        client.get(url).raise_for_status()
        durations.append(time.perf_counter() - started_at)
    return statistics.median(durations)
