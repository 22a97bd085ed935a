"""Runs a job from the command line, in process or as a Prefect flow."""

from contextlib import nullcontext
from typing import Any

from curator_batch.service.server import (
    get_configured_api_url,
    is_service_running,
    override_environment,
    use_local_server,
)
from curator_batch.sweep.job import Job
from curator_batch.sweep.pipeline import run_sweep
from curator_batch.sweep.report import Report

# The command line reports an error in one line. Prefect's own log, tracebacks included, still goes to its server.
QUIET_CONSOLE = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}


def run_job(job: Job, *, use_prefect: bool = False, **callbacks: Any) -> Report:
    """Run `job` with `callbacks` and return its report; as a flow if `use_prefect` or Prefect or Dask is configured."""
    api_url = get_configured_api_url()
    if not (use_prefect or api_url or job.settings.dask_address):
        return run_sweep(job, **callbacks)
    server = nullcontext() if api_url else use_local_server(job.settings, is_running=is_service_running(job.settings))
    with override_environment(QUIET_CONSOLE), server:
        from curator_batch.flows.manual_run import run_job_as_flow

        return run_job_as_flow(job, **callbacks)
