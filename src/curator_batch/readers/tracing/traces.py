"""The span model of all tracing formats, and the reader that builds one run from each trace."""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import Any, Literal

from msgspec import Struct

from curator_batch.readers.chat.messages import ChatConversation
from curator_batch.readers.io.limits import MAX_BUFFERED_BYTES, MAX_DOCUMENT_BYTES
from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.fields import fill_run
from curator_batch.readers.normalization.times import EPOCH, get_duration_ms, set_time_range
from curator_batch.readers.normalization.values import Json, to_label, to_text
from curator_batch.readers.reader import PendingRun, Reader
from curator_batch.readers.run import Request, Run, ToolCall, UserTurn
from curator_batch.readers.tracing.payloads import (
    REDACTION_PLACEHOLDERS,
    extract_last_user_message,
    extract_messages,
    parse_arguments,
    parse_result,
)
from curator_batch.settings.sources import Source

# Exceptions that LangGraph, Strands and Pydantic AI raise to suspend a run, usually for approval, or to hand it off.
_CONTROL_FLOW_EXCEPTION = re.compile(
    r"^(?:[\w.]{1,99}\.)?(?:Graph(?:Interrupt|BubbleUp|Drained)|NodeInterrupt|ParentCommand|InterruptException)\b"
    r"|^pydantic_ai\.exceptions\.(?:ApprovalRequired|CallDeferred)\b|^[(\[]Interrupt\(value=",
    re.M,
)
_UNKNOWN_TYPE = "a span has an unknown type and may be a tool call; the rest of its trace is kept"
Kind = Literal["tool", "model", "agent", "user", "assistant"]


class Span(Struct, gc=False):
    """A span parsed from one record. Omitted fields keep their defaults and may be set by `merge_span`."""

    id: str
    parent_id: str | None = None
    start: datetime | None = None
    end: datetime | None = None
    kind: Kind | None = None
    name: str | None = None  # the tool name
    input: Any = None  # decoded only when it is needed
    output: Any = None
    call_id: str | None = None
    error: str | None = None  # None unless the span failed; may be empty
    error_type: str | None = None
    model: str | None = None
    usage: Request | None = None
    fields: Json | None = None  # run-level fields
    duration_ms: int | None = None  # for a format that logs no `end`
    is_root: bool = False
    is_incomplete: bool = False  # a call that was suspended, rejected or cancelled: neither success nor failure
    has_unknown_type: bool = False  # the span may be an unrecognised tool call
    line: int = 0  # in the file in which its trace starts

    def merge_span(self, later: Span) -> None:
        """Overwrite this span's fields with those set in `later`, which has the same span id."""
        self.parent_id, self.is_root = later.parent_id or self.parent_id, later.is_root or self.is_root
        self.start, self.end = later.start or self.start, later.end or self.end
        self.kind, self.name = later.kind or self.kind, later.name or self.name
        self.call_id, self.error_type = later.call_id or self.call_id, later.error_type or self.error_type
        self.model, self.usage = later.model or self.model, later.usage or self.usage
        self.is_incomplete |= later.is_incomplete
        self.has_unknown_type |= later.has_unknown_type
        self.input = self.input if later.input is None else later.input
        self.output = self.output if later.output is None else later.output
        self.error = self.error if later.error is None else later.error
        self.fields = self.fields | later.fields if self.fields and later.fields else later.fields or self.fields


class Trace(Struct):
    file: str
    line: int
    spans: dict[str, Span] = {}
    fields: Json = {}  # run-level fields from scores and the trace record
    request: Any = None
    first_prompt: Span | None = None
    last_prompt: Span | None = None


