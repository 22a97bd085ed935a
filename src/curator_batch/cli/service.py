"""The administration commands: `init`, `enable`, `disable`, `service`, `backup` and `restore`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from curator_batch.cli.budget import print_budget
from curator_batch.cli.output import print_message, print_result
from curator_batch.cli.state import get_settings, open_state
from curator_batch.cli.sweep import Company, Department
from curator_batch.errors import CuratorError
from curator_batch.paths import to_absolute_path

app = typer.Typer()


@app.command("init")
def initialize_settings(
    ctx: typer.Context,
    paths: Annotated[list[str] | None, typer.Argument(help="Logs to add as sources.", show_default=False)] = None,
    company: Company = None,
    department: Department = None,
) -> None:
    """Write a commented curator.toml. It is created in the home, or at the path in --config."""
    from curator_batch.service.settings_file import write_settings_file
    from curator_batch.settings import FILE_NAME
    from curator_batch.settings.sources import Source

    config = ctx.obj["config"] or os.environ.get("CURATOR_CONFIG")
    file = Path(config) if config else (settings := get_settings(ctx)).file or settings.home_paths.root / FILE_NAME
    scope_fields = {"company": company or None, "department": department or None}
    locations = dict.fromkeys(map(to_absolute_path, paths or ()))
    sources = [Source.model_validate({"name": location, "path": location, **scope_fields}) for location in locations]
    write_settings_file(file, sources)
    print_result(f"Wrote {file}")
    next_steps = "`curator sweep`, then `curator enable`" if paths else "add [[sources]] to it; `curator sweep`"
    print_message(f"Next: {next_steps}.")


@app.command("enable")
def enable_schedule(
    ctx: typer.Context,
    cron: Annotated[str | None, typer.Option(help="When to sweep. By default schedule.cron.")] = None,
    time_zone: Annotated[str | None, typer.Option(help="By default schedule.time_zone.")] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Show the budget, then schedule the nightly sweep.

    Each active department also gets a digest. With no [[sources]], manually swept paths are added as sources.
    """
    from curator_batch.review.storage.store import open_store
    from curator_batch.service import control
    from curator_batch.service.budget import estimate_weekly_budget
    from curator_batch.service.settings_file import append_to_settings_file
    from curator_batch.sweep import adhoc_sources
    from curator_batch.sweep.curation import update_pack_sizes

    settings = get_settings(ctx)
    schedule = control.resolve_schedule(settings, cron=cron, time_zone=time_zone)
    with open_store(settings) as store:
        update_pack_sizes(settings, print_message)
        print_budget(estimate_weekly_budget(settings, store))
        sources, libraries = adhoc_sources.list_unconfigured_sources(settings, store)
        if sources:
            paths = [*(entry.path for entry in sources), *(f"{entry.path} (a library)" for entry in libraries)]
            print_result("\n  ".join(["\nNo source is configured, so what was swept by hand will be:", *paths]))
        question = f"Sweep at {schedule.cron!r} ({schedule.time_zone})?"
        if not (yes or typer.confirm(question, err=True)):
            raise CuratorError("nothing was changed")
        if sources:
            append_to_settings_file(settings, sources, libraries)
            settings = get_settings(ctx)
            print_message(f"Added to {settings.file}.")
        print_result(f"\n{control.enable_schedule(settings, store, schedule, print_message)}")


@app.command("disable")
def disable_schedule(ctx: typer.Context) -> None:
    """Pause the scheduled sweeps and digests. Nothing is deleted, and manual sweeps still run."""
    from curator_batch.service import control

    with open_state(ctx) as (settings, store):
        print_result(str(control.disable_schedule(settings, store, print_message)))


@app.command("service")
def start_service(ctx: typer.Context) -> None:
    """Run the schedule on this machine, until stopped.

    It runs a Prefect server and a worker; if a server is configured, only the worker.
    """
    from curator_batch.service.supervisor import run_service

    run_service(get_settings(ctx), print_message)


@app.command("backup")
def back_up_home(ctx: typer.Context, directory: Annotated[Path, typer.Argument(help="A directory to create.")]) -> None:
    """Back up all state consistently: the warehouse, review store, pseudonym key and settings."""
    from curator_batch.service.backup import create_backup

    create_backup(get_settings(ctx), directory, print_message)
    print_result(f"Backed up to {directory}")


@app.command("restore")
def restore_home(
    ctx: typer.Context, directory: Annotated[Path, typer.Argument(help="What `curator backup` made.")]
) -> None:
    """Restore a backup into a new home. The review store must be empty; missing settings are restored too."""
    from curator_batch.service.backup import restore_backup

    settings = get_settings(ctx)
    restore_backup(settings, directory, print_message)
    print_result(f"Restored into {settings.home}")
