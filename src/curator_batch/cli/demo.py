"""`curator demo`."""

import shlex
import sys
import tempfile
from pathlib import Path

import typer

from curator_batch.cli.output import print_message, print_result, print_table

app = typer.Typer()


@app.command("demo")
def run_demo(ctx: typer.Context) -> None:
    """Run a sweep on synthetic sample logs. It uses a temporary home and the default settings."""
    from curator_batch.demo import write_samples
    from curator_batch.review.auth.access import get_operator
    from curator_batch.review.formatting import format_backtest
    from curator_batch.review.queries import ProposalFilter, find_proposals
    from curator_batch.review.storage.store import open_store
    from curator_batch.settings import Settings
    from curator_batch.sweep.job import plan_job
    from curator_batch.sweep.pipeline import run_sweep
    from curator_batch.sweep.summary import format_read_summary, format_result_summary

    if any(ctx.obj.values()):
        print_message("note: --home and --config are ignored; the demo makes a temporary home of its own")
    temporary_directory = Path(tempfile.mkdtemp(prefix="curator-demo-"))
    settings = Settings(home=str(temporary_directory / "home"))
    write_samples(temporary_directory / "logs")
    report = run_sweep(plan_job(settings, [temporary_directory / "logs"])).model_copy(update={"best_new": []})
    with open_store(settings) as store:
        queue = find_proposals(store, get_operator(), ProposalFilter(status="pending"))

    print_result(f"Synthetic sample logs: {temporary_directory / 'logs'}")
    print_result("\n".join([*format_read_summary(report), *format_result_summary(report), ""]))
    rows = [(item.proposal_id, item.scope.department, item.card.kind, item.support, item.card.title) for item in queue]
    print_table(("id", "department", "kind", "times seen", "title"), rows)
    best = next(proposal for proposal in queue if proposal.card.kind == "rule")
    print_result(f"\n{best.card.title}\n\n{best.card.body.strip()}")
    if best.why.backtest:
        print_result("\n" + "; ".join(map(": ".join, format_backtest(best.why.backtest).items())))
    export_directory = shlex.quote(str(temporary_directory / "export"))
    steps = (f"review show {best.proposal_id}", f"review approve {best.proposal_id}", f"export {export_directory}")
    print_result("\nNext:")
    for step in (*steps, "report", "serve"):
        print_result(f"  {shlex.quote(sys.argv[0])} --home {shlex.quote(settings.home)} {step}")
