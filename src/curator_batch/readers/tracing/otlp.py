"""Reads OTLP/JSON traces and logs, from a collector or from Tempo."""

import base64
from typing import Any

from msgspec import Struct, convert, field
from msgspec.json import Decoder

from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.times import parse_epoch_time
from curator_batch.readers.normalization.values import Json, to_label, to_object
from curator_batch.readers.reader import Keys
from curator_batch.readers.tracing.attributes import apply_attributes, apply_events, extract_run_fields
from curator_batch.readers.tracing.claude_code_events import EVENT_PREFIX, is_tool_result, parse_event
from curator_batch.readers.tracing.payloads import REDACTION_PLACEHOLDERS
from curator_batch.readers.tracing.traces import Span, TraceReader


class _Value(Struct, gc=False):
    stringValue: Any = None
    intValue: Any = None
    doubleValue: Any = None
    boolValue: Any = None
    arrayValue: _Array | None = None
    kvlistValue: _Pairs | None = None


class _Pair(Struct, gc=False):
    key: str
    value: _Value = field(default_factory=_Value)


class _Array(Struct, gc=False):
    values: list[_Value] = []


class _Pairs(Struct, gc=False):
    values: list[_Pair] = []


class _AttributeContainer(Struct, gc=False):
    attributes: list[_Pair] | None = None


class _Event(_AttributeContainer, gc=False):
    name: str = ""


class _Span(_AttributeContainer, gc=False):
    """An OTLP span or log record."""

    traceId: Any = None
    spanId: Any = None
    parentSpanId: Any = None
    name: str = ""
    startTimeUnixNano: Any = None
    endTimeUnixNano: Any = None
    status: Json | None = None
    events: list[_Event] | None = None
    timeUnixNano: Any = None
    eventName: str | None = None
    body: _Value | None = None


class _Scope(Struct, gc=False):
    spans: list[_Span] = []
    logRecords: list[_Span] = []


class _Resource(Struct, gc=False):
    resource: _AttributeContainer | None = None
    scopeSpans: list[_Scope] = []
    instrumentationLibrarySpans: list[_Scope] = []
    scopeLogs: list[_Scope] = []


class _Export(Struct, gc=False):
    resourceSpans: list[_Resource] | None = None
    batches: list[_Resource] | None = None
    resourceLogs: list[_Resource] | None = None


_EXPORT = Decoder(_Export)


class OtlpReader(TraceReader):
    format = "otlp"

    def matches_record(self, keys: Keys) -> bool:
        if "resourceSpans" in keys or "resourceLogs" in keys:
            return True
        return "batches" in keys and b'Spans"' in bytes(keys["batches"])

    def add_record(self, record: bytes) -> None:
        export = decode_json(_EXPORT, record)
        if export.resourceSpans is None and export.batches is None and export.resourceLogs is None:
            raise ValueError("the record has no resourceSpans")
        errors: list[ValueError] = []
        for resource in (*(export.resourceSpans or export.batches or ()), *(export.resourceLogs or ())):
            attributes = _parse_pairs(resource.resource.attributes) if resource.resource else {}
            fields = extract_run_fields(attributes, self.source)
            for scope in resource.scopeSpans + resource.instrumentationLibrarySpans:
                for logged in scope.spans:
                    self.add_span(normalize_span_id(logged.traceId), self._parse_span(logged, fields))
            for log in (log for scope in resource.scopeLogs for log in scope.logRecords):
                try:
                    self._add_log_record(log, fields)
                except ValueError as error:
                    errors.append(error)
        if errors:
            raise ValueError(f"{len(errors)} of the log records could not be read: {errors[0]}")

    def _add_log_record(self, log: _Span, resource_fields: Json) -> None:
        attributes = _parse_pairs(log.attributes)
        body = str(log.body.stringValue) if log.body else ""
        if body.startswith(EVENT_PREFIX) or resource_fields.get("service") == "claude-code":
            time = parse_epoch_time(log.timeUnixNano or attributes.get("event.timestamp"), self.source)
            if span := parse_event(str(attributes.get("event.name") or log.eventName or body), attributes, time):
                if not (session_id := to_label(attributes.get("session.id") or resource_fields.get("session"))):
                    raise ValueError("a Claude Code event has no session.id")
                if not (trace := self.get_trace(session_id)).fields:  # every event repeats the run fields
                    attributes.pop("agent.name", None)  # identifies a sub-agent, not the run's agent
                    trace.fields = {"service": "claude-code"} | resource_fields
                    trace.fields |= extract_run_fields(attributes, self.source)
                self.add_span(session_id, span)
        elif is_tool_result(attributes):
            raise ValueError("a tool result is not from Claude Code; sweep that agent's own session files")
        elif log.traceId and log.spanId and (span := _parse_prompt_record(log, attributes)).input:
            self.add_span(normalize_span_id(log.traceId), span)

    def _parse_span(self, logged: _Span, resource_fields: Json) -> Span:
        id, parent_id = normalize_span_id(logged.spanId), normalize_span_id(logged.parentSpanId)
        start = parse_epoch_time(logged.startTimeUnixNano, self.source)
        end = parse_epoch_time(logged.endTimeUnixNano, self.source)
        span = Span(id or "", parent_id, start, end, is_root=not parent_id)
        apply_attributes(span, logged.name, _parse_pairs(logged.attributes), self.source)
        if (status := logged.status or {}) or logged.events:
            events = [(event.name, _parse_pairs(event.attributes)) for event in logged.events or ()]
            apply_events(span, status.get("code"), status.get("message"), events)
        span.fields = resource_fields | span.fields if span.fields else resource_fields
        return span


def _parse_prompt_record(log: _Span, attributes: Json) -> Span:
    """Return a partial span with the prompt content of `log`, to be merged with the span it refers to."""
    span = Span(normalize_span_id(log.spanId) or "", input=attributes.get("gen_ai.input.messages"))
    if log.body and (log.eventName or attributes.get("event.name")) == "gen_ai.user.message":
        content = to_object(_parse_value(log.body)).get("content")
        if content and content not in REDACTION_PLACEHOLDERS:
            span.input = [content if type(content) is dict else {"role": "user", "content": content}]
    return span


def normalize_span_id(value: Any) -> str | None:
    """Return the trace or span id `value` as lower-case hex, decoding Protobuf's base64; None if empty or zero."""
    id = value if type(value) is str else to_label(value)
    if not id or (id[0] == "0" and not id.strip("0")):
        return None
    return base64.b64decode(id).hex() if id[-1] == "=" else id.lower().removeprefix("0x")


def parse_attributes(value: Any) -> Json:
    """Return `value`, an object or a list of OTLP key-value pairs, as a dict."""
    return _parse_pairs(convert(value, list[_Pair])) if type(value) is list else to_object(value)


def _parse_pairs(pairs: list[_Pair] | None) -> Json:
    return {pair.key: pair.value.stringValue or _parse_value(pair.value) for pair in pairs or ()}


def _parse_value(value: _Value) -> Any:
    if value.intValue is not None:
        return value.intValue
    if value.kvlistValue:
        return _parse_pairs(value.kvlistValue.values)
    if value.arrayValue:
        return [_parse_value(item) for item in value.arrayValue.values]
    return value.stringValue or (value.boolValue if value.doubleValue is None else value.doubleValue)