class TraceReader(Reader):
    max_record_bytes = MAX_DOCUMENT_BYTES
    max_file_bytes = MAX_BUFFERED_BYTES

    _traces: dict[str, Trace] = {}
    _file: str = ""  # the location of the current record
    _line: int = 0
    _invalid_span_count: int = 0

    def read_record(self, record: bytes, file: str, line: int) -> None:
        self._file, self._line, self._invalid_span_count = file, line, 0
        self.add_record(record)
        if self._invalid_span_count:  # raised last, so that the valid spans are still read
            raise ValueError(f"a trace id or span id is missing in {self._invalid_span_count} of the record's spans")

    def add_record(self, record: bytes) -> None:
        raise NotImplementedError

    def get_trace(self, trace_id: str) -> Trace:
        return self._traces.get(trace_id) or self._traces.setdefault(trace_id, Trace(self._file, self._line))

    def add_span(self, trace_id: str | None, span: Span) -> None:
        if not trace_id or not span.id:
            self._invalid_span_count += 1
            return
        trace = self._traces.get(trace_id) or self.get_trace(trace_id)
        span.line = self._line if self._file == trace.file else 0
        if span.error is not None and _has_control_flow_exception(span):
            span.error, span.is_incomplete = None, True
        if (known := trace.spans.setdefault(span.id, span)) is not span:
            known.merge_span(span)
        if known.kind is None:
            if known.start and not known.is_root:
                known.input = known.output = None
        elif known.kind == "model" and known.input is not None:
            _prune_prompts(trace, known)

    def filter_runs(self, run_id_filter: Callable[[str], bool]) -> None:
        self._traces = {id: trace for id, trace in self._traces.items() if run_id_filter(id)}

    def flush_runs(self) -> Iterator[PendingRun]:
        for trace_id in list(self._traces):
            trace = self._traces.pop(trace_id)
            yield trace.file, trace.line, partial(_build_run, trace_id, trace, self.source)


def _get_sort_key(span: Span) -> tuple[datetime, datetime]:
    return span.start or EPOCH, span.end or EPOCH


def _has_control_flow_exception(span: Span) -> bool:
    last_exception = (span.error or "").rpartition("Traceback (most recent call last)")[2]
    return bool(_CONTROL_FLOW_EXCEPTION.search(f"{span.error_type}\n{last_exception}"))


def _prune_prompts(trace: Trace, span: Span) -> None:
    """Clear the payload of `span` unless it is the first or last prompt in `trace`: prompts repeat the history."""
    first, last = trace.first_prompt or span, trace.last_prompt or span
    trace.first_prompt = span if _get_sort_key(span) < _get_sort_key(first) else first
    trace.last_prompt = span if _get_sort_key(span) >= _get_sort_key(last) else last
    for other in (span, first, last):
        if other is not trace.first_prompt and other is not trace.last_prompt:
            other.input = other.output = None


def _build_run(trace_id: str, trace: Trace, source: Source) -> Run:
    spans = sorted(trace.spans.values(), key=_get_sort_key)
    root = next(filter(attrgetter("is_root"), spans), None)
    run = Run(run_id=trace_id, is_partial=True)
    run.is_fragment = not trace.request and not any(span.kind or span.usage for span in spans)
    _add_events(Conversation(run), trace, spans, root)
    unknown_lines = {span.line for span in spans if span.has_unknown_type and not span.kind}
    run.unread += [(line, _UNKNOWN_TYPE) for line in sorted(unknown_lines)]
    run.requests = _collect_requests(trace, spans)
    models = [span for span in spans if span.model and span.kind == "model"]  # small requests may use another model
    run.model = max(models, key=lambda span: span.usage.input_tokens if span.usage else 0).model if models else None
    set_time_range(run, [span.start for span in spans] + [span.end for span in spans])
    if root and root.error is not None and root.kind != "tool" and not run.is_fragment:
        run.outcome, run.error_type, run.error = "failure", root.error_type, root.error
    fields: Json = {}
    for span in (*reversed(spans), root):  # the root takes precedence, then the earliest span
        if span and span.fields:
            fields |= span.fields
    fields |= trace.fields
    # On another span, an attribute such as `passed` describes only that step.
    if "verdict" in trace.fields or (root and root.fields and "verdict" in root.fields):
        fields.setdefault("status", fields["verdict"])
    if run.started_at:
        fields.pop("started_at", None)
    # The turns of one conversation are separate traces but count as one occurrence.
    run.task_id, service = to_label(fields.get("session")), to_label(fields.get("service"))
    run.agent = None if service and service.startswith("unknown_service") else service
    return fill_run(run, fields, source)


