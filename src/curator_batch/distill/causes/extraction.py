"""Extracts the text that states why a call failed."""

import re
from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from curator_batch.distill.causes import keywords
from curator_batch.distill.causes.json_errors import format_error, is_error_body, parse_body
from curator_batch.distill.causes.matching import Entry, match_catalog
from curator_batch.distill.causes.output import TRACEBACK_HEADER

TRACEBACK = "last exception of a traceback"
JSON_BODY = "message of a JSON body"

_EDGE_LINES = 80
_HEAD_LINES = 3
_MAX_CONTINUATION_LINES = 3
_EXCEPTION = re.compile(
    r"(?:\n  .*\n(?=[\w.]+(?:: |:?\n|\Z))|\nE? *(?=[\w.]*(?:Error|Exception)(?::|\n|\Z)))"
    r"(?:[A-Za-z_][\w.]*\.)?(?P<message>[A-Za-z].*(?:\n.*){0,3})"
)
# Warnings, stack frames, quoted source and passed tests.
_CONTEXT_LINE = re.compile(
    r"""\s*(?:(?:\S+:\s+){0,2}(?:\[|npm\ )?(?i:warn(?:ing)?|notice|note|hint|help|info|debug|deprecat\w+)\b
    |\S+\ \w*Warning:|[\d\[][\d\ :/.,TZ\]-]{8,40}\[?(?:INFO|DEBUG|WARN)|at\ \S.*(?:\)|:\d+)$|File\ ".*",\ line
    |\d*\ *[|│]|>\ |\d+[→\t]|=\ |-->|raise\ |throw\ |[-+](?:\ \ |\t)|✓|✔|PASS\b|ok\s)""",
    re.X,
)
_SUMMARY_LINE = re.compile(
    r"""exit(?:ed)?\ (?:with\ )?(?:non-zero\ )?(?:exit\ )?(?:code|status)|\*\*\*\ \[|ELIFECYCLE|aborting\ due
    |^\W*(?:error:?\ )?(?:\w+\W+){0,2}(?:failed|failure|errors?)\W*$|\b\d+\ errors?\b|command\ failed|\(code\ \d+\)$
    |complete\ log|due\ to\ previous|something\ went\ wrong\W*$|^usage:|^Traceback|^try\ .*--help|exiting\ now""",
    re.I | re.X,
)
_ERROR_LINE = re.compile(
    r"(?:^|[\s\[:])(?:(?i:error|fatal|panic|fehler|erreur|ошибка)(?:\[\w+\])?\ ?[:\]!]|ERROR\b|FATAL\b|ERR_[A-Z_]+"
    r"|[\w.]*(?:Error|Exception)(?: \[\w+\])?:)|^(?:E:|[✗✘×❌]|Error\b|错误)"
)
_PROGRAM_LINE = re.compile(r"[a-z][\w./ -]{0,120}: (?:\S+ ){0,2}[a-z]+ [a-z]+")  # `program: some words`
_NESTED_EXCEPTION = re.compile(r"(?<=:) (?=[A-Z]\w+Error: )")  # catalog patterns expect it to start a line
_NESTED_CAUSE = re.compile(r"(?i)^\W*(?:caused by|cause|reason|details?):")


class Finding(Struct, frozen=True, gc=False):
    """A cause before redaction and masking."""

    text: str
    reason: str
    entry: Entry | None = None
    matched_text: str = ""  # the whole lines that `entry` matches

    @property
    def family(self) -> str | None:
        return self.entry.family if self.entry else None

    @property
    def is_conclusive(self) -> bool:
        """True if this finding indicates a failure even when the exit code is 0."""
        return self.reason == TRACEBACK or (self.entry is not None and self.entry.despite_success)


def extract_cause(text: str, *, is_log: bool, exit_code: int | None = None) -> Finding:
    """Return the cause in `text`: on any line if `is_log`, else near its start. Fall back to `exit_code`."""
    if finding := extract_known_cause(text, is_log):
        return finding
    fallback = f"Exit code {exit_code}" if exit_code else "Failed with no message"
    by_exit_code = match_catalog(fallback, _is_cause)
    selected = _select_cause_line(text, is_log) if text != "Error" else None
    if selected and (not by_exit_code or _ERROR_LINE.search(selected[0])):
        return _extract_json_error(selected[0], is_log) or Finding(*selected)
    return Finding(fallback, "no line tells why", *by_exit_code or ())


def find_known_message(text: str, accept: Callable[[Entry, str], object]) -> Finding | None:
    match = match_catalog(text, accept)
    return Finding(match[1], "line with a known phrase", *match) if match else None


