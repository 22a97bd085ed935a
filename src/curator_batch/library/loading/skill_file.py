"""SKILL.md, as the Agent Skills specification defines it: YAML front matter, then Markdown."""

import re
import textwrap
import unicodedata
from typing import Any

from curator_batch.cards import MAX_DESCRIPTION_CHARS, MAX_NAME_CHARS
from curator_batch.markdown import collapse_whitespace, sanitize_markdown

FILE_NAME = "SKILL.md"
# Far above real front matter. Parsing YAML is slow, and quadratic in the depth of its brackets.
MAX_FRONT_CHARS, MAX_BRACKETS = 20_000, 200

_FRONT_MATTER = re.compile(r"---[ \t]*\r?\n(.*?\n)---[ \t]*(?:\r?\n|\Z)", re.DOTALL)


def slugify(text: str, max_length: int = MAX_NAME_CHARS) -> str:
    """Return `text` as a valid skill name and safe directory name of at most `max_length` characters."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).lower()))
    # File systems count bytes, and allow 255 of them.
    return "-".join(words)[:max_length].encode()[:200].decode(errors="ignore").strip("-") or "skill"


def split_front_matter(text: str) -> tuple[str, str]:
    """Return the front matter of `text`, including its delimiters, and the body."""
    match = _FRONT_MATTER.match(text)
    return (match[0], text[match.end() :]) if match else ("", text)


def parse_fields(text: str) -> dict[str, str]:
    """Return the string fields in the front matter of `text`, including `metadata`; empty if missing or invalid."""
    fields = _load_front_matter(text, as_strings=True)
    metadata = fields.get("metadata")
    merged = (metadata if isinstance(metadata, dict) else {}) | fields
    return {key: value for key, value in merged.items() if isinstance(value, str)}


def render_skill(name: str, description: str, body: str, metadata: dict[str, str]) -> str:
    summary = _sanitize_scalar(description)
    if len(summary) > MAX_DESCRIPTION_CHARS:
        summary = textwrap.wrap(summary, MAX_DESCRIPTION_CHARS)[0]
    fields: dict[str, Any] = {"name": name, "description": summary or name}
    if metadata:
        items = sorted(metadata.items())
        fields["metadata"] = {slugify(key).replace("-", "_"): _sanitize_scalar(value) for key, value in items}
    return f"{_dump_front_matter(fields)}\n{body.strip()}\n"


def set_fields(text: str, metadata: dict[str, str] | None = None, **values: str) -> str:
    """Return the SKILL.md `text` with `values` and `metadata` merged into its front matter."""
    fields = _load_front_matter(text, as_strings=False)
    updated = fields | {key: _sanitize_scalar(value) for key, value in values.items()}
    if metadata:
        updated["metadata"] = (fields["metadata"] if isinstance(fields.get("metadata"), dict) else {}) | metadata
    is_unchanged = updated == fields or (split_front_matter(text)[0] and not fields)  # unparsable front matter is kept
    return text if is_unchanged else _dump_front_matter(updated) + split_front_matter(text)[1]


def _load_front_matter(text: str, *, as_strings: bool) -> dict[str, Any]:
    import yaml

    match = _FRONT_MATTER.match(text[:MAX_FRONT_CHARS])
    if not match or match[1].count("[") + match[1].count("{") > MAX_BRACKETS:
        return {}
    try:
        fields = yaml.load(match[1], yaml.BaseLoader if as_strings else yaml.SafeLoader)
    except yaml.YAMLError, RecursionError, ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def _dump_front_matter(fields: dict[str, Any]) -> str:
    import yaml

    return f"---\n{yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=1 << 30)}---\n"


def _sanitize_scalar(text: str) -> str:
    # The reference parser ends the front matter at the first three dashes, even inside a value.
    return re.sub("-{3,}", "--", collapse_whitespace(sanitize_markdown(collapse_whitespace(text), is_skill=True)))