def _add_events(conversation: Conversation, trace: Trace, spans: list[Span], root: Span | None) -> None:
    tools = {span.id: span for span in spans if span.kind == "tool"}
    request = extract_last_user_message(trace.request) or extract_last_user_message(
        root.input if root and root.kind != "tool" else None
    )
    prompt = trace.first_prompt if not request or not tools else None
    prompt_request = extract_last_user_message(extract_messages(prompt.input)) if prompt else ""
    agents = (extract_last_user_message(span.input) for span in spans if span.kind == "agent")
    conversation.add_user_turn(request or prompt_request or next(filter(None, agents), ""))
    history = ChatConversation(Run(run_id=""))
    if trace.last_prompt and (not tools or any(span.input is None and span.output is None for span in tools.values())):
        history.add_messages(extract_messages(trace.last_prompt.input))
    if history.calls_by_id and not tools:
        # Without tool spans, calls appear only in prompts. Calls before the request belong to another run.
        events = history.run.events
        turns = (
            index for index, event in enumerate(events, 1) if type(event) is UserTurn and event.text == prompt_request
        )
        conversation.run.events += events[max(turns, default=0) :]
        conversation.run.unread += history.run.unread
    for span in spans:
        if span.kind == "tool":
            # A framework and the library that it calls may each record the same call.
            parent = tools.get(span.parent_id or "", span)
            if parent is span or parent.name != span.name:
                _add_call(conversation, span, history.calls_by_id.get(span.call_id))
        elif span.kind in ("user", "assistant") and span.input not in REDACTION_PLACEHOLDERS:
            add_turn = conversation.add_user_turn if span.kind == "user" else conversation.add_assistant_turn
            add_turn(to_text(span.input), span.line)


def _add_call(conversation: Conversation, span: Span, history_call: ToolCall | None) -> None:
    """Append the tool call in `span`, taking a missing input or output from `history_call`."""
    call = conversation.add_call(None, span.name or "", parse_arguments(span.input), span.line)
    call.output, call.is_error = parse_result(span.output)
    call.started_at = span.start
    call.duration_ms = get_duration_ms(span.start, span.end) if span.end else span.duration_ms
    if history_call:
        call.input = history_call.input if call.input is None else call.input
        call.output, call.is_error = call.output or history_call.output, call.is_error or history_call.is_error
    if span.is_incomplete:
        call.output, call.is_error, call.has_result = "", None, False
    elif span.error is not None:
        _set_call_error(call, span)
    elif span.output is None and not call.output:
        call.has_result = bool(span.end) or span.duration_ms is not None


def _set_call_error(call: ToolCall, span: Span) -> None:
    call.is_error = True
    if not call.output:
        call.output = span.error or span.error_type or ""
    elif span.error and span.error not in call.output:
        call.output += f"\n{span.error}"


def _collect_requests(trace: Trace, spans: list[Span]) -> list[Request]:
    """Return the token usage in `spans`, excluding wrapper and parent spans that repeat a child's usage."""
    usage_spans = [span for span in spans if span.usage]
    ancestor_ids: set[str] = set()
    wrappers: set[str] = set()
    for span in usage_spans:
        parent = trace.spans.get(span.parent_id or "")
        if parent and parent is not span and parent.kind == "model":
            wrappers.add(parent.id)
        while parent and parent.id not in ancestor_ids:
            ancestor_ids.add(parent.id)
            parent = trace.spans.get(parent.parent_id or "")
    requests = []
    for span in usage_spans:
        if span.usage and span.id not in (wrappers if span.kind == "model" else ancestor_ids):
            span.usage.model = span.model
            requests.append(span.usage)
    return requests
