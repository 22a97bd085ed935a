"""Terminal output functions that replace or escape control characters."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Annotated

import typer

# Control characters can inject terminal commands, and bidirectional marks reorder the displayed text.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class Format(StrEnum):
    table = "table"
    json = "json"


FormatOption = Annotated[Format, typer.Option("--format", help="The output format.")]


def sanitize_text(text: str) -> str:
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def escape_json_controls(text: str) -> str:
    """Return the JSON `text` with control characters replaced by Unicode escapes."""
    return _CONTROL_CHARACTERS.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def print_result(text: str = "") -> None:
    print(sanitize_text(text), flush=True)


def print_message(text: str) -> None:
    """Print `text`, which is a progress message, warning or error, to standard error."""
    print(sanitize_text(text), file=sys.stderr)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=str))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print `rows` aligned under `columns`, without truncation or wrapping, so they can be copied and searched."""
    lines = [list(columns), *([" ".join(str("" if cell is None else cell).split()) for cell in row] for row in rows)]
    widths = [min(max(map(len, column)), 60) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    print_result("\n".join("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines))
