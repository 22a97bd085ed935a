"""Validates and normalizes the labels, timestamps, token counts and calls of a `Run`."""

from datetime import UTC
from unicodedata import normalize

from curator_batch.readers.normalization.decoding import unpack_json
from curator_batch.readers.normalization.fields import LABEL_FIELDS
from curator_batch.readers.normalization.terminals import POLL_TOOL, merge_polls
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.tool_output import unwrap_mcp_result
from curator_batch.readers.normalization.values import MAX_COUNT, is_serializable, stringify_large_integers
from curator_batch.readers.run import Run, ToolCall
from curator_batch.settings.sources import Source

_NORMALIZED_LABELS = {*LABEL_FIELDS, "error_type", "error"} - {"agent_version"}


def finalize_run(run: Run, source: Source) -> Run:
    run.run_id = run.run_id.strip()
    if not run.run_id:
        raise ValueError("run_id is empty")
    for name in _NORMALIZED_LABELS:
        if (text := getattr(run, name)) is not None:  # NFC makes equivalent accented names compare equal
            setattr(run, name, normalize("NFC", text.strip()) or None)
    run.company, run.department = run.company or source.company, run.department or source.department
    run.project = run.project or source.project
    if run.started_at and (run.started_at.tzinfo is not UTC or run.started_at.year <= 1970):
        run.started_at = parse_time(run.started_at, source)
    if run.ended_at and (run.ended_at.tzinfo is not UTC or run.ended_at.year <= 1970):
        run.ended_at = parse_time(run.ended_at, source)
    if run.input_tokens and not 0 <= run.input_tokens < MAX_COUNT:
        run.input_tokens = None
    if run.output_tokens and not 0 <= run.output_tokens < MAX_COUNT:
        run.output_tokens = None
    _finalize_calls([event for event in run.events if type(event) is ToolCall], source)
    return run


def _finalize_calls(calls: list[ToolCall], source: Source) -> None:
    has_polls = False
    for call in calls:
        if call.name == POLL_TOOL and call.output:
            has_polls = True
        if type(call.input) is str:
            call.input = unpack_json(call.input)
        unwrap_mcp_result(call)
        if call.started_at and call.started_at.tzinfo is not UTC:
            call.started_at = parse_time(call.started_at, source)
        if call.duration_ms and not 0 <= call.duration_ms < MAX_COUNT:
            call.duration_ms = None
    if has_polls:
        merge_polls(calls)
    for call in calls:
        if call.exit_code and not -(1 << 31) <= call.exit_code < 1 << 31:
            # Windows reports exit codes as unsigned integers.
            call.exit_code = (call.exit_code + (1 << 31)) % (1 << 32) - (1 << 31) or 1
    if not is_serializable([call.input for call in calls]):
        for call in calls:
            call.input = stringify_large_integers(call.input)
