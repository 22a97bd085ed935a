"""`curator sweep` and `curator backfill`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from curator_batch.cli.output import print_message, print_result
from curator_batch.cli.state import get_settings
from curator_batch.errors import CuratorError

app = typer.Typer()

Paths = Annotated[
    list[str] | None,
    typer.Argument(help="Files, directories, globs or URLs. Without any, the configured sources.", show_default=False),
]
Company = Annotated[str | None, typer.Option(help="For runs whose log names no company.")]
Department = Annotated[str | None, typer.Option(help="For runs whose log names no department.")]
Libraries = Annotated[
    list[Path] | None, typer.Option("--library", help="Existing skills and rule files, to search before proposing.")
]
Repos = Annotated[
    list[Path] | None,
    typer.Option("--repo", help="A checkout, whose instructions and skills are its project's library."),
]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Show what would be proposed, and store nothing.")]
Prefect = Annotated[bool, typer.Option("--prefect", help="Run as a Prefect flow, even with no server configured.")]


@app.command("sweep")
def start_sweep(
    ctx: typer.Context,
    paths: Paths = None,
    company: Company = None,
    department: Department = None,
    libraries: Libraries = None,
    repos: Repos = None,
    dry_run: DryRun = False,
    prefect: Prefect = False,
) -> None:
    """Read new and changed logs, and create proposals for recurring patterns."""
    options = {"paths": paths, "company": company, "department": department, "libraries": libraries, "repos": repos}
    _run_sweep_job(ctx, prefect, options, dry_run=dry_run)


@app.command("backfill")
def start_backfill(
    ctx: typer.Context,
    first: Annotated[datetime, typer.Option("--from", formats=["%Y-%m-%d"], help="The first day, in UTC.")],
    last: Annotated[datetime, typer.Option("--to", formats=["%Y-%m-%d"], help="The last day, included.")],
    paths: Paths = None,
    company: Company = None,
    department: Department = None,
    libraries: Libraries = None,
    repos: Repos = None,
    dry_run: DryRun = False,
    prefect: Prefect = False,
) -> None:
    """Sweep the runs from --from to --to. It only adds proposals and evidence."""
    options = {"paths": paths, "company": company, "department": department, "libraries": libraries, "repos": repos}
    _run_sweep_job(ctx, prefect, options, dry_run=dry_run, first_day=first.date(), last_day=last.date())


def _run_sweep_job(ctx: typer.Context, use_prefect: bool, options: dict[str, Any], **arguments: Any) -> None:
    """Pass `arguments`, and the `options` that are not None, to `plan_job`; run the job and print its summary."""
    from curator_batch.service.launch import run_job
    from curator_batch.sweep.job import plan_job
    from curator_batch.sweep.summary import format_summary

    arguments |= {name: value for name, value in options.items() if value is not None}
    job = plan_job(get_settings(ctx), **arguments)
    with _show_progress_bar() as on_progress:
        report = run_job(job, use_prefect=use_prefect, on_progress=on_progress, log=print_message)
    if report.runs_read or report.all_runs or not report.problems:
        print_result(format_summary(report))
    if report.problems:
        raise CuratorError("; ".join(report.problems))


@contextmanager
def _show_progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress, SpinnerColumn

    columns = (SpinnerColumn(finished_text=""), *Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Looking for logs", total=None)

        def update_bar(done: int, total: int) -> None:
            description = "Reading" if done < total else "Finding patterns"
            bar.update(task, completed=min(done, total - 1), total=total, description=description)

        yield update_bar
