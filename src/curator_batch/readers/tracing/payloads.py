"""Parses the inputs and outputs that tracing libraries record on spans."""

from typing import Any

from curator_batch.readers.chat.messages import ChatConversation, get_role
from curator_batch.readers.normalization.decoding import ANY, decode_json, parse_literal, unpack_json
from curator_batch.readers.normalization.user_text import extract_user_text
from curator_batch.readers.normalization.values import Json, to_object, to_object_list, to_text
from curator_batch.readers.run import Run, UserTurn

_MESSAGE_KEYS = ("messages", "contents", "input", "prompt")
_REQUEST_KEYS = ("input", "query", "question", "prompt", "task", "message", "request", "contents")
_FLATTENED = ("llm.input_messages.", "gen_ai.prompt.")
# Values that instrumentations log when content capture is disabled.
REDACTION_PLACEHOLDERS = ("<elided>", "__REDACTED__", "<REDACTED>", "N/A", '{"result": "<not specified>"}')


def extract_messages(prompt: Any) -> list[Json]:
    """Return the messages in a model call's `prompt`."""
    prompt = unpack_json(prompt)
    if type(prompt) is dict:
        found = (unpack_json(prompt[key]) for key in _MESSAGE_KEYS if key in prompt)
        prompt = next((value for value in found if type(value) is list), None) or prompt.get("new_message") or prompt
    if type(prompt) is dict:
        prompt = [prompt] if get_role(prompt) else _unflatten_messages(prompt)
    if type(prompt) is list and prompt and type(prompt[0]) is list:  # LangChain batches its prompts
        prompt = prompt[0]
    return to_object_list(prompt)


def _unflatten_messages(attributes: Json) -> list[Json]:
    """Return the messages nested in dotted keys of `attributes`, such as `llm.input_messages.2.message.role`."""
    tree: Json = {}
    for key, value in attributes.items():
        if key.startswith(_FLATTENED):
            *path, last = (
                part
                for part in key.split(".", 12)[2:]
                if part not in ("message", "message_content", "tool_call") or key.endswith(part)
            )
            node = tree
            for part in path:
                node = node.setdefault("content" if part == "contents" else part, {})
                node = node if type(node) is dict else {}
            node[last] = value
    return to_object_list(_convert_indexed_dicts_to_lists(tree))


def _convert_indexed_dicts_to_lists(node: Any) -> Any:
    if type(node) is not dict:
        return node
    if all(map(str.isdecimal, node)):
        return [_convert_indexed_dicts_to_lists(node[key]) for key in sorted(node, key=int)]
    return {key: _convert_indexed_dicts_to_lists(value) for key, value in node.items()}


def extract_last_user_message(value: Any) -> str:
    """Return the text of the last user message in `value`, the input of a trace, agent or model span."""
    if value is None:
        return ""
    value = unpack_json(decode_json_string(value))
    if type(value) is str:
        return "" if value in REDACTION_PLACEHOLDERS else extract_user_text(value)
    for message in reversed(extract_messages(value)):
        if get_role(message) == "user":
            chat = ChatConversation(Run(run_id=""))
            chat.add_messages([message])
            turn = chat.run.events[-1] if chat.run.events else None
            if type(turn) is UserTurn and turn.text not in REDACTION_PLACEHOLDERS:
                return turn.text
    texts = (value.get(key) for key in _REQUEST_KEYS) if type(value) is dict else ()
    return next((extract_user_text(text) for text in texts if type(text) is str), "")


def decode_json_string(value: Any) -> Any:
    """Decode `value` if it is a JSON string literal; otherwise return it unchanged."""
    try:
        return decode_json(ANY, value) if type(value) is str and value[:1] == '"' else value
    except ValueError:
        return value


def parse_arguments(value: Any) -> Any:
    """Return the tool arguments in `value`, decoding JSON or a Python repr and unwrapping `input` or `kwargs`."""
    if type(value) is str:
        value = unpack_json(value) if value[:2] == '{"' else _decode_json_or_repr(decode_json_string(value))
    if type(value) is dict:
        if len(value) == 1 and type(inner := _decode_json_or_repr(value.get("input"))) is dict:
            return inner
        if "kwargs" in value and not value.get("args", True) and type(value["kwargs"]) is dict:
            return value["kwargs"]
    return value


def _decode_json_or_repr(value: Any) -> Any:
    if type(value) is str and value.startswith("{'"):
        return parse_literal(value) or value
    return unpack_json(value)


def parse_result(value: Any) -> tuple[str, bool | None]:
    """Return the text and error flag of the tool result `value`, without its LangChain or MCP wrapper."""
    if type(value) is str:
        if value[:1] not in '"{<_N':  # neither JSON nor a placeholder
            return value, None
        if (value := decode_json_string(value)) in REDACTION_PLACEHOLDERS:
            return "", None
        if value[:1] != "{":
            return value, None
    elif type(value) is dict and len(value) == 1 and type(text := value.get("output")) is str:
        return text, None
    is_envelope = type(value) is str and ('"content"' in value or '"output"' in value)
    inner = unpack_json(value) if is_envelope else value
    if type(inner) is dict and len(inner) == 1 and "output" in inner:
        value = inner = inner["output"]
    if type(inner) is dict:
        message = to_object(inner.get("kwargs")) or inner
        is_mcp = type(message.get("content")) is list and message.keys() <= {"content", "isError", "_meta"}
        if "content" in message and (is_mcp or "tool_call_id" in message):
            is_error = message.get("status") == "error" or message.get("isError") is True
            return to_text(message["content"]), is_error or None
    return to_text(value), None
