"""Reads LangSmith exports. A LangSmith "run" becomes a `Span`, and a trace becomes a `Run`."""

from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.fields import extract_mapped_fields
from curator_batch.readers.normalization.spellings import KeywordMap
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.usage import build_request, parse_usage
from curator_batch.readers.normalization.values import Json, to_label, to_object, to_text
from curator_batch.readers.reader import Keys
from curator_batch.readers.run import Request
from curator_batch.readers.tracing.attributes import extract_run_fields, extract_score_fields
from curator_batch.readers.tracing.traces import Kind, Span, TraceReader


class _Row(Struct, gc=False):
    id: str | None = None
    run_id: str | None = None
    trace_id: str | None = None
    parent_run_id: str | None = None
    run_type: str | None = None
    name: str | None = None
    start_time: Any = None
    end_time: Any = None
    inputs: Any = None
    outputs: Any = None
    error: Any = None
    status: Any = None
    extra: Any = None
    prompt_tokens: Any = None
    completion_tokens: Any = None
    feedback_stats: Any = None
    child_runs: list[_Row] | None = None


_ROW = Decoder(_Row)
_KINDS = KeywordMap[Kind]({"tool": "tool", "llm": "model", "chain": None})
_OTHER_TYPES = KeywordMap(dict.fromkeys(("chain", "retriever", "embedding", "prompt", "parser"), True))


class LangSmithReader(TraceReader):
    format = "langsmith"

    _trace_ids: dict[str, str] = {}  # by span id, for rows without `trace_id`

    def matches_record(self, keys: Keys) -> bool:
        return "dotted_order" in keys or ("run_type" in keys and ("trace_id" in keys or "inputs" in keys))

    def add_record(self, record: bytes) -> None:
        fields = extract_mapped_fields(decode_json(OBJECT, record), self.source) if self.source.fields else None
        self._add_row(decode_json(_ROW, record), None, fields)

    def _add_row(self, row: _Row, parent_id: str | None, fields: Json | None) -> None:
        if not (id := row.id or row.run_id):
            raise ValueError("the row has no id")
        parent_id, source = row.parent_run_id or parent_id, self.source
        trace_id = row.trace_id or self._trace_ids.get(id) or self._trace_ids.get(parent_id or "")
        trace_id = self._trace_ids[id] = trace_id or parent_id or id
        start, end = parse_time(row.start_time or None, source), parse_time(row.end_time or None, source)
        kind = _KINDS[row.run_type] if row.run_type else None
        span = Span(id, parent_id, start, end, kind, row.name, row.inputs or None, row.outputs or None)
        span.has_unknown_type = not kind and row.run_type is not None and not _OTHER_TYPES[row.run_type]
        metadata = to_object(to_object(row.extra).get("metadata")) if row.extra else {}
        if metadata or fields:
            span.fields = extract_run_fields(metadata, source) | (fields or {})
            span.model = to_label(metadata.get("ls_model_name"))
        if row.error or row.status == "error":
            span.error = _strip_exception_repr(to_text(row.error))
        if row.run_type and not parent_id:
            span.is_root, span.kind = True, span.kind or "agent"
            span.fields = {"service": span.name} | (span.fields or {})
        if span.kind == "model" or (not row.run_type and row.outputs):
            span.usage = _extract_usage(row, metadata)
        self.add_span(trace_id, span)
        if row.feedback_stats and not parent_id and (feedback := to_object(row.feedback_stats)):
            averages = {name: to_object(stats).get("avg") for name, stats in feedback.items()}
            self.get_trace(trace_id).fields |= extract_score_fields(averages, self.source)
        for child in row.child_runs or ():
            self._add_row(child, id, None)


def _strip_exception_repr(error: str) -> str:
    """Return `error` without the exception repr that LangChain writes before the traceback, which repeats it."""
    head, found, traceback = error.partition("Traceback (most recent call last):")
    return found + traceback if head and found else error


def _extract_usage(row: _Row, metadata: Json) -> Request | None:
    if row.prompt_tokens or row.completion_tokens:
        return build_request((row.prompt_tokens, row.completion_tokens, 0, 0))
    outputs = row.outputs if type(row.outputs) is dict else to_object(row.outputs)
    usage = outputs.get("usage_metadata") or outputs.get("usage") or metadata.get("usage_metadata")
    if not usage and "llm_output" in outputs:
        usage = to_object(outputs["llm_output"]).get("token_usage")
    return parse_usage(found) if usage and (found := to_object(usage)) else None
