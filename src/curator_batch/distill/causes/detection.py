"""Decides whether a call failed, independently of the harness's error flag."""

import re
from collections.abc import Sequence

from curator_batch.distill.causes.commands import PURPOSES_BY_CHECK_FAMILY, is_probe, is_read_only, prints_external_text
from curator_batch.distill.causes.extraction import Finding, extract_cause, extract_known_cause, find_known_message
from curator_batch.distill.causes.json_errors import is_error_body, parse_body
from curator_batch.distill.causes.keywords import FAILURE_KEYWORD, has_negative_keyword
from curator_batch.distill.causes.matching import Entry
from curator_batch.distill.causes.output import parse_output, translate_messages
from curator_batch.distill.tools import get_effect
from curator_batch.distill.transcript import Call
from curator_batch.parsing.programs import CHECKS
from curator_batch.parsing.steps import get_step
from curator_batch.readers.normalization.terminals import POLL_TOOL

_MAX_REJECTION_CHARS = 240
_SIGINT_AND_SIGPIPE_CODES = (130, 141)
_NO_MATCH_CODES = (None, 1, 123)  # xargs converts 1 to 123
_CONTEXT_CALLS = 10

_ERROR_PREFIX = re.compile(
    r"""\s{0,9}(?:\#+\ Result\n|\[\{"type":\ ?"text",\ ?"text":\ ?")?
    (?:<tool_(?:use_)?error>|\[(?i:error)\]|(?:\#+\ |❌\ ?)?(?:
        (?i:error|fatal|exception|failed|failure|fehler|erreur|erro|errore|ошибка|错误|エラー|오류)\ ?[:：!\n]
        |(?:Error|ERROR)\ (?!(?:handling|reporting|tracking)[^:\n]*(?:\n|\Z))
            (?:\w+ing|while|in|from|during|when|occurred|code|at|al|\(?\d+|-)(?!\w)
        |(?:MCP|API|HTTP|Tool|SQL|Validation)\ (?i:error)\b|HTTP(?:/[\d.]+)?\ [45]\d\d|[45]\d\d\ (?:Client|Server)\ Err
        |\(?[\w.]{0,60}[a-z](?:Error|Exception)[:()]|\w+\.errors\.[A-Z]\w+:|Traceback\ \(most
        |An?\ (?:\w+\ )?(?:error|exception)\ (?:has\ )?occurred|(?:Permission|Access)\ denied
        |(?:Failed|Unable)\ to\ |Could\ not\ |(?:\w{1,30}\ ){1,3}failed(?::|\ with|\.\ Traceback)
    ))""",
    re.X,
)
_REJECTION = re.compile(
    r"""(?:Unauthorized|Forbidden|(?:Invalid|Insufficient|Cannot|Missing\ required|Unknown|Unsupported)\ [a-z].*
    |(?:Rejected:|Refused:|Sorry,|No\ such\ |No\ \w+\ (?:matches|exists|found\ with)\ ).*
    |(?:Ungültig|Unbekannt|Impossible\ d|No\ se\ (?:pudo|puede|encontr)|Não\ foi\ possível).*
    |[45]\d\d:?\ (?:(?:Bad|Not|Method|Too|Internal|Service|Gateway)\ [A-Z]|Unauth|Forbidden|Conflict|Gone|Unproc).*
    |(?:[A-Z]{2,20}_){0,4}(?:INVALID|MALFORMED|MISSING|ERROR|DENIED|EXCEEDED|NOT_FOUND)[A-Z_]{0,40}:\ .*
    |[\w\ #'@.-]{1,80}\ (?:not\ (?:found|provided|(?:a\ )?valid)|does\ not\ exist|is\ invalid|must\ be\ one\ of
        |nicht\ gefunden|introuvable)\b.*
    )\.?\s?""",
    re.X,
)
# A lookup may return these words as data. From a mutating tool they mean that nothing changed.
_CONSTRAINT_VIOLATION = re.compile(
    r"""(?i)(?:(?!success|sent\b|[a-z]*[a-df-z]ed\b)[\w#'`@$-]{1,40}\ ){0,6}
    (?:must|cannot|can't|can\ only|could\ not|exceeds|(?:is|are)\ required|already|not\ (?:allowed|permitted|enough
        |available|eligible|supported|authori[sz]ed|authenticated|logged)|(?:does|do)\ not\ (?:have|match))\b""",
    re.X,
)
_ENVELOPE_PREFIX = re.compile(r"""\[?\{\s*["'](?:err|succ|ok|status|code|message|detail|jsonrpc|is_?[eE]rr|type)""")
_ERROR_FIELD = re.compile(r"""rr(?:or\w{0,8})?["']: ?[^n\sN]|["']: ?(?:[fF]alse|["']?[45]\d\d\b|["'](?i:err|fail))""")
_ERROR_SUBSTRINGS = (
    *("rror", "ERR", "ELIFE", "FAIL", "fail", "not found", "o such file", "fatal", "denied", "not permitted", "panic"),
    *("(eval):", "zsh:", "bash: ", "option", "issues:", "CONFLICT", "nknown", "ignored by", "ormat"),
)
_DIAGNOSTIC_LINE = re.compile(r"(?m)^(?:[\w/()-]+:(?:\d+:|cd:| )|.{0,40}timed out|\[Request)")
_SHELL_PREFIX = re.compile(r"(?:\S*/)?(?:(?:ba|z|da|fi)?sh|\(eval\)):")
_USER_REPLY = re.compile(r"(?i)(?:(?:please|wait|no,|ok|so|actually|can you|don'?t)|.*\b(?:let's|we|I'[dm]))\b.*|.*\?")
_HIDES_EXIT_CODE = re.compile(r"[|;\n]|(?<![&>])&(?![&>])")
_MARKDOWN_WITH_CODE = re.compile(r"(?m)^(?:[-*>#|│]|\d+\. |[A-Z][a-z]* [a-z`])[^`\n]*`[^`\n]+`.*")


