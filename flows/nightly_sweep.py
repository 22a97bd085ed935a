"""The nightly flow."""

from typing import Any

from prefect import State, flow
from prefect.runtime import deployment

from curator_batch.flows.tasks import get_skipped_state, raise_for_problems, read_switch, run_as_task, run_sweep_tasks
from curator_batch.settings import Settings, load_settings
from curator_batch.sweep.job import plan_job
from curator_batch.sweep.report import Report


@flow(name="nightly-sweep", persist_result=False)
def nightly_sweep(
    paths: list[str] | None = None,
    company: str | None = None,
    department: str | None = None,
    libraries: list[str] | None = None,
    dry_run: bool = False,
    home: str | None = None,
    config: str | None = None,
) -> Report | State[Any]:
    """Reads new logs and writes pending proposals.

    Args:
        paths: Log files or directories; by default the configured sources.
        company: The default for runs that do not log it.
        department: The default for runs that do not log it.
        libraries: Directories of existing skills, besides the configured ones.
        dry_run: Report what would be proposed, and write no proposal.
        home: The directory that holds all state; by default the worker's CURATOR_HOME.
        config: The settings file; by default the one in the home.
    """
    settings = load_settings(home, config)
    if final_state := get_skipped_state(run_as_task(read_switch, settings)):
        return final_state
    job = plan_job(
        settings, paths or (), company=company, department=department, libraries=libraries or (), dry_run=dry_run
    )
    report = run_sweep_tasks(job)
    if deployment.id and not dry_run:
        run_as_task(schedule_digests, settings)
    return raise_for_problems(report)


def schedule_digests(settings: Settings) -> None:
    """Deploy digests for the departments that appeared since `curator enable`."""
    from curator_batch.service.deployments import provision_digests  # which imports this flow, to deploy it

    if (learning := read_switch(settings)).enabled:
        provision_digests(learning, settings, only_new=True)


if __name__ == "__main__":
    nightly_sweep()
