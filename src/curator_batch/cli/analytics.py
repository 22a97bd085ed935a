"""`curator query` and `curator publish`."""

import csv
import sys
from collections.abc import Sequence
from typing import Annotated, Any, Literal

import typer

from curator_batch.cli.output import escape_json_controls, print_result, print_table, sanitize_text
from curator_batch.cli.state import get_settings, open_state

app = typer.Typer()


@app.command("query")
def query_tables(
    ctx: typer.Context,
    sql: Annotated[str, typer.Argument(help="One SELECT statement in DuckDB's SQL. Try `show tables`.")],
    row_format: Annotated[
        Literal["table", "json", "csv"], typer.Option("--format", help="`json` is one array of objects.")
    ] = "table",
) -> None:
    """Run read-only SQL over the analyst tables. They include the current decisions."""
    from curator_batch.publish.query import run_query

    columns, rows = run_query(get_settings(ctx), sql)
    {"table": print_table, "json": _print_json_rows, "csv": _print_csv_rows}[row_format](columns, rows)


@app.command("publish")
def publish_tables(ctx: typer.Context) -> None:
    """Publish a snapshot with the latest decisions."""
    from curator_batch.publish import snapshot

    with open_state(ctx) as (settings, store):
        print_result(str(snapshot.publish_snapshot(settings.home_paths, store)))


def _print_json_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    import msgspec

    # Duplicate column names get a suffix, since JSON keys must be unique.
    repeat_counts = [columns[:index].count(name) for index, name in enumerate(columns)]
    names = [f"{name}_{count}" if count else name for name, count in zip(columns, repeat_counts, strict=True)]
    text = msgspec.json.Encoder(decimal_format="number").encode([dict(zip(names, row, strict=True)) for row in rows])
    print(escape_json_controls(text.decode()))


def _print_csv_rows(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    csv.writer(sys.stdout, lineterminator="\n").writerows(map(_escape_formula, row) for row in (columns, *rows))


def _escape_formula(value: object) -> object:
    """Return `value`, with a leading quote if a spreadsheet would evaluate it as a formula."""
    if not isinstance(value, str):
        return value
    is_formula = value.lstrip().startswith(("=", "+", "-", "@")) or value.startswith("\t")
    return sanitize_text(f"'{value}" if is_formula else value)
