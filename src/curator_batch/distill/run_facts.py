"""Builds the facts that every run has: one for the run, one per tool call and one per model request."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import json, msgpack, structs
from xxhash import xxh3_64_intdigest

from curator_batch.distill.fact import Fact
from curator_batch.distill.transcript import Transcript
from curator_batch.keys import hash_key
from curator_batch.readers.run import AssistantTurn, Run, ToolCall, UserTurn

_encode, _pack = json.Encoder().encode, msgpack.Encoder().encode
_END_CHARS = 250


class RunFact(Fact):
    table = "run_facts"

    run_key: int
    name_key: int
    scope_key: int
    parent_key: int | None
    task_key: int | None
    digest: int
    run_id: str
    company: str | None
    department: str | None
    project: str | None
    agent: str | None
    user_key: str | None
    model: str | None
    task_id: str | None
    parent_run_id: str | None
    workflow: str | None
    skills: list[str]
    outcome: str
    started_at: datetime | None
    ended_at: datetime | None
    event_count: int
    turn_count: int
    call_count: int
    failure_count: int
    request_count: int
    input_tokens: int | None
    output_tokens: int | None
    read_chars: int
    written_chars: int
    source_line: int
    agent_version: str | None


class CallFact(Fact):
    table = "call_facts"

    call_index: int
    line: int
    turn: int
    uid: int | None
    tool: str
    role: str
    is_flagged: bool
    is_failure: bool
    text_chars: int
    called_at: datetime | None
    duration_ms: int | None


class RequestFact(Fact):
    table = "request_facts"

    uid: int | None
    model: str | None
    input_tokens: int
    output_tokens: int
    cached_tokens: int
    cache_write_tokens: int
    cache_write_1h_tokens: int


def get_run_key(run: Run) -> int:
    return _hash_run_id(run, run.run_id)


def get_parent_key(run: Run) -> int | None:
    return _hash_run_id(run, run.parent_run_id) if run.parent_run_id else None


def _hash_run_id(run: Run, run_id: str) -> int:
    return hash_key(run.company, run.department, run_id, *filter(None, [run.id_namespace]))


def build_run_fact(transcript: Transcript, user_key: str | None) -> RunFact:
    run, calls, redact = transcript.run, transcript.calls, transcript.redact.redact_name
    scope = (run.company, run.department)
    turns = sum(type(event) is UserTurn for event in run.events)
    has_counts = bool(run.requests) or run.input_tokens is not None
    read_chars, written_chars = (0, 0) if has_counts else _count_model_chars(run)
    return RunFact(
        get_run_key(run),
        hash_key(run.run_id),
        hash_key(*scope),
        get_parent_key(run),
        hash_key(*scope, "task", run.task_id) if run.task_id else None,
        _hash_content(run),
        redact(run.run_id),
        run.company and redact(run.company),
        run.department and redact(run.department),
        run.project and redact(run.project),
        run.agent and redact(run.agent),
        user_key,
        run.model,
        run.task_id and redact(run.task_id),
        run.parent_run_id and redact(run.parent_run_id),
        run.workflow,
        run.skills,
        run.outcome,
        run.started_at or run.ended_at,
        run.ended_at,
        len(run.events),
        turns,
        len(calls),
        sum(call.cause is not None for call in calls),
        len(run.requests) or len(calls) + max(turns, 1),
        run.input_tokens,
        run.output_tokens,
        read_chars,
        written_chars,
        run.source_line,
        run.agent_version,
    )


def extract_calls_and_requests(transcript: Transcript) -> Iterator[Fact]:
    run = transcript.run
    events: list[Any] = run.events
    for call in transcript.calls:
        event = events[call.event_index]
        yield CallFact(
            call.index,
            call.line,
            call.turn,
            _hash_uid(event.uid),
            call.tool,
            call.role,
            bool(call.is_error),
            call.cause is not None,
            len(call.output),
            event.started_at,
            event.duration_ms,
        )
    for request in run.requests:
        counts = request.input_tokens, request.output_tokens, request.cached_tokens, request.cache_write_tokens
        yield RequestFact(_hash_uid(request.uid), request.model or run.model, *counts, request.cache_write_1h_tokens)


def _hash_uid(uid: str | None) -> int | None:
    return xxh3_64_intdigest(uid.encode()) >> 1 if uid else None


def _hash_content(run: Run) -> int:
    """Hash `run` without its source location. For speed, only the length and both ends of a long output are hashed."""
    events = [
        _truncate_output(event) if type(event) is ToolCall and len(event.output) > 4 * _END_CHARS else event
        for event in run.events
    ]
    return xxh3_64_intdigest(_pack(structs.replace(run, events=events, source_file="", source_line=0))) >> 1


def _truncate_output(call: ToolCall) -> ToolCall:
    return structs.replace(call, output=f"{call.output[:_END_CHARS]}{len(call.output)}{call.output[-_END_CHARS:]}")


def _count_model_chars(run: Run) -> tuple[int, int]:
    """Return the character counts that the model read and wrote in `run`. Each reply reads all earlier events."""
    context = read = written = 0
    for event in run.events:
        if type(event) is ToolCall:
            output_chars, input_chars = len(event.name) + len(_encode(event.input)), len(event.output)
        elif type(event) is AssistantTurn:
            output_chars, input_chars = len(event.text), 0
        else:
            context += len(event.text)  # type: ignore[union-attr]
            continue
        read += context
        written += output_chars
        context += output_chars + input_chars
    return read, written