@lru_cache(maxsize=512)
def extract_known_cause(text: str, is_log: bool) -> Finding | None:
    """Return the `override` entry that matches `text`, else its last exception, JSON error or other catalog entry."""
    finding = find_known_message(text if is_log else _NESTED_EXCEPTION.sub("\n", text), _is_cause)
    entry = finding.entry if finding else None
    if entry and entry.rank == "override":
        return finding
    start = max(text.rfind(TRACEBACK_HEADER), text.rfind("Traceback:\n"))
    if start >= 0 and (exception := _EXCEPTION.search(text, start)):
        lines = exception["message"].split("\n")
        match = match_catalog(exception["message"], lambda _, matched: matched.startswith(lines[0]))
        line = " ".join(lines[: 1 + lines[0].endswith(":")])
        return Finding((_extract_json_error(line, is_log=False) or Finding(line, "")).text, TRACEBACK, *match or ())
    if not (entry and (is_log or entry.family == "invalid-argument")) and (body := _extract_json_error(text, is_log)):
        return body
    if finding and entry and (entry.rank == "wrapper" or not (is_log or entry.is_specific)):
        return Finding(*_select_cause_line(text, is_log) or (finding.text, finding.reason), entry, finding.text)
    following = [line.strip() for line in text.partition(finding.text)[2].split("\n") if line] if finding else []
    if finding and following and keywords.CHOICE_LIST_PREFIX.match(following[0]):
        return Finding(line := _join_continuation_lines(finding.text, following, is_log), finding.reason, entry, line)
    return finding


def _extract_json_error(text: str, is_log: bool) -> Finding | None:
    prefix, body = parse_body(text)
    is_error = not is_log or keywords.FAILURE_KEYWORD.search(prefix) or is_error_body(body)
    if not (body and is_error and (error := format_error(body))):
        return None
    text = " ".join([*prefix.split(), error]).encode(errors="replace").decode()
    match = match_catalog(text, _is_cause) or match_catalog(error, _is_cause)
    return Finding((_select_cause_line(text, is_log=False) or (text,))[0], JSON_BODY, *match or ())


def _is_cause(entry: Entry, lines: str) -> bool:
    return entry.rank == "override" or not _CONTEXT_LINE.match(lines, 0, 200)


def _select_cause_line(text: str, is_log: bool) -> tuple[str, str] | None:
    """Return the cause line of `text` and the reason for selecting it, or None if no line qualifies."""
    lines = [line for line in map(str.strip, text.split("\n")) if any(map(str.isalnum, line))]
    if len(lines) == 1 and not is_log:
        return lines[0], "only line"
    lines = lines[:_EDGE_LINES] + lines[_EDGE_LINES:][-_EDGE_LINES:]
    lines = [line for line in lines if not _CONTEXT_LINE.match(line, 0, 200)] or lines
    candidates = [index for index, line in enumerate(lines) if not _SUMMARY_LINE.search(line, 0, 300)]
    head = candidates[:_HEAD_LINES]
    for reason, predicate, indexes in (
        ("first line labelled as an error", _ERROR_LINE.search, candidates if is_log else head),
        ("first line that tells of failure", keywords.FAILURE_KEYWORD.search, candidates if is_log else head),
        ("opening line that tells of trouble", keywords.has_negative_keyword, head),
        ("a program's only words", _PROGRAM_LINE.match, head if len(lines) <= _HEAD_LINES else ()),
        ("first line", lambda line: not is_log or (len(lines) == 1 and not line.isascii()), head),
        ("only a summary", _SUMMARY_LINE.search, range(len(lines))),
    ):
        if (index := next((index for index in indexes if predicate(lines[index][:300])), None)) is not None:
            return _join_continuation_lines(lines[index], lines[index + 1 :], is_log), reason
    return None


def _join_continuation_lines(line: str, following: list[str], is_log: bool) -> str:
    """Return `line` joined with the first `following` lines that give a nested cause or list the valid choices."""
    for index, next_line in enumerate(following[:_MAX_CONTINUATION_LINES]):
        if line.endswith(":") and keywords.CHOICE_LIST_PREFIX.search(line):
            return f"{line} {', '.join(choice.lstrip('-* ') for choice in following[index:])}"
        is_wrapper = not is_log and keywords.WRAPPER_CLAUSE.fullmatch(line.rpartition(": ")[2].rstrip("."))
        if line.endswith(":") or keywords.CHOICE_LIST_PREFIX.match(next_line.removeprefix("Please ")):
            line = f"{line}{'' if line[-1] in '.:' else '.'} {next_line}"
        elif is_wrapper or _NESTED_CAUSE.match(next_line):
            line = f"{line.rstrip('.')}: {_NESTED_CAUSE.sub('', next_line, count=1).strip()}".rstrip()
        else:
            break
    return line
