"""Translates the events that Claude Code exports as OTLP log records into spans, with the session as their trace."""

from datetime import datetime, timedelta

from curator_batch.readers.normalization.fields import parse_flag
from curator_batch.readers.normalization.spellings import KeywordMap
from curator_batch.readers.normalization.usage import build_request
from curator_batch.readers.normalization.values import Json, hash_content, to_count, to_label, to_object, to_text
from curator_batch.readers.tracing.traces import Kind, Span

EVENT_PREFIX = "claude_code."
_TOKEN_KEYS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_creation_tokens")
_KINDS = KeywordMap[Kind](
    {"tool_result": "tool", "api_request": "model", "user_prompt": "user", "assistant_response": "assistant"}
)


def is_tool_result(attributes: Json) -> bool:
    return "success" in attributes and ("tool_name" in attributes or "function_name" in attributes)


def parse_event(name: str, attributes: Json, end: datetime | None) -> Span | None:
    """Return a span for the event `name` with `attributes`, logged at `end`, or None if its type is unsupported."""
    get = attributes.get
    is_rejected = (get("decision") or get("decision_type")) == "reject"
    # Versions without `tool_use_id` log a `tool_result` for a rejected call too.
    is_call = is_tool_result(attributes) or (is_rejected and "tool_use_id" in attributes)
    if not (kind := "tool" if is_call else _KINDS[name.removeprefix(EVENT_PREFIX)]):
        return None
    id = (is_call and to_label(get("tool_use_id"))) or hash_content([end, attributes])
    duration_ms = to_count(get("duration_ms"))
    # Without `Span.end`, the run ends before the session's transcript does, so the fuller transcript supersedes it.
    span = Span(id, start=end and end - timedelta(milliseconds=duration_ms), kind=kind, duration_ms=duration_ms or None)
    if kind == "tool":
        _apply_tool_attributes(span, attributes)
        span.is_incomplete = is_rejected or (span.output is None and span.error is None)
    elif kind == "model":
        span.model, span.usage = to_label(get("model")), build_request(map(get, _TOKEN_KEYS), excludes_cache=True)
    else:
        span.input = get("prompt" if kind == "user" else "response")
    return span


def _apply_tool_attributes(span: Span, attributes: Json) -> None:
    get = attributes.get
    span.name, span.input = to_label(get("tool_name") or get("name")), get("tool_input")
    if "tool_parameters" in attributes:
        parameters = to_object(attributes["tool_parameters"])
        if "mcp_server_name" in parameters and "mcp_tool_name" in parameters:  # `tool_name` may be just "mcp_tool"
            span.name = f"mcp__{parameters['mcp_server_name']}__{parameters['mcp_tool_name']}"
        elif "full_command" in parameters:  # `tool_input` truncates long values
            span.input = to_object(span.input) | {"command": parameters["full_command"]}
        elif "skill_name" in parameters:
            span.input = span.input or {"skill": parameters["skill_name"]}
    if is_success := parse_flag(get("success"), "success"):
        span.output = ""
    elif is_success is False:
        span.error, span.error_type = to_text(get("error")), to_label(get("error_type"))
