"""Reads OpenTelemetry traces from Jaeger's API or download."""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.times import parse_epoch_time
from curator_batch.readers.normalization.values import Json, to_count
from curator_batch.readers.reader import Keys
from curator_batch.readers.tracing.attributes import apply_attributes, apply_events, extract_run_fields
from curator_batch.readers.tracing.otlp import normalize_span_id
from curator_batch.readers.tracing.traces import Span, TraceReader


class _Tag(Struct, gc=False):
    key: str = ""
    value: Any = None


class _Log(Struct, gc=False):
    fields: list[_Tag] | None = None


class _Reference(Struct, gc=False):
    spanID: Any = None


class _Span(_Reference, gc=False):
    traceID: Any = None
    references: list[_Reference] | None = None
    operationName: str = ""
    startTime: Any = None
    duration: Any = None  # in microseconds
    tags: list[_Tag] | None = None
    logs: list[_Log] | None = None
    processID: str | None = None


class _Process(Struct, gc=False):
    serviceName: Any = None
    tags: list[_Tag] | None = None


class _Trace(Struct, gc=False):
    spans: list[_Span]
    processes: dict[str, _Process] | None = None


_TRACE = Decoder(_Trace)


class JaegerReader(TraceReader):
    format = "jaeger"

    def matches_record(self, keys: Keys) -> bool:
        return "traceID" in keys and "spans" in keys

    def add_record(self, record: bytes) -> None:
        trace = decode_json(_TRACE, record)
        fields: dict[str | None, Json] = {
            id: extract_run_fields({"service.name": process.serviceName} | _parse_tags(process.tags), self.source)
            for id, process in (trace.processes or {}).items()
        }
        for logged in trace.spans:
            self.add_span(normalize_span_id(logged.traceID), self._parse_span(logged, fields.get(logged.processID, {})))

    def _parse_span(self, logged: _Span, process_fields: Json) -> Span:
        parent_id = normalize_span_id(logged.references[0].spanID) if logged.references else None
        start, tags = parse_epoch_time(logged.startTime, self.source), _parse_tags(logged.tags)
        span = Span(normalize_span_id(logged.spanID) or "", parent_id, start, is_root=not parent_id)
        span.duration_ms = None if logged.duration is None else to_count(logged.duration) // 1000
        apply_attributes(span, logged.operationName, tags, self.source)
        status_code = "ERROR" if tags.get("error") is True else tags.get("otel.status_code")
        if status_code or logged.logs:
            events = [((fields := _parse_tags(log.fields)).get("event"), fields) for log in logged.logs or ()]
            apply_events(span, status_code, tags.get("otel.status_description"), events)
        span.fields = process_fields | span.fields if span.fields else process_fields
        return span


def _parse_tags(tags: list[_Tag] | None) -> Json:
    return {tag.key: tag.value for tag in tags or ()}
