"""`curator export` and `curator effects`: write approved items to agents' files, and report their effects."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from curator_batch.cli.output import Format, FormatOption, print_json, print_message, print_result, print_table
from curator_batch.cli.state import get_user_key, open_state
from curator_batch.errors import CuratorError
from curator_batch.scope import Scope

app = typer.Typer()

Company = Annotated[str | None, Option(help="The company; needed only if several could be meant.")]
Department = Annotated[str | None, Option(help="The department; '' for the company as a whole.")]


@app.command("export")
def export_library(
    ctx: typer.Context,
    directory: Annotated[
        Path, Argument(metavar="DIR", help="The directory that agents work in, such as a repository.")
    ],
    company: Company = None,
    department: Department = None,
    project: Annotated[
        str | None, Option(help="Leave out other projects' items; by default DIR's project. '' keeps all.")
    ] = None,
    agent: Annotated[str | None, Option(help="Leave out what is limited to another agent.")] = None,
    user: Annotated[str | None, Option(help="Add this user's private items.")] = None,
    layout: Annotated[
        Literal["all", "agents", "claude"] | None,
        Option(help="Only AGENTS.md and .agents/skills, or only CLAUDE.md and .claude/skills. At first `all`."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the diff, and change nothing in DIR.")] = False,
    summary: Annotated[
        Path | None, Option(help="Write a pull-request description with each new item's evidence to this file.")
    ] = None,
) -> None:
    """Write approved items to the files that agents load: a department's own and its company's global ones."""
    from curator_batch.library.export.exporter import export_approved_items
    from curator_batch.library.scope_resolution import describe_omitted_scopes, resolve_export_scope
    from curator_batch.review.formatting import pluralize

    if summary and not summary.parent.is_dir():
        raise CuratorError(f"--summary: the directory {summary.parent} does not exist")
    with open_state(ctx) as (settings, store):
        requested = Scope(company, department, project, agent, get_user_key(settings, user))
        scope = resolve_export_scope(store, settings, requested, directory.expanduser())
        result = export_approved_items(store, settings, directory, scope, layout, dry_run=dry_run)
        hints = list(describe_omitted_scopes(store, scope))
    if summary:
        summary.write_text(result.summary, encoding="utf-8")
    for warning in result.warnings:
        print_message(f"warning: {warning}")
    locations = [
        *(f"skill  {directory / name}" for name in result.skill_directories),
        *(f"rules  {directory / name} ({count})" for name, count in result.lesson_counts.items()),
        *(f"patch  {directory / name}" for name in result.patched_files),
    ]
    if output := result.diff if dry_run else "\n".join(locations):
        print_result(output)
    changed = f"{pluralize(result.changed_file_count, 'file')} {'would change' if dry_run else 'changed'}"
    audience = f"{scope} as a whole" if scope.company and not scope.department else scope
    verb = "Dry run" if dry_run else "Exported"
    outcome = f"{verb} for {audience}:" if locations else f"Nothing is approved for {audience};"
    print_message(f"{outcome} {changed}.")
    for hint in hints:
        print_message(hint)


@app.command("effects")
def print_effects(
    ctx: typer.Context,
    company: Annotated[str | None, Option(help="Only this company.")] = None,
    department: Annotated[str | None, Option(help="Only this department; '' for global items.")] = None,
    output: FormatOption = Format.table,
) -> None:
    """Show whether approved items helped. It compares runs before and after export, as of the last sweep."""
    from curator_batch.library.maintenance.effects import Effect, get_effects
    from curator_batch.review import queries

    with open_state(ctx) as (settings, store):
        approved = queries.list_approved(store, *queries.ProposalFilter(company=company).build_conditions())
    effects, selected = get_effects(approved, settings), []
    for proposal in approved:
        if effect := effects.get(proposal.proposal_id):
            # A promoted item is also listed under the department in which it is measured.
            departments = {(name or "").casefold() for name in (proposal.scope.department, effect.department)}
            if department is None or department.casefold() in departments:
                selected.append(effect)
    if output is Format.json:
        print_json([effect.model_dump(mode="json") for effect in selected])
    elif selected:
        print_table(Effect.COLUMNS, map(Effect.format_cells, selected))
        print_result(
            "\nThis is observational: whatever else changed at the same time counts too. Compare with all runs."
        )
    else:
        print_message("Nothing is approved yet; see `curator review list`.")
