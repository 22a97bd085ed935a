"""Builds `current_runs` and `window_runs`: one row per run, with its cost and its occurrence."""

from datetime import date

import pandas as pd

from curator_batch.cluster.costs import build_run_costs, build_wasted_calls
from curator_batch.cluster.projects import build_run_projects
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse


def build_runs(db: Warehouse, settings: Settings, first_day: date | None, last_day: date | None) -> None:
    db.run("runs/copied_calls")
    db.register("families", _assign_family_keys(db.fetch_dataframe("runs/relatives")))
    build_run_costs(db, settings.reference_model)
    build_run_projects(db)
    db.run("runs/windows", days=settings.window_days, first_day=first_day, last_day=last_day)
    db.run("runs/spans")
    db.run("runs/current_runs")
    db.run("runs/window_runs")
    build_wasted_calls(db)


def _assign_family_keys(links: pd.DataFrame) -> pd.DataFrame:
    """Return a `family_key` for each run in `links`, shared by runs connected by parent id or copied history."""
    codes, keys = pd.factorize(pd.concat([links.run_key, links.relative_key]))
    runs = pd.DataFrame({"run_key": keys, "family_key": keys})
    if links.empty:
        return runs
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array(([True] * len(links), (codes[: len(links)], codes[len(links) :])), shape=(len(keys), len(keys)))
    _, families = connected_components(graph, directed=False)
    return runs.assign(family_key=runs.groupby(families).run_key.transform("min"))
