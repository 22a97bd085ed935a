"""Answers a manager's questions from the analyst snapshot with pandas.

Usage: python examples/management_summary.py ~/.curator/analytics/latest/curator.duckdb
"""

import sys

import duckdb
import pandas as pd

TABLES = ("runs", "failures", "error_types", "proposals")
MS_PER_HOUR = 3_600_000


def summarize_runs(runs: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    groups = runs.assign(is_known=runs.outcome != "unknown", is_failed=runs.outcome == "failure").groupby(
        by, dropna=False
    )
    sums = groups[["cost_usd", "est_waste_usd", "active_ms", "is_known", "is_failed"]].sum(min_count=1)
    return pd.DataFrame(
        {
            "runs": groups.size(),
            "spend_usd": sums.cost_usd,
            "hours": sums.active_ms / MS_PER_HOUR,
            "waste_share": sums.est_waste_usd / sums.cost_usd,
            "known_outcomes": sums.is_known,
            "failure_rate_of_known": sums.is_failed / sums.is_known,
        }
    )


def answer_questions(snapshot_path: str) -> dict[str, pd.DataFrame]:
    with duckdb.connect(snapshot_path, read_only=True) as snapshot:
        runs, failures, error_types, proposals = (snapshot.table(name).df() for name in TABLES)
    runs = runs[runs.is_in_window]
    dated_runs = runs[runs.is_dated].assign(week=lambda frame: frame.started_at.dt.to_period("W"))
    failures = failures[failures.run_key.isin(runs.run_key) & ~failures.is_routine]
    causes = (
        failures.assign(has_card=failures.proposal_ids.map(len) > 0)
        .merge(error_types[["error_type_id", "name"]])
        .groupby(["tool", "name"], dropna=False)
        .agg(failures=("run_key", "size"), waste_usd=("est_cost_usd", "sum"), has_card=("has_card", "any"))
    )
    pending = proposals[proposals.status == "pending"].set_index("title")
    return {
        "What does each team and repository spend?": summarize_runs(runs, ["department", "project"]),
        "Which model wastes least?": summarize_runs(runs, "model").sort_values("waste_share"),
        "Is waste falling?": summarize_runs(dated_runs, "week"),
        "What are the costliest causes?": causes.nlargest(5, "waste_usd"),
        "Which pending cards could save most?": pending[["est_weekly_waste_usd", "est_weekly_cost_usd"]].nlargest(
            5, "est_weekly_waste_usd"
        ),
    }


if __name__ == "__main__":
    for question, answer in answer_questions(sys.argv[1]).items():
        print(question, answer.round(3).to_string(), "", sep="\n")
