"""Turns the change that a person or an agent submits into a pending proposal."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from curator_batch.cards import MAX_DESCRIPTION_CHARS, Budget, Card, Change, Draft, EffectTarget, Rationale, StrictModel
from curator_batch.errors import CuratorError, get_first_validation_error
from curator_batch.keys import compute_hex_digest
from curator_batch.library.context_size import estimate_card_tokens
from curator_batch.library.loading import skill_file
from curator_batch.library.loading.entries import LibraryEntry, load_libraries
from curator_batch.library.loading.files import INSTRUCTION_FILE_NAMES
from curator_batch.library.projects import select_project
from curator_batch.library.risks import sanitize_draft
from curator_batch.library.search.coverage import CoverageIndex
from curator_batch.library.search.skills import SkillIndex
from curator_batch.library.submission.editing import MAX_TITLE_CHARS, validate_card, validate_size
from curator_batch.markdown import collapse_whitespace, strip_invisible_characters
from curator_batch.redaction import Redactor
from curator_batch.review import queries
from curator_batch.review.auth.access import Actor
from curator_batch.review.recording import RecordResult
from curator_batch.review.storage.store import Store
from curator_batch.review.submissions import submit_drafts
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.settings.tailoring import Kind

Action = Literal["create", "replace", "patch", "write_file", "remove_file"]
SUBMISSION_SCORE = 1.0  # similar to the score of an average mined card with little support
_FILE_PATH = re.compile(r"(?:scripts|assets)(?:/\w[\w .+-]{0,59}(?<![ .])){1,6}")


class Submission(StrictModel):
    action: Action = "create"
    kind: Kind = "skill"
    name: str | None = Field(None, max_length=200, description="The skill to create or change.")
    title: str | None = Field(None, max_length=MAX_TITLE_CHARS)
    description: str | None = Field(None, max_length=MAX_DESCRIPTION_CHARS, description="When to use it.")
    text: str = Field("", description="A body or a whole SKILL.md, a patch's new text, or a file's content.")
    old_text: str | None = Field(None, description="The exact string that a patch replaces; without it, it appends.")
    path: str | None = Field(None, max_length=400, description="A supporting file, below scripts/ or assets/.")
    reason: str | None = Field(None, max_length=2000, description="Why, for the reviewer.")


def parse_model[Model: StrictModel](model: type[Model], data: str | Mapping[str, object], location: object) -> Model:
    """Parse `data`, JSON text or a mapping, as `model`. A CuratorError names `location` and the first invalid field."""
    try:
        return model.model_validate_json(data) if isinstance(data, str) else model.model_validate(data)
    except ValidationError as error:
        field, cause = get_first_validation_error(error.errors())
        raise CuratorError(f"{location}: {field or 'not usable'}: {cause}") from error


def submit_change(store: Store, settings: Settings, actor: Actor, scope: Scope, submission: Submission) -> RecordResult:
    actor.check_scope(scope)
    validate_size(submission.text, submission.action, settings)
    clean_text = create_text_cleaner(settings, scope)
    texts = submission.model_dump(include={"name", "title", "description", "text", "reason"}, exclude_none=True)
    submission = submission.model_copy(update={key: clean_text(text) for key, text in texts.items()})
    library = load_libraries(settings.libraries, settings).assign_projects(
        lambda repository: select_project(settings, scope.company, None, Path(repository.path), ()) or repository.path
    )
    entries = library.get_entries(queries.list_approved_for_scope(store, scope))
    card = _build_card(submission, SkillIndex(entries), scope)
    validate_card(card, settings)
    why = Rationale(findings=[collapse_whitespace(submission.reason)] if submission.reason else [])
    draft = build_submitted_draft(card, scope, why)
    # A submission is deliberate, so coverage gives a warning and does not hold it back.
    if not card.target_skill and (covering_entry := CoverageIndex(entries).find_covering_entry(draft)):
        draft.why.warnings.append(f"It seems to be covered by {covering_entry.label}.")
    return submit_drafts(store, actor, [draft])[0]


def build_submitted_draft(card: Card, scope: Scope, why: Rationale, watch: EffectTarget | None = None) -> Draft:
    """Return a draft whose fingerprint is a hash of `card`, so that a repeated submission is the same proposal."""
    change = card.change
    subject = (card.kind, card.name, card.target_skill, change.action, change.old_text, change.path, change.content)
    draft = Draft(
        origin="submission",
        detector="submission",
        scope=scope,
        fingerprints=[compute_hex_digest(*subject, card.description, card.body.split(), scope.project, scope.agent)],
        card=card,
        why=why,
        watch=watch or EffectTarget(),
        budget=Budget(est_tokens=estimate_card_tokens(card), budget_basis="Submitted; no runs were counted."),
        score=SUBMISSION_SCORE,
    )
    return sanitize_draft(draft)


def create_text_cleaner(settings: Settings, scope: Scope) -> Callable[[str], str]:
    """Return a function that strips invisible characters, which could hide a secret, and then redacts for `scope`."""
    redact = Redactor(settings.get_tailoring(scope).redact)
    return lambda text: redact(strip_invisible_characters(text))


def _build_card(submission: Submission, index: SkillIndex, scope: Scope) -> Card:
    action, text = submission.action, submission.text
    if submission.old_text is not None and action != "patch":
        raise CuratorError(f"only a patch has a text to replace, and this is a {action}")
    if (submission.path is not None) != action.endswith("_file"):
        raise CuratorError("write_file and remove_file need a path, and no other action has one")
    fields = skill_file.parse_fields(text) if action in ("create", "replace") else {}
    body = skill_file.split_front_matter(text)[1] if fields else text
    name = submission.name or fields.get("name", "")
    description = submission.description or fields.get("description")
    skill = index.find_skill(name, scope)
    card = Card(kind=submission.kind, title=collapse_whitespace(submission.title or ""), body=body.strip())
    card.description = description and collapse_whitespace(description)
    if action == "create":
        return _build_new_card(card, name, skill)
    if not skill:
        raise CuratorError(f"no skill named {name!r} is approved or in a library for this scope")
    subject = submission.path or "the text"
    card.title = card.title or f"{name}: {action.removesuffix('_file')} {subject}"
    if submission.path is not None:
        card.body = f"The supporting file `{_validate_path(submission.path, skill.directory)}`."
    elif submission.old_text is not None:
        card.body = text
    content = text if action == "write_file" else None
    change = Change(action=action, old_text=submission.old_text, path=submission.path, content=content)
    return skill.attach_change(card, change)


def _build_new_card(card: Card, name: str, existing: LibraryEntry | None) -> Card:
    if card.kind != "skill":
        return card.model_copy(update={"title": card.title or collapse_whitespace(card.body)[:80], "description": None})
    if name != skill_file.slugify(name):
        raise CuratorError(f"a skill needs a name of lowercase letters, digits and single hyphens, not {name!r}")
    if not card.description:
        raise CuratorError("a skill needs a description that says when to use it")
    if existing:
        raise CuratorError(f"{existing.label} exists already; replace or patch it, or choose another name")
    return card.model_copy(update={"name": name, "title": card.title or name})


def _validate_path(path: str, skill_directory: str | None) -> str:
    if not _FILE_PATH.fullmatch(path) or path.rpartition("/")[2].lower() in INSTRUCTION_FILE_NAMES:
        raise CuratorError(f"{path!r} is no supporting file: give a plain relative path below scripts/ or assets/")
    if skill_directory and not Path(skill_directory, path).resolve().is_relative_to(skill_directory):
        raise CuratorError(f"{path!r} is behind a link that leads out of its skill")
    return path
