"""Sweeps several scenarios at once, each in a department of its own, and returns the detectors' claims."""

from itertools import count

from curator_batch.cluster.error_types import cluster_error_types
from curator_batch.cluster.workflows import cluster_workflows
from curator_batch.detectors.candidate import History
from curator_batch.scope import Scope
from curator_batch.warehouse.database import connect_database
from tests.logs import run

_run_numbers = count()


def repeat_run(*events, times=3, **fields):
    return [run(f"r{next(_run_numbers)}", *events, **fields) for _ in range(times)]


def detect_scenario_claims(curator, detector, scenarios):
    curator.sweep([log | {"department": name} for name, runs in scenarios.items() for log in runs])
    assert curator.query("select * from rejects") == []
    with connect_database(curator.home / "warehouse.duckdb") as db:
        cluster_error_types(db)
        cluster_workflows(db)
        rows = db.connection.sql("select distinct scope_key, company, department from window_runs").fetchall()
        claims = list(detector(History(db, curator.settings, {key: Scope(*names) for key, *names in rows})))
    return {name: [claim for claim in claims if claim.scope.department == name] for name in scenarios}
