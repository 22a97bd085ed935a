"""Interprets a span's attributes, status and events: the GenAI conventions, OpenInference and their extensions."""

from functools import lru_cache
from types import SimpleNamespace
from typing import Any

from curator_batch.readers.normalization.decoding import unpack_json
from curator_batch.readers.normalization.fields import LABEL_FIELDS, extract_mapped_fields
from curator_batch.readers.normalization.spellings import KeywordMap, select_keys
from curator_batch.readers.normalization.usage import build_request, parse_usage
from curator_batch.readers.normalization.values import Json, to_label, to_object, to_text
from curator_batch.readers.tracing.payloads import decode_json_string
from curator_batch.readers.tracing.traces import Kind, Span
from curator_batch.settings.sources import Source

_KINDS = KeywordMap[Kind](
    {
        **dict.fromkeys(("execute_tool", "TOOL", "tool", "ai.toolCall"), "tool"),
        **dict.fromkeys(("chat", "generate_content", "text_completion", "completion", "call_llm", "LLM"), "model"),
        "CHAT_MODEL": "model",
        **dict.fromkeys(("invoke_agent", "invoke_workflow", "AGENT", "CHAIN", "agent", "workflow"), "agent"),
    }
)
# The attribute names of each span field, by preference.
_NAMES = {
    "kind": "openinference.span.kind gen_ai.operation.name traceloop.span.kind llm.request.type ai.operationId "
    "mlflow.spanType",
    "tool": "gen_ai.tool.name tool.name ai.toolCall.name",
    "call_id": "gen_ai.tool.call.id tool_call.id ai.toolCall.id",
    "arguments": "gen_ai.tool.call.arguments gcp.vertex.agent.tool_call_args ai.toolCall.args tool_arguments",
    "result": "gen_ai.tool.call.result gcp.vertex.agent.tool_response ai.toolCall.result tool_response",
    "input": "input.value traceloop.entity.input gen_ai.tool.args mlflow.spanInputs",
    "output": "output.value traceloop.entity.output gen_ai.output mlflow.spanOutputs",
    "messages": "gen_ai.input.messages gcp.vertex.agent.llm_request ai.prompt.messages",
    "flattened": "llm.input_messages.0.message.role gen_ai.prompt.0.role",
    "model": "gen_ai.response.model gen_ai.request.model llm.model_name mlflow.llm.model",
    "input_tokens": "gen_ai.usage.input_tokens gen_ai.usage.prompt_tokens llm.token_count.prompt",
    "output_tokens": "gen_ai.usage.output_tokens gen_ai.usage.completion_tokens llm.token_count.completion",
    "cached": "gen_ai.usage.cache_read.input_tokens llm.token_count.prompt_details.cache_read",
    "cache_write": "gen_ai.usage.cache_write.input_tokens gen_ai.usage.cache_creation.input_tokens "
    "llm.token_count.prompt_details.cache_write",
    "usage": "mlflow.chat.tokenUsage",
    "error_type": "error.type",
    "tool_status": "gen_ai.tool.status",
    "metadata": "metadata",
}
_VERDICT_NAMES = ("task_success", "passed", "pass", "resolved", "reward")
_RUN_FIELDS = {
    **{name: f"curator.{name} {name}" for name in (*LABEL_FIELDS, "outcome") if name != "model"},
    "agent": "curator.agent gen_ai.agent.name agent.name agent",
    "agent_version": "curator.agent_version gen_ai.agent.version agent_version service.version",
    "user": "curator.user user.id enduser.id user_id user mlflow.trace.user",
    "session": "gen_ai.conversation.id session.id conversation_id session_id thread_id mlflow.trace.session",
    "verdict": " ".join(_VERDICT_NAMES),
    "service": "service.name",
}
_KNOWN_KEYS = frozenset(" ".join([*_NAMES.values(), *_RUN_FIELDS.values()]).split())
_MLFLOW_PAYLOAD_KEYS = ("mlflow.spanInputs", "mlflow.spanOutputs")
_MLFLOW_TYPES = KeywordMap(
    dict.fromkeys(("RETRIEVER", "PARSER", "EMBEDDING", "RERANKER", "MEMORY", "TASK", "GUARDRAIL", "EVALUATOR"), True)
    | {"UNKNOWN": True, "null": True}
)
_IS_FAILED = KeywordMap(
    dict.fromkeys(("2", "ERROR", "STATUS_CODE_ERROR"), True) | dict.fromkeys(("OK", "UNSET"), False)
)
_MESSAGE_ROLES = {f"gen_ai.{role}.message": role for role in ("user", "assistant", "tool")}


@lru_cache(maxsize=1024)
def _resolve_keys(present: tuple[str, ...]) -> SimpleNamespace:
    """Return the key in `present` for each entry of `_NAMES`, and `run_field_keys` with the preferred key last."""
    keys = select_keys(_NAMES, known := _KNOWN_KEYS.intersection(present))
    keys.run_field_keys = [
        (name, key) for name, aliases in _RUN_FIELDS.items() for key in aliases.split()[::-1] if key in known
    ]
    return keys


def extract_run_fields(attributes: Json, source: Source) -> Json:
    """Return the run-level fields in `attributes`."""
    return _select_run_fields(attributes, _resolve_keys(tuple(attributes)), source) if attributes else {}


def _select_run_fields(attributes: Json, keys: SimpleNamespace, source: Source) -> Json:
    fields = {name: value for name, key in keys.run_field_keys if (value := attributes[key]) is not None}
    if "outcome" in fields:  # the attribute may be unrelated to the run, so an unknown value is ignored
        fields["status"] = fields.pop("outcome")
    return fields | extract_mapped_fields(attributes, source) if source.fields else fields


