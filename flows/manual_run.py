"""Runs a command-line job as a run of the corresponding flow."""

from contextlib import suppress
from typing import Any

from prefect import flow

from curator_batch.flows.backfill import backfill
from curator_batch.flows.nightly_sweep import nightly_sweep
from curator_batch.flows.tasks import SourceError, raise_for_problems, run_sweep_tasks
from curator_batch.service.prefect_api import open_prefect_client
from curator_batch.sweep.job import Job
from curator_batch.sweep.report import Report


def run_job_as_flow(job: Job, **callbacks: Any) -> Report:
    """Run `job` through a closure: as a flow parameter, Prefect would store its sources' credentials."""
    template = backfill if job.is_backfill else nightly_sweep
    reports = []

    @flow(name=template.name, description=template.description, persist_result=False)
    def run_flow() -> None:
        reports.append(run_sweep_tasks(job, **callbacks))
        raise_for_problems(reports[-1])

    with open_prefect_client(), suppress(SourceError):  # the CLI prints the summary before the errors
        run_flow()
    return reports[-1]
