"""Builds one Codex session from the payloads of its records."""

import re
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Raw, Struct

from curator_batch.readers.coding_agents.codex.scripts import ScriptExpander
from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import decode_raw, unpack_json
from curator_batch.readers.normalization.terminals import TerminalTracker
from curator_batch.readers.normalization.times import set_time_range
from curator_batch.readers.normalization.tool_output import unwrap_codex_output
from curator_batch.readers.normalization.usage import build_request
from curator_batch.readers.normalization.user_text import extract_user_text
from curator_batch.readers.normalization.values import Json, get_unique_id, to_object, to_object_list, to_text
from curator_batch.readers.run import Run, ToolCall


class _Usage(Struct, frozen=True, gc=False):
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0


class _Info(Struct, gc=False):
    total_token_usage: _Usage | None = None
    last_token_usage: _Usage | None = None


class Payload(Struct, gc=False):
    """A record's payload. Large fields stay `Raw`, since most records are duplicates or are ignored."""

    type: str | None = None
    role: str | None = None
    content: Raw = Raw()
    message: Raw = Raw()
    name: str = ""
    namespace: Any = None
    call_id: str | None = None
    arguments: Any = None
    input: Any = None
    action: Any = None
    output: Any = None
    result: Raw = Raw()
    exit_code: int | None = None
    item: Raw = Raw()
    info: _Info | None = None
    model: str | None = None
    id: Any = None
    cwd: str | None = None
    cli_version: Any = None
    git: Any = None
    source: Any = None
    originator: Any = None
    thread_source: Any = None
    forked_from_id: str | None = None
    parent_thread_id: str | None = None


type _RecordKey = tuple[datetime | None, str | None, str | None, str | None]  # equal in each copy of the file

_READ_ITEM_TYPE = re.compile(rb'"(?:CommandExecution|McpToolCall)"')
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_OUTPUTS = ("function_call_output", "custom_tool_call_output")
_REQUEST_HEADING = "## My request for Codex:"  # IDE extensions list the open files before this heading


