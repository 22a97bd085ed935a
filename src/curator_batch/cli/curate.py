"""`curator curate`."""

from pathlib import Path
from typing import Annotated

import typer

from curator_batch.cli.output import print_message, print_result
from curator_batch.cli.state import get_settings
from curator_batch.errors import CuratorError

app = typer.Typer()


@app.command("curate")
def run_curation(
    ctx: typer.Context,
    prepare: Annotated[Path | None, typer.Option(help="Write NAME.request.md for each pack to this directory.")] = None,
    submit: Annotated[Path | None, typer.Option(help="Verify each NAME.answer.json in this directory.")] = None,
    model: Annotated[str, typer.Option(help="With --submit: the model that answered.")] = "an unnamed model",
    include_unchanged: Annotated[bool, typer.Option("--all", help="Include projects with too few new runs.")] = False,
    libraries: Annotated[
        list[Path] | None, typer.Option("--library", help="Existing skills and rule files, as for a sweep.")
    ] = None,
    skill: Annotated[Path | None, typer.Option(help="Write the curating skill to this skills directory.")] = None,
) -> None:
    """Send evidence packs to a model, which proposes cards. Without options, use the configured back end."""
    from curator_batch.curation.backends import exchange
    from curator_batch.curation.backends.automatic import send_packs
    from curator_batch.sweep import curation

    if sum(option is not None for option in (prepare, submit, skill)) > 1:
        raise CuratorError("give only one of --prepare, --submit and --skill")
    if skill:
        print_result(f"Wrote {exchange.write_skill(skill)}")
        return
    settings = get_settings(ctx)
    if not (prepare or submit or settings.curation.backend):
        raise CuratorError("no back end is set: use --prepare DIR and then --submit DIR, or set curation.backend")
    with curation.open_curation(settings, libraries or (), print_message) as (sweep, curator):
        if prepare:
            lines = list(exchange.write_requests(curator, prepare, include_unchanged=include_unchanged))
            next_step = f"Next: answer each in NAME{exchange.ANSWER_SUFFIX}, then: curator curate --submit {prepare}"
            print_result("\n".join([*lines, next_step]) if lines else curation.NOTHING_DUE)
            return
        if submit:
            errors = exchange.submit_answers(curator, submit, model)
        else:
            results = list(send_packs(curator, sweep.store, settings, include_unchanged=include_unchanged))
            print_message(
                "\n".join(line for line, is_answered in results if is_answered) if results else curation.NOTHING_DUE
            )
            errors = [line for line, is_answered in results if not is_answered]
        verdicts = curation.publish_answers(sweep, curator)
    for title, proposal_id, refusal in verdicts:
        print_result(f"refused   {title}\n          {refusal}" if refusal else f"accepted  {proposal_id}  {title}")
    refused_count = sum(bool(verdict.refusal) for verdict in verdicts)
    print_result(f"{len(verdicts) - refused_count} accepted, {refused_count} refused.")
    if errors:
        raise CuratorError("; ".join(errors))
