"""Extracts tool calls from JavaScript source code without running it."""

import re
from contextlib import suppress
from itertools import islice
from typing import Any

from curator_batch.readers.normalization.decoding import ANY, decode_json

# An unterminated string or comment runs to the end, which prevents backtracking.
_TOKEN = re.compile(
    r""""(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?"""
    r"|//[^\n]*+|/\*.*?(?:\*/|\Z)|-?[\w$.]++|\S",
    re.S,
)
_ESCAPE = re.compile(r'\\(.)|["\n\r\t]', re.S)
_AS_JSON = {'"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t", "\\x": "\\u00", "\\\n": ""}
_SCALAR = re.compile(r"true|false|null|-?\d[\d_.e]*")
_MAX_TOKEN_COUNT = 20_000
_MAX_REUSED_LENGTH = 200  # a longer constant is substituted only once, which bounds the output size


def parse_tool_calls(script: str) -> list[tuple[str, Any]]:
    """Return each `tools.NAME(...)` in `script` with its argument, or with None if that is not a literal."""
    all_tokens = (match[0] for match in islice(_TOKEN.finditer(script), _MAX_TOKEN_COUNT))
    tokens = [token for token in all_tokens if token[:2] not in ("//", "/*")]
    constants: dict[str, str] = {}
    calls = []
    for index, token in enumerate(tokens):
        if (
            token == "const"
            and tokens[index + 2 : index + 5 : 2] == ["=", ";"]
            and (text := _convert_string_to_json(tokens[index + 3]))
        ):
            constants[tokens[index + 1]] = text
        elif token.startswith("tools.") and tokens[index + 1 : index + 2] == ["("]:
            calls.append((token.removeprefix("tools."), _parse_argument(tokens, index + 2, constants)))
    return calls


def _parse_argument(tokens: list[str], start: int, constants: dict[str, str]) -> Any:
    """Parse the literal at `tokens[start]` by rewriting it as JSON."""
    parts = []
    for index in range(start, len(tokens) - 1):
        token, next_token = tokens[index], tokens[index + 1]
        if token == ")":
            break
        if token in "{}[]:,":
            parts.append("" if token == "," and next_token in "}])" else token)
        elif text := _convert_string_to_json(token):
            parts.append(text)
        elif next_token == ":":
            parts.append(f'"{token}"')
        elif token in constants:
            parts.append(constants[token] if len(constants[token]) <= _MAX_REUSED_LENGTH else constants.pop(token))
        elif _SCALAR.fullmatch(token):
            parts.append(token.replace("_", ""))
        else:
            return None
    with suppress(ValueError):
        return decode_json(ANY, "".join(parts) or "{}")
    return None


def _convert_string_to_json(token: str) -> str | None:
    """Return the string literal `token` as JSON, or None if it is not a string or is an interpolated template."""
    if token[0] not in "\"'`" or (token[0] == "`" and "${" in token.replace("\\$", "")):
        return None
    return f'"{_ESCAPE.sub(_convert_escape_to_json, token[1:-1])}"'


def _convert_escape_to_json(escape: re.Match[str]) -> str:
    if escape[0] in _AS_JSON:
        return _AS_JSON[escape[0]]
    return escape[0] if escape[1] in '"\\bfnrtu' else escape[1]
