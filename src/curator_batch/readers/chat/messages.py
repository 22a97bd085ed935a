"""Parses chat messages in the shapes of OpenAI, Anthropic, Gemini, LangChain and the GenAI conventions."""

from collections import deque
from typing import Any

from curator_batch.readers.normalization.conversation import UNMATCHED_RESULT, Conversation
from curator_batch.readers.normalization.fields import parse_integer
from curator_batch.readers.normalization.spellings import KeywordMap
from curator_batch.readers.normalization.usage import parse_usage
from curator_batch.readers.normalization.values import (
    Json,
    get_first_value,
    to_label,
    to_object,
    to_object_list,
    to_text,
)
from curator_batch.readers.run import AssistantTurn, Run, ToolCall

_ROLES = KeywordMap(
    dict.fromkeys(("user", "human", "HumanMessage"), "user")
    | dict.fromkeys(("assistant", "ai", "model", "gpt", "agent", "AIMessage", "AIMessageChunk"), "assistant")
    | dict.fromkeys(("tool", "function", "ToolMessage", "toolResult"), "tool")
    | dict.fromkeys(("system", "developer", "SystemMessage"), "system")
)
STANDARD_ROLES = ("assistant", "user", "tool")
_PARTS = KeywordMap(
    dict.fromkeys(("tool_use", "tool_call", "tool-call", "toolCall", "function_call", "custom_tool_call"), "call")
    | dict.fromkeys(("tool_result", "tool-result", "tool_call_response", "function_call_output"), "result")
    | {"dynamic-tool": "call"}
    | dict.fromkeys(("text", "input_text", "output_text"), "text")
)
_RESULT_IDS = ("tool_call_id", "tool_use_id", "call_id", "toolCallId")
_ARGUMENT_KEYS = ("args", "arguments", "input", "action", "operation", "queries", "code")
_FAILED_STATUSES = ("error", "failed", "output-error")


def get_role(message: Json) -> str | None:
    role = message.get("role") or message.get("from") or message.get("type")
    if role == "constructor":  # LangChain names the class last in `id`
        role = path[-1] if type(path := message.get("id")) is list and path else None
    return _ROLES[role] if type(role) is str else None


def is_message(value: Any) -> bool:
    if type(value) is not dict or not get_role(value):
        return False
    body = value["data"] if type(value.get("data")) is dict else ()
    return "content" in body or not value.keys().isdisjoint(("content", "parts", "value", "kwargs", "tool_calls"))


def is_message_list(value: Any) -> bool:
    """Return True if the first or second item of the list `value` is a message; the first may have a custom role."""
    return type(value) is list and any(map(is_message, value[:2]))


