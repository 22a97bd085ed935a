"""Extracts the failures of a run and of its calls."""

import re
from collections.abc import Iterator

from curator_batch.distill.causes.description import GROUPING_RULE, build_cause, set_failed_command
from curator_batch.distill.causes.detection import detect_failure
from curator_batch.distill.causes.extraction import extract_cause
from curator_batch.distill.causes.matching import load_families
from curator_batch.distill.causes.output import parse_output
from curator_batch.distill.fact import Fact
from curator_batch.distill.sandbox import is_retried_outside_sandbox
from curator_batch.distill.transcript import Cause, Transcript

# An `error_type` of this form is kept verbatim; any other is treated as a message.
_ERROR_TYPE_NAME = re.compile(r"(?!.*\d{6})(?=.{1,80}$)[\w.:/-]+(?: [^\W\d]+| \d{3}\b){0,3}")


class Failure(Fact):
    table = "failure_facts"

    call_index: int | None
    line: int
    tool: str | None
    signature: str
    cause: str
    reason: str
    family: str | None
    subject: str | None
    program: str | None
    is_routine: bool
    is_transient: bool


def set_causes(transcript: Transcript) -> None:
    for call in transcript.calls:
        if finding := detect_failure(call, transcript.calls):
            call.cause = build_cause(finding, transcript, call, call.output)
    for call in transcript.calls:
        if (cause := call.cause) and is_retried_outside_sandbox(call, transcript.calls):
            cause.family, cause.is_routine, cause.is_transient = "sandbox-denied", False, False
            set_failed_command(cause, call, transcript, cause.line)


def extract_failures(transcript: Transcript) -> Iterator[Fact]:
    causes = [((call.index, call.line, call.tool), call.cause) for call in transcript.calls if call.cause]
    for location, cause in (*causes, ((None, transcript.run.source_line, None), _build_run_cause(transcript))):
        if cause:
            fields = (*location, cause.signature, cause.line, cause.reason, cause.family, cause.subject, cause.program)
            yield Failure(*fields, cause.is_routine, cause.is_transient)


def _build_run_cause(transcript: Transcript) -> Cause | None:
    """Return the cause of the failed run in `transcript`, from its `error_type` and `error`; None without either."""
    run = transcript.run
    if run.outcome == "success" or not (run.error or run.error_type):
        return None
    error_type, message = transcript.redact(run.error_type or "").strip(), parse_output(run.error or "").text
    text = ": ".join(filter(None, (error_type, message)))
    if not _ERROR_TYPE_NAME.fullmatch(error_type):
        return build_cause(extract_cause(text, is_log=False), transcript, None, text) if text else None
    cause = build_cause(extract_cause(message or error_type, is_log=False), transcript, None, text)
    family = extract_cause(error_type, is_log=False).family
    if cause.family is None and family and family not in ("not-a-failure", "unclassified", "exception"):
        cause.family, cause.is_transient = family, load_families()[family].is_transient
    cause.line = f"{error_type}: {cause.line.removeprefix(f'{error_type}: ')}" if message else error_type
    if cause.reason != GROUPING_RULE:
        signature = f"[{error_type}] {cause.signature.removeprefix(f'{error_type}: ')}"
        cause.signature, cause.reason = (signature, cause.reason) if message else (error_type, "logged error type")
    return cause
