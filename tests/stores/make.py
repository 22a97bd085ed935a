"""Saves a small home in today's format, with what later versions must show of it: `python -m tests.stores.make`."""

import json
import tarfile
import tempfile
from pathlib import Path

import fsspec

from curator_batch.review.storage.store import FORMAT
from curator_batch.warehouse.database import list_sql_names
from tests.conftest import Curator
from tests.logs import mistaken_run, run

QUERIES = {
    "runs": "select run_id, department, outcome, started_at, call_count, user_key from runs order by all",
    "failures": "select run_id, tool, cause from failures order by all",
    "proposals": "select proposal_id, status, title, body, support from proposals order by all",
    "evidence": "select proposal_id, run_id, source_file, source_line from evidence order by all",
    "decisions": "select action, proposal_id, reason from decisions order by decision_id",
}
USER = "u-1"


def read_contents(curator):
    private = json.loads(curator("review", "list", "--user", USER, "--format", "json").stdout)
    return {name: curator.query(sql) for name, sql in QUERIES.items()} | {"private": [item["body"] for item in private]}


def populate_home(curator):
    note = {"type": "memory", "text": "Prefers short answers", "personal": True}
    runs = [mistaken_run(f"run-{n}", department=name) for name in ("sales", "support") for n in range(3)]
    with fsspec.open("memory://logs/runs.jsonl", "w") as log:
        log.writelines(json.dumps(item) + "\n" for item in [*runs, run("noted", note, user=USER)])
    curator("sweep", "memory://logs")
    first, second = (row["proposal_id"] for row in curator.pending())
    curator("review", "approve", first)
    curator("review", "reject", second, "--reason", "The tool is being replaced")


if __name__ == "__main__":
    target = Path(__file__).with_name(f"warehouse-{len(list_sql_names('migrations'))}-review-{int(FORMAT)}.tar.xz")
    with tempfile.TemporaryDirectory() as scratch, tarfile.open(target, "x:xz") as archive:
        curator = Curator(Path(scratch))
        populate_home(curator)
        (curator.home / "shown.json").write_text(json.dumps(read_contents(curator), indent=1))
        for name in ("warehouse.duckdb", "tables.duckdb", "review.sqlite", "pseudonym.key", "shown.json"):
            archive.add(curator.home / name, name)