class Rollout(Conversation):
    def __init__(self, run: Run, is_automated: bool) -> None:
        super().__init__(run, is_coding_agent=True)
        self.oldest_ancestor = run.parent_run_id or run.run_id
        self.cwd = run.cwd
        self._is_automated = is_automated
        self._model: str | None = None
        self._file = run.source_file
        self._record_keys: list[_RecordKey] = []
        self._earlier_keys: set[_RecordKey] = set()
        self._totals: set[_Usage] = set()
        self._terminals = TerminalTracker()
        self._scripts = ScriptExpander(run, self._terminals)
        self._exit_codes: dict[str | None, int | None] = {}
        self._calls: dict[str | None, ToolCall] = {}
        self._failed_mcp_ids: set[str | None] = set()
        self._last_prompt: tuple[str, str] | None = None

    def add_record(self, record_type: str, item: Payload, time: datetime | None, file: str, line: int) -> None:
        kind, self.time = item.type, time
        if file != self._file:
            self._earlier_keys.update(self._record_keys)
            self._file, self._record_keys = file, []
        self._record_keys.append((time, kind, item.call_id, item.role))
        if self._earlier_keys and self._record_keys[-1] in self._earlier_keys:
            return
        line = line if file == self.run.source_file else 0
        if record_type == "turn_context":
            self._model, self.cwd = item.model or self._model, item.cwd or self.cwd
            self.run.model = self.run.model or item.model
        elif kind == "token_count":
            self._add_usage(item.info or _Info())
        elif kind in _CALLS:
            self._add_call_item(item, line)
        elif kind in _OUTPUTS:
            self._add_result_item(item, line)
        elif kind == "exec_command_end":
            self._exit_codes[item.call_id] = item.exit_code
        elif kind == "mcp_tool_call_end":
            result = to_object(decode_raw(item.result))
            if "Err" in result or to_object(result.get("Ok")).get("isError"):
                self._failed_mcp_ids.add(item.call_id)
        elif kind == "item_completed":
            if _READ_ITEM_TYPE.search(item.item):
                self._add_completed_item(to_object(decode_raw(item.item)), line)
        elif kind == "message" and item.role == "assistant":
            self.add_assistant_turn(to_text(decode_raw(item.content)), line)
        elif kind == "user_message" or (kind == "message" and item.role == "user"):
            self._add_prompt(item, line)
        elif item.call_id and record_type != "event_msg":  # a call or result of an unknown type
            if item.name and (item.arguments or item.input):
                self._add_call_item(item, line)
            elif item.output is not None:
                self._add_result_item(item, line)

    def _add_prompt(self, item: Payload, line: int) -> None:
        if self._is_automated and b"<skill>" not in bytes(item.content):
            return
        content = decode_raw(item.message or item.content)
        parts = [to_text(part.get("text")) for part in to_object_list(content)] or [to_text(content)]
        for part in parts:
            if part.startswith("<skill>\n<name>"):
                self.add_skill(part.removeprefix("<skill>\n<name>").partition("<")[0])
        texts = (extract_user_text(part.rpartition(_REQUEST_HEADING)[2], is_coding_agent=True) for part in parts)
        text = "\n".join(filter(None, texts))
        if not text or self._is_automated:
            return
        # Most messages are written twice, as an item and as an event.
        if self._last_prompt and self._last_prompt[0] != item.type and self._last_prompt[1] == text:
            self._last_prompt = None
        else:
            self._last_prompt = (item.type or "", text)
            self.add_user_turn(text, line)

    def _add_call_item(self, item: Payload, line: int) -> None:
        arguments = item.arguments or item.input or item.action
        uid = get_unique_id(item.call_id) or f"{self.oldest_ancestor}:{item.call_id}:{arguments}"
        name, namespace = item.name or "shell", item.namespace
        if type(namespace) is str and namespace.startswith("mcp__") and not name.startswith("mcp__"):
            name = f"{namespace.rstrip('_')}__{name.lstrip('_')}"
        call, self._last_prompt = self.add_call(item.call_id or "", name, arguments, line, uid), None
        self._calls[item.call_id] = call
        if item.name == "exec" and type(call.input) is str:
            self._scripts.start_script(call)
        self.add_deferred_result(item.call_id)

    def _add_result_item(self, item: Payload, line: int) -> None:
        output = item.output.get("content", item.output) if type(item.output) is dict else item.output
        if not (call := self.add_result(item.call_id, output if type(output) is str else to_text(output))):
            self.defer_result(item.call_id, line, partial(self._add_result_item, item, line))
        elif call.name not in ("exec", "wait") or not self._scripts.add_result(call, output):
            session = unwrap_codex_output(call)
            if self._exit_codes and call.exit_code is None and not session:
                call.exit_code = self._exit_codes.pop(item.call_id, None)
            self._terminals.track_call(call, session)

    def _add_completed_item(self, item: Json, line: int) -> None:
        """Record the command or failed MCP call in `item`. Skip a command that duplicates a direct call by id."""
        if item.get("type") == "CommandExecution" and not self.has_call(to_text(item.get("id"))):
            self._scripts.add_execution(item, line)
        elif item.get("type") == "McpToolCall" and item.get("status") == "failed":
            self._failed_mcp_ids.add(to_text(item.get("id")))

    def _add_usage(self, info: _Info) -> None:
        total, last = info.total_token_usage, info.last_token_usage
        if not total or total in self._totals:  # events repeat the previous total
            return
        self._totals.add(total)
        if last:
            counts = last.input_tokens, last.output_tokens, last.cached_input_tokens, 0
            uid = f"{self.oldest_ancestor}:{total.input_tokens}:{total.output_tokens}"
            self.run.requests.append(build_request(counts, self._model, uid))
        else:
            self.run.input_tokens, self.run.output_tokens = total.input_tokens, total.output_tokens

    def build_run(self) -> Run:
        for call_id in self._failed_mcp_ids & self._calls.keys():
            call = self._calls[call_id]
            call.is_error, call.output = True, to_text(unpack_json(call.output))
        self._terminals.merge_outputs()
        self._scripts.replace_wrappers()
        set_time_range(self.run, [key[0] for key in (*self._earlier_keys, *self._record_keys)])
        return self.run
