"""Exports and imports recipes, which describe a tool's arguments, cost and approved rules."""

import re
from collections import defaultdict
from collections.abc import Callable
from datetime import date
from heapq import nlargest
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, Field

from curator_batch.cards import Card, Draft, EffectTarget, Rationale, StrictModel
from curator_batch.keys import compute_hex_digest
from curator_batch.library.analyst_tables import fetch_analyst_records
from curator_batch.library.loading import skill_file
from curator_batch.library.loading.approved import describe_restriction
from curator_batch.library.submission.editing import validate_card
from curator_batch.library.submission.intake import build_submitted_draft, create_text_cleaner
from curator_batch.markdown import format_code, format_inline, strip_invisible_characters
from curator_batch.review import queries
from curator_batch.review.auth.access import Actor
from curator_batch.review.recording import RecordResult
from curator_batch.review.storage.store import Store
from curator_batch.review.submissions import submit_drafts
from curator_batch.scope import Scope
from curator_batch.settings import Settings

MAX_BOOK_BYTES = 16 << 20
MAX_RECIPES = 2000
_URL = re.compile(r"(?<![a-z0-9+.-])[a-z0-9+.-]*://[^\s`'\"<>)]*", re.IGNORECASE)
_PROVIDER_PREFIX = re.compile(r"(?:mcp__)?([\w-]{1,64}?)(?:__|[./:])\w")


def _mask_urls(text: str) -> str:
    return _URL.sub("<url>", strip_invisible_characters(text))


Name = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_mask_urls)]
Text = Annotated[str, Field(min_length=1, max_length=100_000), AfterValidator(_mask_urls)]


class Argument(StrictModel):
    name: Name
    types: list[Name] = Field(default_factory=list, max_length=10, description="JSON types.")
    required: bool = Field(False, description="Every call that succeeded had it.")


class Recipe(StrictModel):
    """One tool's contract and usage. No field holds a URL, because each installation has its own endpoints."""

    tool: Name
    provider: Name | None = None
    namespace: Name = "skills"
    trust: Literal["verified", "reachable", "failed"]
    arguments: list[Argument] = Field(default_factory=list, max_length=200)
    guardrails: list[Text] = Field(default_factory=list, max_length=200, description="Approved rules about the tool.")
    call_count: int = Field(0, ge=0, lt=1 << 63)
    failure_count: int = Field(0, ge=0, lt=1 << 63)
    last_used_on: date | None = None
    mean_run_cost_usd: float | None = Field(None, ge=0, allow_inf_nan=False, description="Of the runs that used it.")


class RecipeBook(StrictModel):
    format: Literal["curator-recipes/1"] = "curator-recipes/1"
    recipes: list[Recipe] = Field(max_length=MAX_RECIPES)


class _ToolUsage(NamedTuple):
    tool: str
    arguments: list[dict[str, Any]]
    call_count: int
    failure_count: int
    last_used_on: date | None
    mean_run_cost_usd: float | None
    trust: str


def build_recipe_book(store: Store, settings: Settings, scope: Scope) -> RecipeBook:
    """Return a recipe for each tool of `scope`, from the analyst tables and the currently approved rules."""
    rules = defaultdict(list)
    for item in queries.list_approved_for_scope(store, scope.tenant):
        for tool in item.watch.tools if item.card.kind == "rule" else ():
            rules[tool].append(f"{describe_restriction(item.scope)} {item.card.body}".strip())
    tenant = {"company": scope.company, "department": scope.department}
    rows = fetch_analyst_records(settings, _ToolUsage, "library/tool_use", **tenant)
    rows = nlargest(MAX_RECIPES, (row for row in rows if 0 < len(row.tool) <= 200), key=lambda row: row.call_count)
    recipes = (Recipe(**row._asdict(), provider=_get_provider(row.tool), guardrails=rules[row.tool]) for row in rows)
    return RecipeBook(recipes=list(recipes))


def import_recipes(
    store: Store, settings: Settings, actor: Actor, scope: Scope, book: RecipeBook
) -> list[RecordResult]:
    """Submit each recipe in `book` as a pending skill in `scope`. A later version revises the same proposal."""
    clean_text = create_text_cleaner(settings, scope)
    drafts = [_build_draft(recipe, scope, clean_text) for recipe in book.recipes]
    for draft in drafts:
        validate_card(draft.card, settings)
    return submit_drafts(store, actor, drafts)


def _get_provider(tool: str) -> str | None:
    match = _PROVIDER_PREFIX.match(tool)
    return match and match[1]


def _build_draft(recipe: Recipe, scope: Scope, clean_text: Callable[[str], str]) -> Draft:
    tool = clean_text(recipe.tool)
    metadata = {"namespace": recipe.namespace, "trust": recipe.trust, "provider": recipe.provider}
    card = Card(
        kind="skill",
        title=f"Recipe for {format_code(tool)}",
        name=skill_file.slugify(f"use {tool}"),
        description=f"The arguments and guardrails of {format_code(tool)}. Use before calling it.",
        body=clean_text(_render_body(recipe)),
        metadata={key: clean_text(value) for key, value in metadata.items() if value},
    )
    # Counts grow every night. They stay out of the card, or each import would ask for a new approval.
    cost = "an unknown amount" if recipe.mean_run_cost_usd is None else f"${recipe.mean_run_cost_usd:.4g}"
    findings = [
        f"Imported, and not checked here. Its source rates it {recipe.trust}, from {recipe.call_count:,} calls of "
        f"which {recipe.failure_count:,} failed. A run that used it cost {cost} on average."
    ]
    draft = build_submitted_draft(card, scope, Rationale(findings=findings), EffectTarget(tools=[tool]))
    draft.origin, draft.detector, draft.fingerprints = "recipe", "recipe", [compute_hex_digest("recipe", tool)]
    return draft


def _render_argument(argument: Argument) -> str:
    types = format_inline(" or ".join(argument.types)) or "any type"
    return f"- {format_code(argument.name)}: {types}, {'required' if argument.required else 'optional'}"


def _render_body(recipe: Recipe) -> str:
    arguments = [_render_argument(argument) for argument in recipe.arguments]
    provider = f", from {format_code(recipe.provider)}," if recipe.provider else ""
    parts = [f"Call {format_code(recipe.tool)}{provider} " + ("with:" if arguments else "as its own description says.")]
    parts += ["\n".join(arguments)] * bool(arguments)
    parts += ["Its last calls all failed: check that it works before relying on it."] * (recipe.trust == "failed")
    parts += ["## Guardrails", *recipe.guardrails] * bool(recipe.guardrails)
    return "\n\n".join(parts)
