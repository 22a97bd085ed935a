"""`curator report`."""

from typing import Annotated, Literal

import typer
from typer import Option

from curator_batch.cli.output import print_json, print_result
from curator_batch.cli.state import open_state
from curator_batch.errors import CuratorError

app = typer.Typer()


@app.command("report")
def print_report(
    ctx: typer.Context,
    output: Annotated[
        Literal["markdown", "json", "html"], Option("--format", help="`html` is one self-contained file with charts.")
    ] = "markdown",
    company: Annotated[str | None, Option(help="Only this company's runs.")] = None,
    department: Annotated[str | None, Option(help="Only this department's runs.")] = None,
    project: Annotated[str | None, Option(help="Only this repository's runs.")] = None,
    days: Annotated[int, Option(min=1, max=3650, help="The length of the two periods that are compared.")] = 7,
    limit: Annotated[int, Option(min=1, max=10_000, help="Rows in each table; the rest are summed in one.")] = 10,
) -> None:
    """Show what agents spent and wasted in the window, on what, and what changed."""
    from curator_batch.report.markdown import render_markdown
    from curator_batch.report.models import Selection
    from curator_batch.report.queries import build_report, open_selection
    from curator_batch.report.tables import Layout, describe_method
    from curator_batch.review.auth.tokens import get_page_url

    selection = Selection(company, department, project)
    with open_state(ctx) as (settings, store), open_selection(settings, store, selection) as db:
        report, layout = build_report(db, days, limit), Layout(get_page_url(settings, store), selection)
    filters = [f"--{name} {value!r}" for name, value in selection._asdict().items() if value is not None]
    if filters and not report.total.item_count:
        raise CuratorError(f"no run in the window matches {' '.join(filters)}")
    if output == "json":
        print_json(report.model_dump(mode="json") | {"method": describe_method(report)})
    elif output == "html":
        from curator_batch.web.render import render_report_file

        print_result(render_report_file(report, layout))
    else:
        print_result(render_markdown(report, layout))