def detect_failure(call: Call, calls: Sequence[Call]) -> Finding | None:
    """Return the finding for `call` if it failed, or None. Earlier items of the run's `calls` must have `cause` set."""
    finding = _detect_failure_in_output(call, call.output)
    if finding and call.commands:
        nearby = calls[max(0, call.index - _CONTEXT_CALLS) : call.index + _CONTEXT_CALLS]
        if _is_shell_startup_message(finding.text, nearby):
            finding = _detect_failure_in_output(call, call.output.replace(finding.text, ""))
        if finding and finding.family == "missing-file" and _is_expected_absence(call, finding.text, nearby):
            return None
    return None if finding is None or finding.family == "not-a-failure" else finding


def _detect_failure_in_output(call: Call, output: str) -> Finding | None:
    if call.is_error or call.exit_code or (call.role == "other" and _is_error_result(call)):
        return _detect_flagged_failure(call, output)
    if call.role == "shell":
        return _detect_unflagged_shell_failure(call, output)
    # Harness tools return files and pages, so only a known message counts, and only in a log without error flags.
    is_candidate = call.role != "other" and call.is_error is None and (len(output) <= 400 or call.role == "edit")
    if not is_candidate or not has_negative_keyword(output[:120].partition("\n")[0]):
        return None
    text = parse_output(output[:1000]).text
    is_single_error = output.startswith(("Error: ", "ERROR: ", "<tool_use_error>")) and "\n" not in text
    return find_known_message(text, lambda entry, _: is_single_error or entry.is_harness_message)


def _is_error_result(call: Call) -> bool:
    output = call.output
    if output.startswith(("{", "[{")) and not output.startswith('[{"type"'):
        is_envelope = _ENVELOPE_PREFIX.match(output) or "rror" in output[:300]
        return bool(is_envelope and _ERROR_FIELD.search(output, 0, 400) and is_error_body(parse_body(output)[1]))
    if call.is_error is not None or len(output) > _MAX_REJECTION_CHARS:
        return bool(_ERROR_PREFIX.match(output))
    is_violation = get_effect(call.tool) == "change" and _CONSTRAINT_VIOLATION.match(output)
    return bool(is_violation or _REJECTION.fullmatch(output) or _ERROR_PREFIX.match(output))


def _detect_flagged_failure(call: Call, output: str) -> Finding | None:
    for value in call.arguments.values() if call.role == "other" else ():
        if isinstance(value, str) and "\n" in value.strip():  # echoed lines are not candidates for the cause line
            output = output.replace(value.strip(), value.strip().partition("\n")[0])
    parsed = parse_output(output, call.exit_code)
    exit_code, is_shell = parsed.exit_code, call.role == "shell" or call.tool == POLL_TOOL
    if is_shell and exit_code in _SIGINT_AND_SIGPIPE_CODES:
        return None
    text = translate_messages(parsed.text, exit_code) if is_shell else parsed.text
    if any(map(prints_external_text, call.commands)):
        text = _MARKDOWN_WITH_CODE.sub("", text) if exit_code else text
        if finding := _find_unquoted_error(call, text):
            return finding
    commands = [command for command in call.commands if command.program not in ("echo", "printf")]
    only_reads = bool(commands) and all(map(is_read_only, commands))
    has_probe = any(map(is_probe, commands if only_reads else commands[-1:]))
    if (has_probe and exit_code in _NO_MATCH_CODES) or (only_reads and re.search(r"2> ?/dev/null", call.script or "")):
        # A malformed search reports an error on its first line; a search without matches prints nothing.
        prefixes = ("error:", "fatal:", *(f"{command.program}: " for command in commands if command.program != "which"))
        if not (text.startswith(prefixes) and FAILURE_KEYWORD.search(text.partition("\n")[0])):
            return _find_unquoted_error(call, text) if only_reads else extract_known_cause(text, is_log=True)
    finding = extract_cause(text, is_log=is_shell, exit_code=exit_code)
    is_reply = not finding.entry and exit_code is None and _is_user_reply(call, text)
    return None if is_reply or (call.role == "search" and finding.family == "no-results") else finding


