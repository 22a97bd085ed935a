"""Reads Langfuse trace downloads, API and SDK dumps, and scheduled exports."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.fields import extract_mapped_fields
from curator_batch.readers.normalization.spellings import KeywordMap, normalize_key
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.values import Json, to_count, to_label, to_object, to_object_list, to_text
from curator_batch.readers.reader import Keys
from curator_batch.readers.run import Request
from curator_batch.readers.tracing.attributes import apply_attributes, extract_run_fields, extract_score_fields
from curator_batch.readers.tracing.traces import Kind, Span, TraceReader

_KINDS = KeywordMap[Kind]({"TOOL": "tool", "GENERATION": "model", "AGENT": "agent", "SPAN": None, "CHAIN": None})
_OTHER_TYPES = KeywordMap(
    dict.fromkeys(("SPAN", "CHAIN", "EVENT", "RETRIEVER", "EVALUATOR", "EMBEDDING", "GUARDRAIL"), True)
)
_IS_FAILED = KeywordMap({"ERROR": True, "DEFAULT": False})
# Downloads are camelCase; SDK dumps and scheduled exports are snake_case.
_NAMES = """id trace trace_id parent_observation_id type name start_time end_time timestamp input output metadata level
    status_message model provided_model_name usage usage_details user_id session_id trace_name observations scores
    value string_value data_type project_id bookmarked public release"""


class LangfuseReader(TraceReader):
    format = "langfuse"

    def matches_record(self, keys: Keys) -> bool:
        has = _resolve_keys(tuple(keys))
        if has.observations:
            return bool(has.trace or (has.id and has.timestamp))
        if has.trace_id and "runid" not in map(normalize_key, keys):
            return bool((has.id and has.type and has.start_time) or (has.name and has.value and has.data_type))
        return bool(has.id and has.timestamp and has.project_id and (has.bookmarked or has.public or has.release))

    def add_record(self, record: bytes) -> None:
        row = decode_json(OBJECT, record)
        keys = _resolve_keys(tuple(row))
        if keys.trace:
            trace_id = self._add_trace(to_object(row[keys.trace]), row.get(keys.observations))
            self._add_scores(trace_id, row.get(keys.scores))
        elif not keys.trace_id:
            self._add_trace(row, None)
        elif keys.value:
            # A score on a whole session or a dataset run has no trace.
            self._add_scores(to_label(row[keys.trace_id]), [row])
        else:
            self._add_observation(row, None)

    def _add_trace(self, row: Json, observations: Any) -> str:
        keys, get = _resolve_keys(tuple(row)), row.get
        if not (trace_id := to_label(get(keys.id))):
            raise ValueError("the trace has no id")
        trace = self.get_trace(trace_id)
        trace.request = get(keys.input) or trace.request
        trace.fields |= self._extract_fields(row, keys, to_object(get(keys.metadata)))
        trace.fields["started_at"] = get(keys.timestamp)
        if name := get(keys.name):
            trace.fields["service"] = name
        self._add_scores(trace_id, get(keys.scores))
        # A download lists observations twice; the copies nested in the trace have no input or output.
        all_observations = to_object_list(observations)
        if inner := to_object_list(get(keys.observations)):
            all_observations = list({to_label(item.get("id")): item for item in inner + all_observations}.values())
        for observation in all_observations:
            self._add_observation(observation, trace_id)
        return trace_id

    def _add_scores(self, trace_id: str | None, scores: Any) -> None:
        if trace_id and scores and (rows := [(row.get, _resolve_keys(tuple(row))) for row in to_object_list(scores)]):
            values = {to_text(get(keys.name)): get(keys.string_value) or get(keys.value) for get, keys in rows}
            self.get_trace(trace_id).fields |= extract_score_fields(values, self.source)

    def _extract_fields(self, row: Json, keys: SimpleNamespace, metadata: Json) -> Json:
        fields = extract_run_fields(metadata, self.source)
        fields |= {name: row[key] for name, key in keys.run_field_keys if row[key]}
        return fields | extract_mapped_fields(row, self.source) if self.source.fields else fields

    def _add_observation(self, row: Json, trace_id: str | None) -> None:
        keys, get, source = _resolve_keys(tuple(row)), row.get, self.source
        id, parent_id = to_label(get(keys.id)), to_label(get(keys.parent_observation_id))
        start, end = parse_time(get(keys.start_time), source), parse_time(get(keys.end_time), source)
        kind, name = _KINDS[str(get(keys.type))], to_text(get(keys.name))
        span = Span(id or "", parent_id, start, end, kind, name, get(keys.input), get(keys.output))
        span.is_root, span.has_unknown_type = not parent_id, not kind and not _OTHER_TYPES[str(get(keys.type))]
        if _IS_FAILED[str(get(keys.level))]:
            span.error = to_text(get(keys.status_message))
        if span.kind == "model":
            span.model = to_label(get(keys.model) or get(keys.provided_model_name))
            span.usage = _parse_usage(to_object(get(keys.usage_details)) or to_object(get(keys.usage)))
        if keys.metadata or keys.run_field_keys or source.fields:
            metadata = to_object(get(keys.metadata))
            span.fields = self._extract_fields(row, keys, metadata) or None
            if span.kind != "model" and metadata.get("langgraph_node") == "tools" and _is_langgraph_tool(span):
                span.kind = "tool"
            if attributes := metadata.get("attributes"):
                apply_attributes(span, name, to_object(attributes), source)
        self.add_span(to_label(get(keys.trace_id)) or trace_id, span)


def _is_langgraph_tool(span: Span) -> bool:
    """Return True if `span` returns a tool message or fails; older Langfuse versions log tools as plain spans."""
    output, is_node = to_object(span.output), span.name == "tools"
    return not is_node and ("tool_call_id" in to_object(output.get("kwargs", output)) or span.error is not None)


def _parse_usage(token_counts: Json) -> Request | None:
    """Return a `Request` that sums the disjoint token counts in `token_counts`, or None if they are all zero."""
    request = Request()
    for name, value in token_counts.items():
        if name.startswith(("input", "cache_")) and "cost" not in name:
            request.input_tokens += to_count(value)
            request.cached_tokens += to_count(value) if "cached" in name or "cache_read" in name else 0
            if "cache_creation" in name or "cache_write" in name:
                request.cache_write_tokens += to_count(value)
                request.cache_write_1h_tokens += to_count(value) if "1h" in name else 0
        elif name.startswith("output") and "cost" not in name:
            request.output_tokens += to_count(value)
    return request if request.input_tokens or request.output_tokens else None


@lru_cache(maxsize=64)
def _resolve_keys(present: tuple[str, ...]) -> SimpleNamespace:
    """Return the key in `present` or None for each entry of `_NAMES`, and the (field, key) pairs `run_field_keys`."""
    keys_by_name = {normalize_key(key): key for key in present}
    keys = SimpleNamespace(**{name: keys_by_name.get(name.replace("_", "")) for name in _NAMES.split()})
    run_field_keys = (("user", keys.user_id), ("session", keys.session_id), ("service", keys.trace_name))
    keys.run_field_keys = [(name, key) for name, key in run_field_keys if key]
    return keys
