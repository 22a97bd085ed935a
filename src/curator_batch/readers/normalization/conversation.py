"""Builds a run's events from turns, calls and results."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Any

from curator_batch.readers.normalization.decoding import unpack_json
from curator_batch.readers.normalization.times import get_duration_ms
from curator_batch.readers.normalization.user_text import extract_rejection_reason, extract_user_text
from curator_batch.readers.run import AssistantTurn, Run, ToolCall, UserTurn

UNMATCHED_RESULT = "a tool result matches no call; the rest of its run is kept"
_MAX_SKILL_COUNT = 200
_SKILL_FILE = re.compile(r"[/\\]([\w.-]{1,64})[/\\]SKILL\.md")
_SKILL_TOOLS = frozenset({"Skill", "skill", "activate_skill", "load_skill"})
_READING_TOOLS = frozenset({"Read", "read", "read_file", "view"})
_LOADING_TOOLS = _SKILL_TOOLS | _READING_TOOLS
_READING_PROGRAMS = ("cat ", "sed -n", "head ", "nl ", "Get-Content ")


class Conversation:
    def __init__(self, run: Run, *, is_coding_agent: bool = False) -> None:
        self.run = run
        self.is_coding_agent = is_coding_agent
        self.time: datetime | None = None  # the timestamp of the current record
        self.cwd: str | None = None
        self._pending_calls: dict[str, list[ToolCall]] = {}
        self._deferred_results: dict[str | None, tuple[int, Callable[[], None]]] = {}

    def add_user_turn(self, text: str, line: int = 0) -> None:
        if text and (text := extract_user_text(text, is_coding_agent=self.is_coding_agent)):
            self.run.events.append(UserTurn(text=text, line=line))

    def add_assistant_turn(self, text: str | None, line: int = 0) -> None:
        if text:
            self.run.events.append(AssistantTurn(text=text, line=line))

    def add_call(
        self, call_id: str | None, name: str, arguments: Any, line: int = 0, uid: str | None = None
    ) -> ToolCall:
        """Append and return a call of the tool `name`. If `call_id` is None, the caller must set the call's result."""
        if type(arguments) is str:
            arguments = unpack_json(arguments)
        call = ToolCall(name=name, input=arguments, started_at=self.time, cwd=self.cwd, line=line, uid=uid)
        self.run.events.append(call)
        if call_id is not None:
            call.has_result = False
            self._pending_calls.setdefault(call_id, []).append(call)
        may_load = type(arguments) is dict and (name in _LOADING_TOOLS or "command" in arguments or "cmd" in arguments)
        if may_load and (skill := _get_loaded_skill(name, arguments)):
            self.add_skill(skill)
        return call

    def add_result(self, call_id: str | None, output: str, is_error: bool | None = None) -> ToolCall | None:
        """Set `output` on the latest pending call with `call_id`, since ids can repeat. Return that call or None."""
        pending = self._pending_calls.get(call_id or "")
        if not pending:
            return None
        call = pending.pop()
        call.output, call.is_error, call.has_result = output, is_error, True
        call.duration_ms = get_duration_ms(call.started_at, self.time)
        if is_error:
            self.add_user_turn(extract_rejection_reason(output), call.line)
        return call

    def defer_result(self, call_id: str | None, line: int, add_result: Callable[[], None]) -> None:
        """Store `add_result` until the call with `call_id` is added, and report `line` as unread until then."""
        if not self.has_call(call_id) and call_id not in self._deferred_results:
            self._deferred_results[call_id] = line, add_result
            self.run.unread.append((line, UNMATCHED_RESULT))

    def add_deferred_result(self, call_id: str | None) -> None:
        if self._deferred_results and call_id in self._deferred_results:
            line, add_result = self._deferred_results.pop(call_id)
            self.run.unread.remove((line, UNMATCHED_RESULT))
            call_time, self.time = self.time, None
            add_result()
            self.time = call_time

    def has_call(self, call_id: str | None) -> bool:
        return (call_id or "") in self._pending_calls

    def report_unread_part(self, cause: str, line: int = 0) -> None:
        if (line, cause) not in self.run.unread[-1:]:
            self.run.unread.append((line, cause))

    def add_skill(self, skill: str) -> None:
        if skill not in self.run.skills and len(self.run.skills) < _MAX_SKILL_COUNT:
            self.run.skills.append(skill)


def _get_loaded_skill(tool: str, arguments: dict[str, Any]) -> str | None:
    if tool in _SKILL_TOOLS:
        name = arguments.get("skill") or arguments.get("name") or arguments.get("command")
        return name.lstrip("/") if type(name) is str else None
    if tool in _READING_TOOLS:
        target = arguments.get("file_path") or arguments.get("absolute_path") or arguments.get("path")
    else:
        target = arguments.get("command") or arguments.get("cmd")
        if type(target) is list and target:
            target = target[-1]
        if type(target) is not str or not target.startswith(_READING_PROGRAMS):
            return None
    match = type(target) is str and "SKILL.md" in target and _SKILL_FILE.search(target.partition(">")[0])
    return match[1] if match else None
