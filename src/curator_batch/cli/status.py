"""`curator status`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from curator_batch.cli.output import Format, FormatOption, print_json, print_result
from curator_batch.cli.state import open_state

if TYPE_CHECKING:
    from curator_batch.sweep.status import Status

app = typer.Typer()

EXIT_CODES = {"ok": 0, "failed": 1, "warning": 3}


@app.command("status")
def print_status(
    ctx: typer.Context,
    company: Annotated[str | None, typer.Option(help="Only this company's sources and proposals.")] = None,
    department: Annotated[str | None, typer.Option(help="Only this department's, as its overview shows.")] = None,
    output: FormatOption = Format.table,
) -> None:
    """Show the last sweep's status. Exits 1 if it failed or is overdue, and 3 if a source is quiet or has changed."""
    from curator_batch.service.new_cards import list_new_cards
    from curator_batch.service.switch import get_health

    with open_state(ctx) as (settings, store):
        health = get_health(settings, store, company, department)
        new_cards = list_new_cards(settings, store, company, department)
    status, learning = health
    if output == Format.json:
        extras = {"learning": learning.model_dump(mode="json"), "new_cards": [card.model_dump() for card in new_cards]}
        print_json({"health": health.level, **status.model_dump(mode="json"), **extras})
    else:
        links = [f"New: {card.title}  {card.url}" for card in new_cards]
        print_result("\n".join([*_format_status(status), *links, str(learning)]))
    raise typer.Exit(EXIT_CODES[health.level])


def _format_status(status: Status) -> Iterator[str]:
    from curator_batch.review.sweeps import NOT_SWEPT
    from curator_batch.sweep.summary import format_read_summary, format_result_summary

    if status.running_since:
        yield f"A sweep has been running since {status.running_since:%Y-%m-%d %H:%M} UTC."
    if last := status.last_sweep:
        duration = f" in {(last.finished_at - last.started_at).total_seconds():.0f} s" if last.finished_at else ""
        ending = f": {last.error}" if last.error else "."
        yield f"Last {last.kind}: {last.started_at:%Y-%m-%d %H:%M} UTC, {last.status}{duration}{ending}"
        yield from [*format_read_summary(last.report), *format_result_summary(last.report)] if last.report else ()
    else:
        yield f"Last sweep: {NOT_SWEPT}."
    yield from (f"Warning: {line}" for line in status.drift)
    yield f"Now: {status.pending:,} pending, {status.approved:,} approved, {status.flagged:,} flagged for another look."
    if status.snapshot:
        yield f"Snapshot: {status.snapshot}"
