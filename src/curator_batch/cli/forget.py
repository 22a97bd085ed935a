"""`curator forget`."""

import sys
from typing import Annotated

import typer

from curator_batch.cli.output import print_message, print_result
from curator_batch.cli.state import get_settings
from curator_batch.errors import CuratorError

app = typer.Typer()


@app.command("forget")
def forget_data(
    ctx: typer.Context,
    user: Annotated[str | None, typer.Option(help="A user, as the logs name them.")] = None,
    run: Annotated[str | None, typer.Option(help="A run id. Its sub-agents go with it.")] = None,
    source: Annotated[str | None, typer.Option(help="A configured source's name, or a file or directory.")] = None,
    company: Annotated[str | None, typer.Option(help="With --run: whose run it is.")] = None,
    department: Annotated[str | None, typer.Option(help="With --run: whose run it is.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask at a terminal.")] = False,
) -> None:
    """Permanently remove a user, a run or a source from the stores and snapshots, and never read it again."""
    from curator_batch.review.formatting import pluralize
    from curator_batch.sweep.forget import Target, forget_target

    if sum(map(bool, (user, run, source))) != 1 or (not run and (company or department)):
        raise CuratorError("give one of --user, --run and --source; --company and --department go with --run")
    if not yes and sys.stdin.isatty():
        typer.confirm(f"Forget {user or run or source}? This cannot be undone.", abort=True, err=True)
    result = forget_target(get_settings(ctx), Target(user, run, source, company, department), print_message)
    if not (result.run_count or result.private_item_count):
        print_message(f"warning: nothing of {user or run or source} was stored; check the spelling")
    runs, items = pluralize(result.run_count, "run"), pluralize(result.private_item_count, "private item")
    print_result(f"Forgot {runs} and {items}.\nWithdrew or erased {pluralize(result.closed_count, 'proposal')}.")
    if result.flagged_count:
        flagged = pluralize(result.flagged_count, "approved item")
        print_result(f"Flagged {flagged}: see `curator review list --status flagged`.")
    print_result("Not erased: the log files, backups, copies of snapshots, and exports until you export again.")
