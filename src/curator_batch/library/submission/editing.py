"""Edits and validates a card, and renders the diff of the change that it makes."""

import difflib

from curator_batch.cards import MAX_DESCRIPTION_CHARS, Card
from curator_batch.errors import CuratorError
from curator_batch.library.loading import skill_file
from curator_batch.library.loading.approved import apply_change, is_addition, render_lesson
from curator_batch.library.loading.files import MAX_BYTES_PER_CHAR
from curator_batch.library.risks import sanitize_body
from curator_batch.markdown import collapse_whitespace, strip_invisible_characters
from curator_batch.settings import Settings

MAX_TITLE_CHARS = 300


def get_editable_text(card: Card) -> str:
    return card.body if card.change.content is None else card.change.content


def edit_card(
    card: Card, settings: Settings, *, text: str | None, title: str | None = None, description: str | None = None
) -> Card:
    """Return a validated copy of `card` with `text`, `title` and `description` replaced, each unless it is None.

    The edits are not redacted, because a reviewer may include an address intentionally.
    """
    text = get_editable_text(card) if text is None else text
    validate_size(text, card.change.action, settings)
    card = card.model_copy(deep=True)
    card.title = card.title if title is None else collapse_whitespace(title)
    card.description = card.description if description is None else collapse_whitespace(description) or card.description
    if card.change.content is not None:
        card.change.content = strip_invisible_characters(text)
    else:
        card.body = (
            strip_invisible_characters(text) if card.change.old_text else strip_invisible_characters(text).strip()
        )
        card.body = sanitize_body(card)
    validate_card(card, settings)
    return card


def render_diff(card: Card) -> str | None:
    """Return the unified diff of `card.change`, or None if `card` creates a new item."""
    change = card.change
    if change.action == "replace_lines":
        before, after = change.old_text or "", change.content or ""
    elif change.path:
        before, after = "", change.content or ""
    elif change.base_text is not None:
        before, after = change.base_text, _render_approved_text(card) or change.base_text
    else:
        return None
    name = "/".join(filter(None, (card.target_skill, change.path or skill_file.FILE_NAME)))
    if change.action == "remove_file":
        return f"--- a/{name}\n+++ /dev/null"
    lines = difflib.unified_diff(before.splitlines(), after.splitlines(), f"a/{name}", f"b/{name}", lineterm="")
    return "\n".join(lines)


def validate_card(card: Card, settings: Settings) -> None:
    change, approved_text = card.change, _render_approved_text(card) or ""
    if not (card.body.strip() or change.old_text):
        raise CuratorError("the text is empty")
    if not 0 < len(card.title) <= MAX_TITLE_CHARS:
        raise CuratorError(f"a title has from 1 to {MAX_TITLE_CHARS} characters")
    if len(card.description or "") > MAX_DESCRIPTION_CHARS:
        raise CuratorError(f"a description is at most {MAX_DESCRIPTION_CHARS} characters")
    line_count = len((change.old_text or "").splitlines())
    if change.action == "replace_lines" and len((change.content or "").strip().splitlines()) != line_count:
        raise CuratorError(f"this change replaces {line_count} line(s), so the text must have as many")
    if change.old_text is not None and change.base_text is not None:
        front_matter, body = skill_file.split_front_matter(change.base_text)
        if (count := change.base_text.count(change.old_text)) != 1:
            raise CuratorError(f"the text to replace must be in {card.target_skill} once, and is there {count} times")
        # Front matter can grant tools and run hooks.
        if change.old_text not in body or skill_file.split_front_matter(approved_text)[0] != front_matter:
            raise CuratorError("a patch cannot change front matter; to change the description, replace the skill")
    validate_size(approved_text, "create", settings)


def get_max_card_bytes(settings: Settings) -> int:
    """Return an upper bound on the size in bytes of a text that `validate_size` accepts with `settings`."""
    return max(settings.max_file_bytes, MAX_BYTES_PER_CHAR * settings.max_skill_chars)


def validate_size(text: str, action: str, settings: Settings) -> None:
    if action == "write_file":
        if len(text) > settings.max_file_bytes or len(text.encode(errors="replace")) > settings.max_file_bytes:
            raise CuratorError(f"a supporting file is at most {settings.max_file_bytes:,} bytes (max_file_bytes)")
    elif len(text) > settings.max_skill_chars:
        raise CuratorError(f"a SKILL.md is at most {settings.max_skill_chars:,} characters (max_skill_chars)")


def _render_approved_text(card: Card) -> str | None:
    """Return the complete text that agents would load if `card` were approved, or None if its patch conflicts."""
    base = card.change.base_text
    if base is None:
        return skill_file.render_skill(card.name, card.description or "", card.body, {}) if card.name else card.body
    return f"{base.rstrip()}\n\n{render_lesson(card)}\n" if is_addition(card) else apply_change(base, card)