def _detect_unflagged_shell_failure(call: Call, output: str) -> Finding | None:
    """Return a failure in the `output` of `call` whose exit code is unlogged or hidden by a pipe or later command."""
    commands, has_no_status = call.commands, call.is_error is None and call.exit_code is None
    if not has_no_status and (len(commands) < 2 or not _HIDES_EXIT_CODE.search(call.script or "")):
        return None
    edges = output[:400] + output[max(400, len(output) - 800) :]
    if has_no_status and (output[:1] == "{" or "xit" in edges) and parse_output(output).exit_code:
        return _detect_flagged_failure(call, output)
    if not any(map(edges.__contains__, _ERROR_SUBSTRINGS)) and not (has_no_status and has_negative_keyword(edges[:80])):
        return None
    is_quoting = any(map(prints_external_text, commands)) or (bool(commands) and all(map(is_read_only, commands)))
    only_quotes = is_quoting and not any(get_step(command).purpose in CHECKS for command in commands)
    if only_quotes and not _DIAGNOSTIC_LINE.search(output, 0, 300):
        return None
    text = translate_messages(parse_output(output[:600] if only_quotes else output, edge_chars=1200).text)
    finding = None if only_quotes else extract_known_cause(text, is_log=True)
    if finding and finding.is_conclusive and (not is_quoting or finding.family in PURPOSES_BY_CHECK_FAMILY):
        return finding
    if is_quoting:
        return None if "||" in (call.script or "") else _find_unquoted_error(call, text[:300])
    if (has_no_status or (commands[-1].is_piped and text.startswith("error: "))) and _ERROR_PREFIX.match(text):
        return finding or extract_cause(text, is_log=True)
    has_failure_summary = finding and find_known_message(text, lambda entry, _: entry.rank == "wrapper")
    return finding if has_failure_summary or not finding else _find_unquoted_error(call, text)


def _find_unquoted_error(call: Call, text: str) -> Finding | None:
    """Return a known error in `text` from the harness, the shell or a program of `call`, ignoring quoted errors."""
    words = {word for command in call.commands for word in (command.program, *command.args) if len(word) > 1}
    is_flagged = bool(call.is_error or call.exit_code)

    def is_error_from_call(entry: Entry, line: str) -> object:
        if entry.is_harness_message:
            return is_flagged or entry.rank == "override"
        prefix, _, message = line.partition(":")
        is_program = prefix.strip().rpartition("/")[2] in words or (prefix == "fatal" and "git" in words)
        if text.startswith(line) and (is_program or prefix == "(eval)"):
            return True
        is_about_call = is_flagged or any(word in message for word in words)
        return is_about_call and prefix != "fatal" and (is_program or _SHELL_PREFIX.match(line))

    return find_known_message(text, is_error_from_call)


def _is_user_reply(call: Call, text: str) -> bool:
    """Return True if `text` is what the user typed on declining `call`, which some harnesses log as its error."""
    is_tool_message = call.role in ("other", "web") or "_error>" in call.output[:20] or FAILURE_KEYWORD.search(text)
    is_statement = call.role in ("edit", "bookkeeping") and text.isascii() and not has_negative_keyword(text)
    return not is_tool_message and " " in text[:600] and bool(is_statement or _USER_REPLY.fullmatch(text))


def _is_shell_startup_message(line: str, calls: Sequence[Call]) -> bool:
    """Return True if two different programs in `calls` succeeded and printed `line` near the start of their output."""
    succeeded = (call for call in calls if not call.is_error and not call.exit_code and len(call.commands) == 1)
    reported = (call for call in succeeded if call.is_error is not None or call.exit_code is not None)
    return len({call.commands[0].program for call in reported if line in call.output[:400]}) > 1


def _is_expected_absence(call: Call, line: str, calls: Sequence[Call]) -> bool:
    """Return True if `line` is from `call` checking a path that `calls` deleted, or failed on because it existed."""
    checks = (command for command in call.commands if command.program in ("ls", "stat"))
    paths = [path for check in checks if line.startswith(check.program) for path in check.args if path in line]
    for earlier in (other for other in calls if paths and other.index <= call.index):
        deleted = [path for command in earlier.commands if command.program in ("rm", "rmdir") for path in command.args]
        conflict = earlier.output[:400] if earlier.cause and re.search(r"exists|\block", earlier.cause.line) else ""
        if any(path in deleted or path in conflict for path in paths):
            return True
    return False
