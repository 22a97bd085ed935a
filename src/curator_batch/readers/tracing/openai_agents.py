"""Reads the traces and spans of the OpenAI Agents SDK, as their `export` methods return them."""

import re
from collections.abc import Iterator
from operator import attrgetter
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.normalization.decoding import OBJECT, decode_json, parse_literal
from curator_batch.readers.normalization.spellings import KeywordMap
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.usage import parse_usage
from curator_batch.readers.normalization.values import Json, to_label, to_object, to_text
from curator_batch.readers.reader import Keys, PendingRun
from curator_batch.readers.tracing.attributes import extract_run_fields
from curator_batch.readers.tracing.traces import Kind, Span, TraceReader


class _SpanData(Struct, gc=False):
    type: str = ""
    name: str | None = None
    input: Any = None
    output: Any = None
    mcp_data: Any = None
    model: str | None = None
    usage: Json | None = None
    data: Any = None


class _Error(Struct, gc=False):
    message: Any = None
    data: Any = None


class _Row(Struct, gc=False):
    id: str = ""
    trace_id: str | None = None
    parent_id: str | None = None
    started_at: Any = None
    ended_at: Any = None
    span_data: _SpanData | None = None
    error: _Error | None = None


_ROW = Decoder(_Row)
_KINDS = KeywordMap[Kind]({"function": "tool", "generation": "model", "response": "model", "agent": "agent"})
_DEFAULT_WORKFLOW = "Agent workflow"
_NOT_EXECUTED = re.compile(r"Tool execution for \S+ was manually rejected|(?:Function span|Tool execution) cancelled")


class OpenAiAgentsReader(TraceReader):
    format = "openai-agents"

    def matches_record(self, keys: Keys) -> bool:
        return "span_data" in keys or ("object" in keys and "workflow_name" in keys)

    def add_record(self, record: bytes) -> None:
        row = decode_json(_ROW, record)
        if row.span_data is None:
            self._add_trace(decode_json(OBJECT, record))
            return
        self.add_span(row.trace_id, span := self._parse_span(row, row.span_data))
        if row.error and span.kind == "agent" and (name := to_label(to_object(row.error.data).get("tool_name"))):
            # A call of an unknown tool has no span; its error is on the enclosing one.
            call = Span(span.id and f"{span.id}/call", span.id, span.end, span.end, "tool", name, error=span.error)
            self.add_span(row.trace_id, call)

    def _add_trace(self, row: Json) -> None:
        if "workflow_name" not in row or not (trace_id := to_label(row.get("id"))):
            raise ValueError("the record has neither span_data nor a workflow_name and an id")
        workflow = None if row["workflow_name"] == _DEFAULT_WORKFLOW else row["workflow_name"]
        metadata = {"workflow": workflow, "session_id": row.get("group_id")} | to_object(row.get("metadata"))
        self.get_trace(trace_id).fields |= extract_run_fields(row | metadata, self.source)

    def _parse_span(self, row: _Row, data: _SpanData) -> Span:
        start, end = parse_time(row.started_at, self.source), parse_time(row.ended_at, self.source)
        span = Span(row.id, row.parent_id, start, end, _KINDS[data.type], data.name, data.input)
        if row.error:
            span.error = to_text(to_object(row.error.data).get("error") or row.error.message)
        if span.kind == "tool":
            span.output = data.output
            if data.mcp_data and type(data.output) is str and (blocks := parse_literal(data.output)):
                span.output = [blocks] if type(blocks) is dict and "type" in blocks else blocks
            # A call that awaits approval has a span with neither an output nor an error.
            span.is_incomplete = bool(_NOT_EXECUTED.match(span.error)) if span.error else span.output is None
        elif span.kind == "agent":
            span.fields = {"service": span.name}
        elif span.kind == "model":
            span.model, span.usage = data.model, parse_usage(data.usage) if data.usage else None
        elif to_object(data.data).get("sdk_span_type") == "turn":
            span.kind = "agent"
        else:
            span.has_unknown_type = data.name is not None and data.type not in ("custom", "guardrail")
        return span

    def flush_runs(self) -> Iterator[PendingRun]:
        for trace in self._traces.values():
            # Each handoff starts another agent span. The error that ends a run is on the last, or on its last turn.
            agents = sorted((span for span in trace.spans.values() if span.kind == "agent"), key=attrgetter("end"))
            last_turns = [span for span in agents[-2:-1] if span.parent_id == agents[-1].id]
            if error := next((span.error for span in last_turns + agents[-1:] if span.error), None):
                trace.fields = {"status": "failure", "error": error} | trace.fields
        return super().flush_runs()
