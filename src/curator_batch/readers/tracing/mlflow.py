"""Reads MLflow traces as `Trace.to_json` writes them, in schema versions 2 and 3."""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.times import parse_epoch_time
from curator_batch.readers.normalization.values import Json, get_first_value, to_label, to_object, to_object_list
from curator_batch.readers.reader import Keys
from curator_batch.readers.tracing.attributes import (
    apply_attributes,
    apply_events,
    extract_run_fields,
    extract_score_fields,
)
from curator_batch.readers.tracing.traces import Span, TraceReader


class _Status(Struct, gc=False):
    code: Any = None
    message: Any = None


class _Span(Struct, gc=False):
    name: str = ""
    attributes: Json = {}
    events: list[Json] | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    start_time_unix_nano: Any = None
    end_time_unix_nano: Any = None
    status: _Status | None = None
    # Schema version 2
    context: Json | None = None
    parent_id: str | None = None
    start_time: Any = None
    end_time: Any = None
    status_code: Any = None
    status_message: Any = None


class _Data(Struct, gc=False):
    spans: list[_Span]


class _Trace(Struct, gc=False):
    info: Json
    data: _Data


_TRACE = Decoder(_Trace)


class MlflowReader(TraceReader):
    format = "mlflow"

    def matches_record(self, keys: Keys) -> bool:
        return "info" in keys and "data" in keys and b'"mlflow.' in bytes(keys["data"])

    def add_record(self, record: bytes) -> None:
        logged = decode_json(_TRACE, record)
        info = logged.info
        if not (trace_id := to_label(get_first_value(info, "trace_id", "request_id"))):
            raise ValueError("the trace has no info.trace_id")
        metadata = to_object(get_first_value(info, "trace_metadata", "request_metadata")) | to_object(info.get("tags"))
        scores = {
            str(assessment.get("assessment_name")): to_object(assessment["feedback"]).get("value")
            for assessment in to_object_list(info.get("assessments"))
            if "feedback" in assessment and assessment.get("valid") is not False  # False once it is overridden
        }
        trace = self.get_trace(trace_id)
        trace.fields |= extract_run_fields(metadata, self.source) | extract_score_fields(scores, self.source)
        for span in logged.data.spans:
            self.add_span(trace_id, self._parse_span(span))

    def _parse_span(self, logged: _Span) -> Span:
        id = logged.span_id or to_label(to_object(logged.context).get("span_id"))
        parent_id = logged.parent_span_id or logged.parent_id
        start = parse_epoch_time(logged.start_time_unix_nano or logged.start_time, self.source)
        end = parse_epoch_time(logged.end_time_unix_nano or logged.end_time, self.source)
        span, get = Span(id or "", parent_id, start, end, is_root=not parent_id), logged.attributes.get
        if get("mlflow.spanType") == '"TOOL"' and not span.is_root and not self.source.fields:  # fast path
            span.kind, span.name = "tool", logged.name
            span.input, span.output = get("mlflow.spanInputs"), get("mlflow.spanOutputs")
        else:
            apply_attributes(span, logged.name, logged.attributes, self.source)
        status = logged.status or _Status(logged.status_code, logged.status_message)
        if logged.events or status.code != "STATUS_CODE_OK":
            events = [(event.get("name"), to_object(event.get("attributes"))) for event in logged.events or ()]
            apply_events(span, status.code, status.message, events)
        return span
