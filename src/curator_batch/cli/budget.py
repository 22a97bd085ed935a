"""`curator budget`."""

from typing import TYPE_CHECKING

import typer

from curator_batch.cli.output import Format, FormatOption, print_json, print_message, print_result, print_table
from curator_batch.cli.state import open_state
from curator_batch.scope import Scope

if TYPE_CHECKING:
    from curator_batch.service.budget import BudgetLine, WeeklyBudget

app = typer.Typer()


@app.command("budget")
def show_budget(ctx: typer.Context, output: FormatOption = Format.table) -> None:
    """Estimate each department's weekly tokens and cost, and the cost of its failures."""
    from curator_batch.service.budget import estimate_weekly_budget
    from curator_batch.sweep.curation import update_pack_sizes

    with open_state(ctx) as (settings, store):
        update_pack_sizes(settings, print_message)
        weekly_budget = estimate_weekly_budget(settings, store)
    if output is Format.json:
        print_json(weekly_budget.model_dump())
    else:
        print_budget(weekly_budget)


def print_budget(weekly_budget: WeeklyBudget) -> None:
    labelled_lines = [(str(Scope(line.company, line.department)), line) for line in weekly_budget.departments]
    rows = [_format_cells(name, line) for name, line in (*labelled_lines, ("total", weekly_budget.total))]
    columns = ["a week", "runs", "drafting", "digests", "library", "cost", "tokens", "waste", "spent on the model"]
    width = len(columns) - (weekly_budget.total.spent_usd is None)
    print_table(columns[:width], (row[:width] for row in rows))
    print_result("\n" + "\n".join(weekly_budget.basis))


def _format_cells(name: str, line: BudgetLine) -> list[str]:
    from curator_batch.review.formatting import format_usd

    costs = map(format_usd, (line.draft_usd, line.digest_usd, line.library_usd, line.total_usd))
    spent = f"{format_usd(line.spent_usd)} for {_format_count(line.spent_tokens)} tokens"
    totals = (_format_count(line.total_tokens), format_usd(line.waste_usd), "" if line.spent_usd is None else spent)
    return [name, _format_count(line.weekly_runs), *costs, *totals]


def _format_count(amount: float | None) -> str:
    return "unknown" if amount is None else "<1" if 0 < amount <= 0.5 else f"{amount:,.0f}"
