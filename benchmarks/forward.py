"""Mines the first half of each corpus by date, and tests those cards against its second half.

Usage: python -m benchmarks.forward LOGS [LOGS ...], with one directory of dated logs for each corpus.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from benchmarks.timing import CURATOR

# Failures of the second half whose error type recurs in it. Failing tests and outages are not lessons.
RECURRING_FAILURES = """
select
    tool, signature, subject, coalesce(est_cost_usd, 0) as cost_usd,
    error_type_id in (select error_type_id from fixes) as has_remedy
from failures join (select run_key, occurrence_key from runs) using (run_key)
where started_at::date > '{last_day}' and not is_routine and not is_transient
qualify count(distinct occurrence_key) over (partition by error_type_id) >= 3
"""
DAYS = "select min(started_at)::date as first_day, quantile_disc(started_at, 0.5)::date as last_day from runs"
REFUTED_TITLES = "select title from patterns where regexp_matches(held_back_reason, '^(contradicted|inconsistent)')"


def run_curator(home: Path, *arguments: object) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("CURATOR_", "PREFECT_"))}
    command = [CURATOR, "--home", *map(str, (home, *arguments))]
    environment["CURATOR_WINDOW_DAYS"] = "3650"
    return subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE, text=True).stdout


def run_query(home: Path, sql: str) -> list[dict[str, Any]]:
    return json.loads(run_curator(home, "query", sql, "--format", "json"))


def is_addressed(failure: dict[str, Any], watch: dict[str, Any]) -> bool:
    return (
        failure["signature"] in watch["signatures"]
        and (not watch["tools"] or failure["tool"] in watch["tools"])
        and (not watch["subjects"] or failure["subject"] in watch["subjects"])
    )


def evaluate_corpus(logs: Path, scratch: Path) -> Counter[str]:
    run_curator(scratch / "whole", "sweep", logs)
    [days] = run_query(scratch / "whole", DAYS)
    home = scratch / "first-half"
    run_curator(home, "backfill", logs, "--from", days["first_day"], "--to", days["last_day"])
    cards = json.loads(run_curator(home, "review", "list", "--limit", 1000, "--format", "json"))
    if cards:
        run_curator(home, "review", "bulk", "approve", "--yes")
    run_curator(home, "sweep", logs)
    refuted = {
        row["title"]
        for row in run_query(home, f"{REFUTED_TITLES} union select title from proposals where flag is not null")
    }
    totals = Counter(cards=len(cards), contradicted=sum(card["title"] in refuted for card in cards))
    for failure in run_query(scratch / "whole", RECURRING_FAILURES.format(**days)):
        amounts = {"failures": 1, "remediable": int(failure["has_remedy"]), "cost": failure["cost_usd"]}
        totals.update(amounts)
        if any(is_addressed(failure, card["watch"]) for card in cards):
            totals.update({f"addressed_{name}": amount for name, amount in amounts.items()})
    return totals


def format_row(name: str, totals: Counter[str]) -> str:
    shares = (
        f"{totals[f'addressed_{key}']:{spec}} of {totals[key]:{spec}}"
        + (f" ({totals[f'addressed_{key}'] / totals[key]:.0%})" if totals[key] else "")
        for key, spec in (("failures", "d"), ("remediable", "d"), ("cost", ".2f"))
    )
    return " | ".join(["", name, str(totals["cards"]), *shares, str(totals["contradicted"]), ""]).strip()


def main(corpora: list[str]) -> None:
    print(
        "| Corpus | Cards | Recurring failures addressed | Of those with a remedy | Wasted USD | Contradicted cards |"
    )
    print("|---" * 6 + "|")
    overall: Counter[str] = Counter()
    for logs in corpora:
        with tempfile.TemporaryDirectory(prefix="curator-forward-") as scratch:
            totals = evaluate_corpus(Path(logs).resolve(), Path(scratch))
        print(format_row(logs, totals), flush=True)
        overall.update(totals)
    print(format_row("All", overall))


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