class ChatConversation(Conversation):
    def __init__(self, run: Run) -> None:
        super().__init__(run)
        self.calls_by_id: dict[str | None, ToolCall] = {}
        self._line = 0
        self._pending_ids: deque[str] = deque()  # the ids of the last reply's calls, for results without a call id

    def add_messages(self, messages: list[Json], line: int = 0) -> None:
        self._line = line
        for message in messages:
            if (role := message.get("role")) not in STANDARD_ROLES:
                role = get_role(message)
                if role:  # LangChain's serializers wrap the fields
                    message = to_object(message.get("kwargs") or message.get("data")) or message
            content = message.get("content") or message.get("parts") or message.get("value")
            if role == "assistant":
                self._add_reply(message, content)
            elif role == "user":
                self.add_user_turn(content if type(content) is str else self._add_parts(content), line)
            elif role == "tool" and type(content) is list and any(map(_is_result, to_object_list(content))):
                self._add_parts(content)
            elif role == "tool":
                self._add_result_part(message, content)
            elif role is None:
                self._add_untyped_item(message, content)

    def _add_reply(self, message: Json, content: Any) -> None:
        self._pending_ids.clear()
        index = len(self.run.events)  # the text comes before the calls
        if content and (text := content if type(content) is str else self._add_parts(content)):
            self.run.events.insert(index, AssistantTurn(text=text, line=self._line))
        if not self._pending_ids and (calls := message.get("tool_calls") or message.get("function_call")):
            for call in calls if type(calls) is list else [calls]:
                if type(call) is dict:
                    self._add_call_part(call)
                else:
                    self.report_unread_part("a message's tool_calls is not a list of objects", self._line)
        for call in to_object_list(message["invalid_tool_calls"]) if "invalid_tool_calls" in message else ():
            self._add_call_part(call | {"error": call.get("error") or "the arguments are invalid JSON"})
        if "usage" in message and (usage := to_object(message["usage"])):
            self.run.requests.append(parse_usage(usage, to_label(message.get("model"))))

    def _add_untyped_item(self, message: Json, content: Any) -> None:
        """Add the calls and results in `message`, which is a Responses API item or has an unknown role."""
        if "tool_calls" in message:
            self._add_reply(message, content)
        else:
            self._add_parts([message])
            if type(content) is list and not _is_result(message):
                self._add_parts(content)

    def _add_parts(self, content: Any) -> str:
        """Add the calls and results in `content`, and return its text."""
        texts = []
        for part in content if type(content) is list else [content]:
            if type(part) is not dict:
                texts.append(to_text(part))
            elif (kind := _PARTS[str(part.get("type"))] or _infer_part_kind(part)) == "call":
                self._add_call_part(part)
            elif kind == "result":
                self._add_result_part(
                    part, part.get("content") or get_first_value(part, "output", "response", "result")
                )
            elif call := part.get("functionCall") or part.get("function_call") or part.get("toolUse"):
                self._add_call_part(to_object(call))
            elif result := to_object(part.get("functionResponse") or part.get("function_response")):
                self._add_result_part(result, result.get("response"))
            elif result := to_object(part.get("toolResult")):
                self._add_result_part(result, result.get("content"))
            elif (kind == "text" or not part.get("type")) and not part.get("thought"):
                texts.append(to_text(part.get("text") or part.get("content")))
        return "\n".join(filter(None, texts)) if texts else ""

    def _add_call_part(self, part: Json) -> None:
        id = part.get("call_id") or part.get("id") or part.get("toolCallId") or part.get("toolUseId")
        id = str(id or f"call {len(self.run.events)}")
        call: Json = inner if type(inner := part.get("function") or part.get("custom")) is dict else part
        name = str(call.get("name") or call.get("toolName") or _extract_tool_name(str(part.get("type"))))
        arguments = call.get("arguments") or call.get("input") or get_first_value(call, *_ARGUMENT_KEYS)
        self.calls_by_id[id] = self.add_call(id, name, arguments, self._line)
        self._pending_ids.append(id)
        if call is part:  # a hosted tool's item and a UI message's part hold their own result
            error = part.get("error") or part.get("errorText")
            is_error = bool(error) or (part.get("status") or part.get("state")) in _FAILED_STATUSES
            if is_error or part.get("output") is not None:
                self.add_result(id, to_text(error or part.get("output")), is_error or None)

    def _add_result_part(self, result: Json, content: Any) -> None:
        id = result.get("tool_call_id") or result.get("tool_use_id")
        id = str(id or get_first_value(result, "call_id", "toolCallId", "toolUseId", "id"))
        flag = result["isError"] if "isError" in result else result.get("is_error")
        is_error = flag if type(flag) is bool else result.get("status") in _FAILED_STATUSES or None
        content_type, exit_code = "", None
        if type(content) is dict:  # the AI SDK and Anthropic's server tools put the flag in the content's type
            content_type = str(content.get("type"))
            is_error = content_type in ("error-text", "error-json") or content_type.endswith("result_error") or is_error
            content = content["value"] if content.keys() == {"type", "value"} else content
        elif result.get("type") == "shell_call_output":
            content, exit_code, is_error = _parse_shell_output(to_object_list(content))
        output = content if type(content) is str else to_text(content)
        call = self.add_result(id, output, is_error)
        while not call and id not in self.calls_by_id and self._pending_ids:
            call = self.add_result(self._pending_ids.popleft(), output, is_error)
        if call:
            call.exit_code, call.has_result = exit_code, content_type != "execution-denied"
        elif id not in self.calls_by_id:
            self.report_unread_part(UNMATCHED_RESULT, self._line)


def _parse_shell_output(commands: list[Json]) -> tuple[str, int | None, bool]:
    """Return the text, first non-zero exit code and error flag of the `commands` in a `shell_call_output` item."""
    texts = [to_text(command.get(stream)) for command in commands for stream in ("stdout", "stderr")]
    outcomes = [to_object(command.get("outcome")) for command in commands]
    if is_timeout := any(outcome.get("type") == "timeout" for outcome in outcomes):
        texts.append("Command timed out")
    exit_code = next(filter(None, (parse_integer(outcome.get("exit_code"), "exit_code") for outcome in outcomes)), None)
    return "\n".join(filter(None, texts)), exit_code, is_timeout or bool(exit_code)


def _extract_tool_name(part_type: str) -> str:
    """Return NAME if `part_type` is `NAME_call` (Responses API) or `tool-NAME` (AI SDK), else an empty string."""
    name = part_type.removeprefix("tool-") if part_type.startswith("tool-") else part_type.removesuffix("_call")
    return "" if name == part_type or _PARTS[part_type] else name


def _infer_part_kind(part: Json) -> str | None:
    """Return "call", "result" or None for a `part` of unknown type, based on its keys and the affixes of its type."""
    part_type = str(part.get("type"))
    if part_type.endswith("_call") or (part_type.startswith("tool-") and "state" in part):
        return "call"
    has_id = not part.keys().isdisjoint(_RESULT_IDS)
    if part_type.endswith("_call_output") or (has_id and not part.keys().isdisjoint(("content", "output", "result"))):
        return "result"
    return "call" if "name" in part and ("input" in part or "arguments" in part) else None


def _is_result(part: Json) -> bool:
    kind = _PARTS[str(part.get("type"))] or _infer_part_kind(part)
    return kind == "result" or not part.keys().isdisjoint(("functionResponse", "function_response", "toolResult"))
