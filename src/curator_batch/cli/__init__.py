"""The `curator` command. Its modules import slow libraries lazily, to keep start-up fast."""

import atexit
import gc
import os
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from curator_batch.cli import (
    analytics,
    budget,
    curate,
    demo,
    export,
    forget,
    inspect,
    report,
    review,
    serve,
    service,
    status,
    submit,
    sweep,
)
from curator_batch.cli.output import print_message
from curator_batch.errors import CuratorError

GLOBAL_OPTIONS = ("--home", "--config")


class CommandGroup(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Parse `args`, accepting `--home` and `--config` after a command as well as before it."""
        global_arguments: list[str] = []
        other_arguments: list[str] = []
        arguments = iter(args)
        for argument in arguments:
            if argument in GLOBAL_OPTIONS:
                global_arguments += [argument, next(arguments, "")]
            else:
                (global_arguments if argument.partition("=")[0] in GLOBAL_OPTIONS else other_arguments).append(argument)
        return super().parse_args(ctx, global_arguments + other_arguments)

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (CuratorError, OSError) as error:
            print_message(f"error: {error}")
            raise typer.Exit(1) from error


# Rich help formatting would double the run time of `--help`.
app = typer.Typer(
    cls=CommandGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for module in (
    demo,
    sweep,
    curate,
    inspect,
    status,
    review,
    export,
    submit,
    report,
    analytics,
    serve,
    budget,
    service,
    forget,
):
    app.add_typer(module.app)


@app.callback()
def set_global_options(
    ctx: typer.Context,
    home: Annotated[Path | None, typer.Option(help="The directory that holds all state. Or set CURATOR_HOME.")] = None,
    config: Annotated[Path | None, typer.Option(help="The settings file. Or set CURATOR_CONFIG.")] = None,
) -> None:
    """Learn rules, skills and knowledge from agent run logs. It proposes; you decide."""
    ctx.obj = {"home": home, "config": config}


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and the matrices here are small
    # Most objects are created by imports and live until exit, so garbage collection is rarely useful.
    gc.set_threshold(100_000, 100)
    atexit.register(gc.freeze)
    app(prog_name="curator")
