"""Converts a tool's result to plain text of bounded size, without the harness's envelope."""

import re
from functools import cache

from msgspec import Struct

from curator_batch.distill.causes.json_errors import parse_process_result
from curator_batch.distill.causes.matching import load_table
from curator_batch.readers.normalization.tool_output import CODEX_HEADER_LINE

TRACEBACK_HEADER = "Traceback (most recent call last):"

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,40}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,400}\x07?|\(B)|[\x00-\x08\x0e-\x1f]")
_TAGS = re.compile(r"</?(?:tool_use_error|tool_error|error|bash-std(?:out|err)|std(?:out|err)|output)>")
_HEADER = re.compile(
    r"(?:(?:Error: )?Exit code (?P<status>-?\d{1,10})|Command: (?s:.{0,4000}?)(?=\n(?:Chunk ID|Wall time|Directory):)"
    rf"|(?!Command: )(?:{CODEX_HEADER_LINE})|Directory: .*|Output:|Script error:|\[error\]|)(?:\n|\Z)"
)
_MAX_HEADER_LINES = 10
_GEMINI_FIELDS = re.compile(
    r"^(?:Exit Code: (?:(?P<code>\d{1,3})|\(none\))|(?:Error|Signal|Background PIDs): \(none\)|Process Group PGID: .*"
    r"|(?:Output|Stdout|Stderr): (?:\(empty\))?)",
    re.M,
)
_TASK = r"(?:build|test|lint|typecheck|check|fmt)[\w:-]{0,20}"
# The line prefixes of task runners and image builders, and whole diagnostics from a shell's startup files.
_NOISE = re.compile(
    rf"\n(?:[@\w./-]{{1,60}}+[: ]{_TASK}: |\[{_TASK}\] |#\d+ \d+\.\d+ "
    r"|(?:\w+: )?[/~](?:\S{0,200}/)?(?:\.(?:bash|z)\w+|\.?profile|snapshot[\w-]*\.sh):.*)"
)
_LAST_CLAUSE = re.compile(r"(?m)[:：] ?([^:：\n.]{4,50})\.?$")
_SHELL_DIAGNOSTIC = re.compile(r"(?m)^(\S*sh: (?:\w+ \d+: )?[^\s:/]+): [^:\n]+\Z")


class Output(Struct, gc=False):
    text: str
    exit_code: int | None


def parse_output(output: str, exit_code: int | None = None, edge_chars: int = 4000) -> Output:
    """Return the plain text of `output` without harness headers, and the exit code in it, or else `exit_code`.

    Long output is truncated to `edge_chars` characters at each end, plus the last Python traceback between them.
    """
    if output.startswith("{") and (process := parse_process_result(output)):
        output, exit_code = process
    text = _truncate_middle(output, edge_chars).replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text or "\x08" in text or "\x00" in text:
        text = _ESCAPES.sub("", text)
    text = _TAGS.sub("", text.partition("<system-reminder>")[0].partition("Shell cwd was reset to ")[0])
    for _ in range(_MAX_HEADER_LINES):
        if not text or not (header := _HEADER.match(text)):
            break
        text, code = text[header.end() :], header["status"] or header["code"]
        exit_code = int(code) if code else exit_code
    if "Exit Code: " in text:
        exit_code = next((int(field["code"]) for field in _GEMINI_FIELDS.finditer(text) if field["code"]), exit_code)
        text = _GEMINI_FIELDS.sub("", text)
    return Output(_NOISE.sub("\n", f"\n{text}").strip(), exit_code)


def translate_messages(text: str, exit_code: int | None = None) -> str:
    """Translate shell and libc messages in `text` to English. `exit_code` 127 always means "command not found"."""
    english = _load_translations()
    text = text.replace("\xa0:", ":").replace(" : ", ": ")  # French punctuation
    text = _LAST_CLAUSE.sub(lambda match: f": {english[match[1]]}" if match[1] in english else match[0], text)
    return _SHELL_DIAGNOSTIC.sub(r"\1: command not found", text) if exit_code == 127 and "No such" not in text else text


@cache
def _load_translations() -> dict[str, str]:
    return {message: english for english, messages in load_table("translations.toml").items() for message in messages}


def _truncate_middle(output: str, edge_chars: int) -> str:
    """Truncate `output` to `edge_chars` at each end. Split at whitespace, because redaction misses partial secrets."""
    if len(output) <= 2 * edge_chars:
        return output
    parts = [output[:edge_chars]]
    traceback = output.rfind(TRACEBACK_HEADER, max(0, len(output) - 50 * edge_chars))
    if 0 <= traceback < len(output) - edge_chars:
        parts.append(output[traceback : traceback + 4 * edge_chars])
    parts = [part[: max(part.rfind("\n"), part.rfind(" "), 0)] for part in parts]
    return "\n".join([*parts, output[-edge_chars:].partition("\n")[2]])
