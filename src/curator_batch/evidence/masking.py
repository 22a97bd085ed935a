"""Formats calls and messages for display: redacted, without tool results or business record values."""

import re
from collections import Counter
from functools import lru_cache
from itertools import islice
from typing import Any

from curator_batch.distill.sandbox import is_escalated
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.markdown import collapse_whitespace, strip_invisible_characters
from curator_batch.redaction import Redactor
from curator_batch.settings.sources import Source

MAX_CALL_CHARS = 400
SANDBOX_MARK = "[outside the sandbox]"
_MAX_REDACTED_CHARS, _UNSAFE_END_CHARS = 20_000, 200
_MAX_SHAPE_CHARS, _MAX_ITEMS, _MAX_KEYS, _MAX_DEPTH = 40, 3, 16, 3
_HOME_DIRECTORY = re.compile(r"(?:/Users|/home|[A-Z]:\\Users)[/\\][^/\\\s\"']+|(?<=-)(?:Users|home)-\w+")
_HERE_DOCUMENT = re.compile(r"(<<-?\s?['\"]?(\w{1,40})['\"]?[^\n]{0,200})\n.*?(?:\n\s{0,20}\2\b|\Z)", re.S)
_STATUS_KEY = re.compile(
    r"(?i)(?:^|_|(?-i:(?=[A-Z])))(?:status|type|kind|mode|format|unit|level|priority|severity|tier|sort|skill)$"
)
_STATUS_VALUE = re.compile(r"[A-Za-z][A-Za-z_:-]{0,39}")
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z_-]{0,39}\d?")
_SQL_START = re.compile(r"(?i)\s*(?:select\b.+\bfrom|show (?:tables|columns)|(?:desc|describe) \S+$)", re.S)
_SQL_LITERAL = re.compile(r"""'(?:[^'\\]|\\.)*+'?|"[^"]*+"?|\b\d[\d.]*|--.*|/\*(?s:.*)""")
_OPERAND = re.compile(r"(?<=[\s=])(?!--?[A-Za-z])[^\s=]+")


def is_coding_run(transcript: Transcript) -> bool:
    """Return True if `transcript` mainly uses shell and file tools, so its user is a developer, not a customer."""
    roles = Counter(call.role for call in transcript.calls)
    workspace_count = roles["shell"] + roles["edit"]
    if transcript.run.cwd:
        return workspace_count > 0 or not roles["other"]
    return workspace_count > 0 and workspace_count + roles["read"] + roles["search"] > 2 * roles["other"]


def may_show_messages(transcript: Transcript, source: Source) -> bool:
    if transcript.run.parent_run_id and not source.show_user_messages:
        return False  # the prompt of a sub-agent was written by its parent
    return is_coding_run(transcript) if source.show_user_messages is None else source.show_user_messages


def mask_text(transcript: Transcript, text: str) -> str:
    """Return `text` on one line, redacted, with paths relative to the working directory or to `~`."""
    text, directory = _redact_line(transcript.redact, text), _redact_directory(transcript.redact, transcript.run.cwd)
    if len(directory) < 2 or directory not in text:
        return text
    return re.sub(rf"(?<![\w.]){re.escape(directory)}(?:/(?=[\w.])|(?![\w.-]))", _replace_directory, text)


def mask_call(transcript: Transcript, call: Call, is_coding: bool) -> str:
    """Return the redacted command line or path of `call`, or its tool name and masked arguments.

    Unless `is_coding`, operands and paths are masked too.
    """
    if call.script is not None:
        script = _redact_prefix(transcript.redact, call.script)
        script = _HERE_DOCUMENT.sub(r"\1 …", script).replace("\\\n", " ").strip().replace("\n", " ; ")
        if not is_coding:
            script = _OPERAND.sub(lambda operand: _mask_characters(operand[0]), script)
        elif call.workdir and call.workdir != transcript.run.cwd:
            script = f"cd {call.workdir} && {script}"
        text = f"{SANDBOX_MARK} {script}" if is_escalated(call) else script
    elif is_coding and call.paths and call.role != "other":
        text = f"{call.tool} {call.paths[0]}"
    else:
        is_harness_tool = is_coding and call.role != "other"  # its prompt and patch arguments are omitted
        fields = {key: value for key, value in call.arguments.items() if not is_harness_tool or _STATUS_KEY.search(key)}
        text = f"{call.tool}({_mask_fields(fields, 0)})"
    return truncate_text(mask_text(transcript, text), MAX_CALL_CHARS)


def truncate_text(text: str, max_chars: int) -> str:
    return text if len(text) <= max_chars else f"{text[: max_chars - 1]}…"


def _redact_line(redact: Redactor, text: str) -> str:
    return _HOME_DIRECTORY.sub("~", collapse_whitespace(_redact_prefix(redact, text)))


def _redact_prefix(redact: Redactor, text: str) -> str:
    """Return the start of `text`, redacted. Invisible characters are removed first, since they can split a secret."""
    prefix = redact(strip_invisible_characters(text[:_MAX_REDACTED_CHARS]))
    if len(text) > _MAX_REDACTED_CHARS:  # the cut may have split a secret, which no pattern then matches
        return f"{prefix[:-_UNSAFE_END_CHARS].rpartition(' ')[0]} …"
    return prefix


@lru_cache(maxsize=64)
def _redact_directory(redact: Redactor, directory: str | None) -> str:
    return _redact_line(redact, (directory or "").rstrip("/"))


def _replace_directory(match: re.Match[str]) -> str:
    return "" if match[0].endswith("/") else "."


def _mask_fields(fields: dict[str, Any], depth: int) -> str:
    pairs = islice(fields.items(), _MAX_KEYS)
    return ", ".join(
        f"{key if _is_field_name(key, depth) else _mask_characters(key)}={_mask_value(key, value, depth)}"
        for key, value in pairs
    )


def _is_field_name(key: str, depth: int) -> bool:
    """Return True if `key` looks like a field name. At `depth` > 0 it may be data, such as a person's name."""
    return bool(_FIELD_NAME.fullmatch(key)) and (depth == 0 or key[0].islower())


def _mask_value(key: str, value: Any, depth: int) -> str:
    match value:
        case None | bool():
            return "null" if value is None else str(value).lower()
        case dict() | list() if depth >= _MAX_DEPTH:
            return "…"
        case dict():
            return f"{{{_mask_fields(value, depth + 1)}}}"
        case list():
            items = [_mask_value(key, item, depth + 1) for item in value[:_MAX_ITEMS]]
            return f"[{', '.join(items + ['…'] * (len(value) > _MAX_ITEMS))}]"
        case str() if _STATUS_KEY.search(key) and _STATUS_VALUE.fullmatch(value):
            return f'"{value}"'
        case str() if key.lower() in ("sql", "query", "input", "statement") and _SQL_START.match(value[:1000]):
            return f'"{_SQL_LITERAL.sub("?", value[:_MAX_REDACTED_CHARS])}"'
        case str():
            return f'"{_mask_characters(value)}"'
    return _mask_characters(str(value))


def _mask_characters(value: str) -> str:
    """Replace the digits and letters of `value` with `9`, `A` and `a`: `#W1234` gives `#A9999`."""
    if len(value) > _MAX_SHAPE_CHARS:
        return "<text>"
    return "".join("9" if c.isnumeric() else "A" if c.isupper() else "a" if c.isalpha() else c for c in value)
