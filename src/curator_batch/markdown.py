"""Escapes untrusted text for Markdown that agents load.

Agents also interpret Markdown: Claude Code executes !`command` and ```! blocks anywhere in a skill,
and several agents expand `@path` to that file's content.
"""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from itertools import pairwise
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Control characters, format characters and Unicode's Default_Ignorable_Code_Point.
_INVISIBLE = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f"
    "\u202a-\u202e\u2060-\u206f\u3164\ud800-\udfff\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffb"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")
# An empty `$1` is substituted before commands are detected, so it does not separate the two characters.
_COMMAND = re.compile(r"!(?=`|\$[\dA{])|```(?=!)")
_EXPORT_MARKER = re.compile(r"<!(?=--\s{0,9}/?curator)")
# CommonMark's backslash escapes and code spans. An unmatched run of backticks is literal.
_LITERAL = r"\\[^\n]|(?P<ticks>`++)(?:.*?(?<!`)(?P=ticks)(?!`))?"
_IMPORT_OR_HTML = re.compile(rf"(?s){_LITERAL}|(?P<active>(?<![^\W_])@(?=\S)|<(?=[A-Za-z/!?])(?!https?://))")
_LINK = re.compile(rf"(?s){_LITERAL}|(?P<active>(?<=\])[(:])")
_IMPORT_AFTER_SPACE = re.compile(r"(?<=\s)@(?=\S)(?![a-z][a-z-]*/[a-z][a-z-]*[`\s])")  # except a scoped npm package
_BLOCK_START = re.compile(r"^(?=[#>]|[-=~*_]{3}|```[^`]*$)")
_HEADING = re.compile(r"(?m)^ {0,3}(?=#{1,6}(?:\s|$)|[-=]+[ \t]*$)")


@lru_cache(maxsize=1 << 12)  # a sweep quotes the same few names repeatedly
def format_code(text: str) -> str:
    """Return `text` as one inline code span."""
    return sanitize_markdown("`" + collapse_whitespace(text).replace("`", "'") + "`")


def format_inline(text: str) -> str:
    """Return `text` as part of one line: code spans are preserved; blocks, links and HTML are escaped."""
    line = _BLOCK_START.sub(r"\\", collapse_whitespace(text))
    # An unmatched backtick would pair with one later in the line.
    line = _LINK.sub(lambda match: match[0].replace("`", "'") if match[0] == match["ticks"] else match[0], line)
    return sanitize_markdown(_LINK.sub(_escape_match, line))


def format_block(text: str) -> str:
    """Return `text` with its lines, lists and code preserved; headings, links and HTML are escaped."""
    text = _map_prose(strip_invisible_characters(text).strip(), lambda block: _HEADING.sub(r"\g<0>\\", block))
    return sanitize_markdown(_map_prose(text, lambda block: _LINK.sub(_escape_match, block)))


def collapse_whitespace(text: str) -> str:
    return " ".join(strip_invisible_characters(text).split())


def strip_invisible_characters(text: str) -> str:
    """Remove control and zero-width characters from `text`, and normalize its line breaks."""
    return _INVISIBLE.sub("", _LINE_BREAK.sub("\n", text))


def sanitize_markdown(markdown: str, *, is_skill: bool = False) -> str:
    """Escape inline commands, file imports and raw HTML in `markdown`, and close an unterminated fence. Idempotent.

    A skill is expanded like a prompt, so with `is_skill` an import is also escaped inside a code span.
    """

    def escape_block(block: str) -> str:
        block = _IMPORT_OR_HTML.sub(_escape_match, block)
        return _IMPORT_AFTER_SPACE.sub(r"\\@", block) if is_skill else block  # shells also read `\@` as `@`

    return _map_prose(
        _EXPORT_MARKER.sub("<! ", _COMMAND.sub(r"\g<0> ", strip_invisible_characters(markdown))), escape_block
    )


def strip_code(markdown: str) -> str:
    """Return the plain text of `markdown`, without code blocks and code spans."""
    blocks = [token.content for token in get_block_parser().parse(markdown) if token.type == "inline"]
    return "\n".join(_LINK.sub(lambda match: " " if match["ticks"] else match[0], block) for block in blocks)


@cache
def get_block_parser() -> MarkdownIt:
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark", {"html": False}).disable(["inline", "text_join"])


def _map_prose(markdown: str, transform: Callable[[str], str]) -> str:
    """Apply `transform` to each block of `markdown` outside fenced code, and close an unterminated fence."""
    if "\n" not in markdown and "```" not in markdown and "~~~" not in markdown:
        return transform(markdown)
    lines = markdown.split("\n")
    tokens = get_block_parser().parse(markdown + "\n\n.")  # only an unterminated fence absorbs the sentinel
    boundaries = {0, len(lines), *(index for token in tokens for index in token.map or () if index < len(lines))}
    fence_starts = {token.map[0] for token in tokens if token.type == "fence" and token.map}
    blocks = [
        (str if start in fence_starts else transform)("\n".join(lines[start:end]))
        for start, end in pairwise(sorted(boundaries))
    ]
    return "\n".join([*blocks, tokens[-1].markup] if tokens[-1].type == "fence" else blocks)


def _escape_match(match: re.Match[str]) -> str:
    return "\\" + match[0] if match["active"] else match[0]
