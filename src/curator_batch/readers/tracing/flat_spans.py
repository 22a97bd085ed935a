"""Reads OpenTelemetry spans as Phoenix and the SDK's console exporter write them."""

from functools import lru_cache
from types import SimpleNamespace

from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.spellings import select_keys
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.values import Json, get_first_value, to_object, to_object_list, to_text
from curator_batch.readers.reader import Keys
from curator_batch.readers.tracing.attributes import apply_attributes, apply_events
from curator_batch.readers.tracing.otlp import normalize_span_id, parse_attributes
from curator_batch.readers.tracing.traces import Span, TraceReader

# The keys of each span field, by preference.
_NAMES = {
    "id": "context.span_id span_id spanId",
    "trace_id": "context.trace_id trace_id traceId",
    "parent_id": "parent_id parent_span_id parentSpanId parent",
    "start": "start_time startTime start_time_unix_nano",
    "end": "end_time endTime end_time_unix_nano",
    "status": "status.status_code status.code status_code status",
    "message": "status.description status.message status_message",
    "attributes": "attributes span_attributes",
}
_ID_KEYS = ("context", *_NAMES["id"].split())
_UNFLATTENED_KEYS = ("arguments", "result", "value", "metadata")


class FlatSpanReader(TraceReader):
    format = "spans"

    def matches_record(self, keys: Keys) -> bool:
        has_id = not keys.keys().isdisjoint(_ID_KEYS) and "run_id" not in keys
        return has_id and any(key.startswith(("attributes", "span_attributes")) for key in keys)

    def add_record(self, record: bytes) -> None:
        row = decode_json(OBJECT, record)
        if type(context := row.get("context")) is dict:
            row |= context
        keys, get = _resolve_keys(tuple(row)), row.get
        parent_id = normalize_span_id(parent.get("span_id") if type(parent := get(keys.parent_id)) is dict else parent)
        start, end = parse_time(get(keys.start), self.source), parse_time(get(keys.end), self.source)
        span = Span(normalize_span_id(get(keys.id)) or "", parent_id, start, end, is_root=not parent_id)
        status, message = get(keys.status), get(keys.message)
        if type(status) is dict:
            status, message = (
                get_first_value(status, "status_code", "code"),
                get_first_value(status, "description", "message"),
            )
        apply_attributes(span, to_text(get("name")), _collect_attributes(row, keys), self.source)
        events = [(e.get("name"), parse_attributes(e.get("attributes"))) for e in to_object_list(get("events"))]
        apply_events(span, status, message, events)
        self.add_span(normalize_span_id(get(keys.trace_id)), span)


@lru_cache(maxsize=256)
def _resolve_keys(present: tuple[str, ...]) -> SimpleNamespace:
    """Return the key in `present` for each entry of `_NAMES`, and `columns`: the top-level attribute keys."""
    keys = select_keys(_NAMES, present)
    keys.columns = [(key.partition("attributes.")[2], key) for key in present if "attributes." in key]
    return keys


def _collect_attributes(row: Json, keys: SimpleNamespace) -> Json:
    attributes = logged if type(logged := row.get(keys.attributes)) is dict else parse_attributes(logged)
    if keys.columns:
        attributes = {name: value for name, key in keys.columns if (value := row[key]) is not None} | attributes
    if "resource" in row:
        attributes = to_object(to_object(row["resource"]).get("attributes")) | attributes
    if row.get("span_kind") in ("TOOL", "LLM", "AGENT", "CHAIN"):
        attributes = {"openinference.span.kind": row["span_kind"]} | attributes
    return _flatten_keys(attributes) if dict in map(type, attributes.values()) else attributes


def _flatten_keys(record: Json, prefix: str = "") -> Json:
    """Return `record` with nested objects converted to dotted keys."""
    flat: Json = {}
    for key, value in record.items():
        if type(value) is dict and not key.endswith(_UNFLATTENED_KEYS):
            flat |= _flatten_keys(value, f"{prefix}{key}.")
        elif value is not None:
            flat[prefix + key] = value
    return flat
