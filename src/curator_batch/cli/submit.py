"""`curator propose` and `curator recipes`: proposals that are submitted instead of mined."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from typer import Argument, Option

from curator_batch.cli.export import Company, Department
from curator_batch.cli.output import Format, FormatOption, print_json, print_message, print_result
from curator_batch.cli.state import get_settings, get_user_key, open_state
from curator_batch.cli.text_input import read_text_file
from curator_batch.errors import CuratorError
from curator_batch.scope import Scope

if TYPE_CHECKING:
    from curator_batch.review.recording import RecordResult

app = typer.Typer()
recipes = typer.Typer(no_args_is_help=True, help="Transfer tool recipes between installations.")
app.add_typer(recipes, name="recipes")


@app.command("propose")
def submit_proposal(
    ctx: typer.Context,
    name: Annotated[str | None, Argument(help="The skill to create or change; none for a rule or knowledge.")] = None,
    action: Annotated[
        Literal["create", "replace", "patch", "write-file", "remove-file"], Option(help="What to do to it.")
    ] = "create",
    kind: Annotated[Literal["skill", "rule", "knowledge"], Option(help="What to create.")] = "skill",
    text: Annotated[str | None, Option(help="A body or whole SKILL.md, a patch's new text, or a file's text.")] = None,
    file: Annotated[Path | None, Option(help="Read that text from this file; - for standard input.")] = None,
    old_text: Annotated[str | None, Option(help="The exact string that a patch replaces; else it appends.")] = None,
    path: Annotated[str | None, Option(help="The supporting file, below scripts/ or assets/.")] = None,
    title: Annotated[str | None, Option(help="What the queue shows.")] = None,
    description: Annotated[str | None, Option(help="When an agent should use the skill.")] = None,
    reason: Annotated[str | None, Option(help="Why, for the reviewer.")] = None,
    library: Annotated[Path | None, Option(help="A library that holds the skill, besides those configured.")] = None,
    company: Company = None,
    department: Department = None,
    project: Annotated[str | None, Option(help="Limit it to this project.")] = None,
    agent: Annotated[str | None, Option(help="Limit it to this agent.")] = None,
    user: Annotated[str | None, Option(help="Keep it private to this user.")] = None,
    output: FormatOption = Format.table,
) -> None:
    """Submit a change to the library. It is pending like any other proposal."""
    from curator_batch.library import scope_resolution
    from curator_batch.library.submission import intake
    from curator_batch.library.submission.editing import get_max_card_bytes
    from curator_batch.review.auth.access import get_operator
    from curator_batch.review.storage.store import open_store
    from curator_batch.settings.library import Library

    settings = get_settings(ctx)
    if library:
        settings = settings.model_copy(update={"libraries": (*settings.libraries, Library(path=str(library)))})
    if (text is None) == (file is None) and action != "remove-file":
        raise CuratorError("give the text with either --text or --file")
    if file:
        text = read_text_file(file, get_max_card_bytes(settings))
    target_fields = {"action": action.replace("-", "_"), "kind": kind, "name": name, "path": path, "old_text": old_text}
    text_fields = {"text": text or "", "title": title, "description": description, "reason": reason}
    submission = intake.parse_model(intake.Submission, target_fields | text_fields, "the proposal")
    requested = Scope(company, department, project, agent, get_user_key(settings, user))
    with open_store(settings) as store:
        scope = scope_resolution.resolve_submission_scope(store, settings, requested)
        recorded = intake.submit_change(store, settings, get_operator(scope.user), scope, submission)
    _print_results([recorded], scope, output)


@recipes.command("export")
def export_recipes(
    ctx: typer.Context,
    file: Annotated[Path | None, Argument(help="Where to write the JSON; by default standard output.")] = None,
    company: Company = None,
    department: Department = None,
    tool: Annotated[list[str] | None, Option(help="Only this tool or provider. May be repeated.")] = None,
) -> None:
    """Export a recipe for each of a department's tools. It contains the contract, cost, guardrails and trust."""
    from curator_batch.library import scope_resolution
    from curator_batch.library.submission.recipes import build_recipe_book

    with open_state(ctx) as (settings, store):
        scope = scope_resolution.resolve_recipe_scope(settings, Scope(company, department))
        book = build_recipe_book(store, settings, scope)
    book.recipes = [recipe for recipe in book.recipes if not tool or {recipe.tool, recipe.provider} & {*tool}]
    if file:
        file.write_text(book.model_dump_json(indent=2) + "\n", encoding="utf-8")
        print_message(f"Wrote {len(book.recipes)} recipes of {scope} to {file}.")
    else:
        print_json(book.model_dump(mode="json"))


@recipes.command("import")
def import_recipes(
    ctx: typer.Context,
    file: Annotated[Path, Argument(help="What `curator recipes export` wrote; - for standard input.")],
    company: Company = None,
    department: Department = None,
    output: FormatOption = Format.table,
) -> None:
    """Submit each recipe of a file as a pending skill."""
    from curator_batch.library import scope_resolution
    from curator_batch.library.submission.intake import parse_model
    from curator_batch.library.submission.recipes import MAX_BOOK_BYTES, RecipeBook, import_recipes
    from curator_batch.review.auth.access import get_operator

    book = parse_model(RecipeBook, read_text_file(file, MAX_BOOK_BYTES), file)
    with open_state(ctx) as (settings, store):
        scope = scope_resolution.resolve_submission_scope(store, settings, Scope(company, department))
        _print_results(import_recipes(store, settings, get_operator(), scope, book), scope, output)


def _print_results(results: list[RecordResult], scope: Scope, output: Format) -> None:
    if output is Format.json:
        keys = ("proposal_id", "status", "is_new")
        print_json([{key: getattr(result, key) for key in keys} for result in results])
        return
    for result in results:
        print_result(f"{result.proposal_id}  {result.status}" + ("" if result.is_new else "  (submitted before)"))
    global_audience = (
        f"every department of {scope.company}" if scope.company else "all agents whose logs name no company"
    )
    audience = scope if scope.department or scope.user else global_audience
    print_message(f"Submitted for {audience}. Nothing reaches an agent until it is approved: `curator review show ID`.")
