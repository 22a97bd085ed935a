"""`curator inspect` and `curator schema`."""

import secrets
from typing import Annotated, Any

import typer

from curator_batch.cli.output import Format, FormatOption, print_json, print_result, print_table
from curator_batch.cli.state import get_settings
from curator_batch.cli.sweep import Company, Department
from curator_batch.errors import CuratorError

app = typer.Typer()

MAX_PRINTED_ROWS = 5


@app.command("inspect")
def inspect_logs(
    ctx: typer.Context,
    path: Annotated[str, typer.Argument(help="A file, directory, glob or URL.", show_default=False)],
    company: Company = None,
    department: Department = None,
    runs: Annotated[int, typer.Option(min=0, help="For how many runs to show what would be stored.")] = 1,
    output: FormatOption = Format.table,
) -> None:
    """Show the facts that a sweep would store. It detects each file's format, and writes nothing."""
    from curator_batch.distill.facts import Distiller
    from curator_batch.readers.io.files import find_files
    from curator_batch.sweep.inspection import Inspection
    from curator_batch.sweep.job import plan_job

    settings = get_settings(ctx)
    [source] = plan_job(settings, [path], company=company, department=department).sources
    inspection = Inspection(source, Distiller(settings, secrets.token_bytes(32)), runs)
    log_paths = (file.path for file in find_files(source) if not settings.home_paths.is_state_file(file.path))
    files = list(map(inspection.describe, log_paths))
    if output is Format.json:
        print_json({"files": files, "stored": inspection.stored})
    else:
        _print_inspection(files, inspection.stored)
    if not any(file["runs"] for file in files):
        raise CuratorError(f"{inspection.redact(source.path)}: no run could be read")


@app.command("schema")
def print_schema() -> None:
    """Print the JSON Schema of the native run log."""
    from curator_batch.readers.schema import build_run_log_schema

    print_json(build_run_log_schema())


def _print_inspection(files: list[dict[str, Any]], stored: list[dict[str, list[dict[str, Any]]]]) -> None:
    from curator_batch.sweep.inspection import COUNTS

    readable_files = [file for file in files if not file["skipped_reason"]]
    columns = ("format", *COUNTS, "file")
    if readable_files:
        print_table(columns, ([file[name] for name in columns] for file in readable_files))
    for file in files:
        if file["skipped_reason"]:
            print_result(f"skipped {file['file']}: {file['skipped_reason']}")
        for reject in file["first_rejects"]:
            print_result(f"rejected {file['file']}:{reject['line']}: {reject['reason']}")
    for run_number, tables in enumerate(stored, 1):
        print_result(f"\nWhat would be stored of run {run_number} (--format json shows every row and column):")
        for table, rows in tables.items():
            print_result(f"  {table}: {len(rows)}")
            for row in rows[:MAX_PRINTED_ROWS]:
                fields = (f"{name}={value}" for name, value in row.items() if _is_informative_field(name, value))
                print_result("    " + "  ".join(fields))


def _is_informative_field(name: str, value: object) -> bool:
    """Return True if `value`, from the column `name`, is neither empty nor a hash."""
    return bool(value) and not (isinstance(value, int) and (name.endswith("_key") or abs(value) >> 40))