def extract_score_fields(scores: Json, source: Source) -> Json:
    """Return the run fields in `scores`. Only known or mapped score names set the outcome."""
    values = (scores[name] for name in ("outcome", "success", *_VERDICT_NAMES) if name in scores)
    fields = {"status": score} if (score := next(values, None)) is not None else {}
    return fields | extract_mapped_fields(scores | {"scores": scores}, source)


def apply_attributes(span: Span, name: str, attributes: Json, source: Source) -> Span:
    """Set the fields of `span` that are still unset from `attributes`."""
    keys = _resolve_keys(tuple(attributes))
    if keys.kind == "mlflow.spanType":  # MLflow encodes each value as JSON; payloads are decoded on demand
        attributes = {
            key: value if key in _MLFLOW_PAYLOAD_KEYS else decode_json_string(value)
            for key, value in attributes.items()
        }
        span.has_unknown_type = not _MLFLOW_TYPES[str(attributes[keys.kind])]
    if keys.run_field_keys or keys.metadata or source.fields:
        metadata = extract_run_fields(to_object(attributes[keys.metadata]), source) if keys.metadata else {}
        span.fields = metadata | _select_run_fields(attributes, keys, source) | (span.fields or {}) or None
    span.kind = span.kind or (_KINDS[str(attributes[keys.kind])] if keys.kind else None) or _infer_kind(keys)
    if span.kind == "tool":
        _apply_tool_attributes(span, name, attributes, keys)
    else:
        _apply_model_attributes(span, attributes, keys)
    if keys.error_type and (error_type := to_label(attributes[keys.error_type])):
        span.error_type, span.error = error_type, span.error or ""
    return span


def _infer_kind(keys: SimpleNamespace) -> Kind | None:
    """Return "tool", "model" or None for a span with a missing or unknown kind, based on its attribute `keys`."""
    if keys.tool and (not keys.kind or keys.result or keys.output):
        return "tool"
    return "model" if not keys.kind and keys.model and keys.input_tokens else None


def _apply_tool_attributes(span: Span, name: str, attributes: Json, keys: SimpleNamespace) -> None:
    span.name = (keys.tool and to_label(attributes[keys.tool])) or name.removeprefix("execute_tool ")
    span.call_id = keys.call_id and to_label(attributes[keys.call_id])
    if span.input is None:
        span.input = attributes.get(keys.arguments or keys.input)
    if span.output is None or span.output == "{}":
        span.output = attributes.get(keys.result or keys.output, span.output)
    if keys.tool_status and attributes[keys.tool_status] == "error":
        span.error = span.error or ""
    if span.name == "(merged tools)":  # Google ADK adds a summary span for parallel calls
        span.kind = None
    elif not keys.tool and "target" in attributes:  # BeeAI writes a span for each stage of one call
        span.name, _, stage = str(attributes["target"]).removeprefix("tool.").rpartition(".")
        span.kind = "tool" if stage in ("success", "error") else None


def _apply_model_attributes(span: Span, attributes: Json, keys: SimpleNamespace) -> None:
    get = attributes.get
    if span.input is None and keys.flattened:
        span.input = attributes
    elif span.input is None:
        span.input = prompt if (prompt := get(keys.messages)) and prompt != "{}" else get(keys.input)
    span.model = span.model or (keys.model and to_label(get(keys.model)))
    if span.usage is None and (keys.input_tokens or keys.output_tokens):
        span.usage = build_request(map(get, (keys.input_tokens, keys.output_tokens, keys.cached, keys.cache_write)))
    elif span.usage is None and keys.usage and (usage := to_object(get(keys.usage))):
        # MLflow uses Anthropic's names, but its `input_tokens` includes the cached tokens.
        span.usage = parse_usage(usage | {"prompt_tokens": usage.get("input_tokens")})


def apply_events(span: Span, status_code: Any, status_message: Any, events: list[tuple[Any, Json]]) -> None:
    """Set the input, output and error of `span` from `status_code` and `events`. Call `apply_attributes` first."""
    exception: Json = {}
    messages = []
    for name, attributes in events:
        if name == "exception":
            exception = attributes
        elif span.kind == "tool" and name == "gen_ai.tool.message" and span.input is None:
            span.input = attributes.get("content")
        elif span.kind == "tool" and name == "gen_ai.choice" and span.output is None:
            span.output = unpack_json(attributes.get("message"))
        elif span.kind != "tool" and (role := _MESSAGE_ROLES.get(str(name))):
            messages.append({"role": role, "content": unpack_json(attributes.get("content"))})
        elif span.kind != "tool" and span.input is None:
            span.input = attributes.get("gen_ai.input.messages") or attributes.get("gen_ai.prompt")
    if messages and span.input is None:
        span.input = messages
    is_failed = _IS_FAILED[status_code] if type(status_code) is str else status_code == 2
    lacks_output = span.kind == "tool" and span.output is None
    # `record_exception` leaves the status unset. A tool that has an output recovered from its exception.
    if is_failed or (exception and lacks_output and status_code not in (1, "OK", "STATUS_CODE_OK")):
        span.error_type = span.error_type or to_label(exception.get("exception.type"))
        span.error = to_text(status_message or exception.get("exception.message"))
    elif lacks_output and span.error is None:  # Strands ends an interrupted call's span without its result event
        span.is_incomplete = any(name == "gen_ai.tool.message" for name, _ in events)
