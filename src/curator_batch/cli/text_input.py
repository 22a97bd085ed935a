"""Text input from a file, standard input or an editor."""

import sys
from contextlib import nullcontext
from pathlib import Path

from curator_batch.errors import CuratorError


def read_text_file(file: Path, max_bytes: int) -> str:
    """Read up to `max_bytes` of UTF-8 from `file`, where `-` is standard input."""
    with nullcontext(sys.stdin.buffer) if str(file) == "-" else file.open("rb") as stream:
        content: bytes = stream.read(max_bytes + 1)
    if len(content) > max_bytes:
        raise CuratorError(f"{file} is larger than {max_bytes:,} bytes")
    try:
        return content.decode("utf-8-sig")
    except UnicodeError as error:
        raise CuratorError(f"{file} is not UTF-8 text: {error}") from error


def edit_text(text: str) -> str:
    import click

    if not sys.stdin.isatty():
        raise CuratorError("no terminal for an editor; give --body, --file, --title or --description")
    try:
        edited = click.edit(text, extension=".md")
    except click.ClickException as error:
        raise CuratorError(error.message) from error
    if edited is None:
        raise CuratorError("the text was not saved, so nothing has changed")
    return edited
