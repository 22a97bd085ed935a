"""The Prefect flow that sweeps a past date range."""

import sys
from datetime import date

from prefect import flow

from curator_batch.flows.tasks import raise_for_problems, run_sweep_tasks
from curator_batch.settings import load_settings
from curator_batch.sweep.job import plan_job
from curator_batch.sweep.report import Report


@flow(name="backfill", persist_result=False)
def backfill(
    first_day: date,
    last_day: date,
    paths: list[str] | None = None,
    company: str | None = None,
    department: str | None = None,
    libraries: list[str] | None = None,
    dry_run: bool = False,
    home: str | None = None,
    config: str | None = None,
) -> Report:
    """Creates proposals from the runs that started from `first_day` to `last_day`, and withdraws none.

    Args:
        first_day: The first day of the range, in UTC.
        last_day: The last day of the range, which is included.
        paths: Log files or directories; by default the configured sources.
        company: The default for runs that do not log it.
        department: The default for runs that do not log it.
        libraries: Directories of existing skills, besides the configured ones.
        dry_run: Report what would be proposed, and write no proposal.
        home: The directory that holds all state; by default the worker's CURATOR_HOME.
        config: The settings file; by default the one in the home.
    """
    job = plan_job(
        load_settings(home, config),
        paths or (),
        company=company,
        department=department,
        libraries=libraries or (),
        first_day=first_day,
        last_day=last_day,
        dry_run=dry_run,
    )
    return raise_for_problems(run_sweep_tasks(job))


if __name__ == "__main__":
    backfill(date.fromisoformat(sys.argv[1]), date.fromisoformat(sys.argv[2]), sys.argv[3:])
