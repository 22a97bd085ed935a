"""Expands Codex code-mode scripts into the tool calls that they make."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from curator_batch.readers.coding_agents.codex.javascript import parse_tool_calls
from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import unpack_json
from curator_batch.readers.normalization.terminals import POLL_TOOL, SHELL_TOOL, TerminalTracker
from curator_batch.readers.normalization.tool_output import CODEX_HEADER, unwrap_codex_output
from curator_batch.readers.normalization.values import Json, to_label, to_object, to_object_list, to_text
from curator_batch.readers.run import Run, ToolCall

_ERROR_HEADER = "Script error:\n"
_SCRIPT_ERRORS = ("SyntaxError", "ReferenceError", "TypeError", "RangeError")


class _Script(Struct):
    wrapper: ToolCall
    calls: list[ToolCall] = []
    printed: list[str] = []
    is_resolved: bool = False  # True if all of its calls are known, so that `wrapper` can be removed


class ScriptExpander:
    """Replaces each script with its calls. If output cannot be attributed to them, the script stays one call."""

    def __init__(self, run: Run, terminals: TerminalTracker) -> None:
        self._conversation, self._terminals = Conversation(run), terminals
        self._scripts: dict[int, _Script] = {}  # by the identity of the wrapper
        self._cells: dict[str | None, _Script] = {}  # running scripts by cell id
        self._commands: dict[str, list[ToolCall]] = {}  # calls that await a `CommandExecution` item, by command
        self._reported_call_ids: set[int] = set()
        self._pending_call_ids: set[int] = set()

    def start_script(self, wrapper: ToolCall) -> None:
        script = self._scripts[id(wrapper)] = _Script(wrapper)
        parsed_calls = parse_tool_calls(wrapper.input)
        for index, (name, arguments) in enumerate(parsed_calls):
            if arguments is not None or name not in (SHELL_TOOL, POLL_TOOL):
                call = self._conversation.add_call(None, name, arguments, wrapper.line, f"{wrapper.uid}:{index}")
                call.started_at, call.cwd = wrapper.started_at, wrapper.cwd
                script.calls.append(call)
                self._pending_call_ids.add(id(call))
                if name == SHELL_TOOL:
                    self._commands.setdefault(to_text(to_object(arguments).get("cmd")), []).append(call)
        script.is_resolved = 0 < len(script.calls) == len(parsed_calls)

    def add_execution(self, item: Json, line: int) -> None:
        """Set a call's result from the `CommandExecution` `item`, which is more reliable than the script's output."""
        words = item.get("command")
        if not self._scripts or not words or item.get("source") in ("user_shell", "unified_exec_interaction"):
            return
        command, script = to_text(words[-1] if type(words) is list else words), next(reversed(self._scripts.values()))
        if pending := self._commands.get(command):
            call = pending.pop()
        else:  # the command was not a literal
            uid = f"{script.wrapper.uid}:{item.get('id')}"
            call, script.is_resolved = self._conversation.add_call(None, SHELL_TOOL, {"cmd": command}, line, uid), True
            call.started_at, call.cwd = script.wrapper.started_at, script.wrapper.cwd
        call.output = to_text(item.get("aggregated_output"))
        call.exit_code = code if type(code := item.get("exit_code")) is int else None
        call.is_error = item.get("status") == "declined" or None
        self._terminals.close_command(call)
        self._reported_call_ids.add(id(call))

    def add_result(self, call: ToolCall, output: Any) -> bool:
        """Attach `output` to the script that `call` runs or waits for. Return False if there is no such script."""
        cell = to_label(to_object(call.input).get("cell_id")) if call.name == "wait" else None
        if not (script := self._scripts.get(id(call)) or self._cells.get(cell)):
            return False
        first, *rest = [to_text(part["text"]) for part in to_object_list(output) if "text" in part] or [call.output]
        header = CODEX_HEADER.match(first)
        script.printed += filter(None, [first[header.end() :] if header else first, *rest])
        call.output, state = "", (header and header["state"]) or "completed"
        script.wrapper.output, script.wrapper.is_error = "", state == "failed" or None
        if len(script.calls) == 1:
            script.calls[0].duration_ms = script.wrapper.duration_ms
        if header and header["cell"]:
            self._cells[header["cell"]] = script
        elif state == "failed":
            self._assign_error(script)
        elif state == "completed":
            self._assign_outputs(script)
        return True

    def _assign_error(self, script: _Script) -> None:
        before, _, error = "\n".join(script.printed).rpartition(_ERROR_HEADER)
        is_single_call = len(script.calls) == 1 and id(script.calls[0]) not in self._reported_call_ids
        if script.is_resolved and is_single_call and not before and not error.startswith(_SCRIPT_ERRORS):
            script.calls[0].is_error = True
            self._assign_result(script.calls[0], error)
        else:
            script.is_resolved = False

    def _assign_outputs(self, script: _Script) -> None:
        commands = [call for call in script.calls if call.name in (SHELL_TOOL, POLL_TOOL)]
        others = [call for call in script.calls if call.name not in (SHELL_TOOL, POLL_TOOL)]
        self._pending_call_ids.difference_update(map(id, others))  # their failure would have raised an exception
        if not script.is_resolved:
            return
        results = [result for text in script.printed for result in _find_results(unpack_json(text))]
        assignments: list[tuple[ToolCall, str | Json]] = []
        if results and len(results) == len(commands):
            assignments += zip(commands, results, strict=True)
        elif len(script.calls) == 1 or len(commands) == 1:
            assignments += [((commands or others)[0], "\n".join(text for text in script.printed if text != "{}"))]
        elif len(script.printed) == len(script.calls):
            assignments += zip(script.calls, script.printed, strict=True)
        else:
            script.is_resolved = self._reported_call_ids.issuperset(map(id, commands))
        for call, result in assignments:
            self._assign_result(call, result)

    def _assign_result(self, call: ToolCall, result: str | Json) -> None:
        self._pending_call_ids.discard(id(call))
        if id(call) in self._reported_call_ids:
            return
        if isinstance(result, str):
            call.output = result
            self._terminals.track_call(call, unwrap_codex_output(call))
        else:
            call.output = to_text(result["output"])
            call.exit_code = code if type(code := result.get("exit_code")) is int else None
            self._terminals.track_call(call, to_label(result.get("session_id")))

    def replace_wrappers(self) -> None:
        removed_ids = self._pending_call_ids - self._reported_call_ids
        for key, script in self._scripts.items():
            if script.is_resolved and removed_ids.isdisjoint(map(id, script.calls)):
                removed_ids.add(key)
            else:
                script.wrapper.output = "\n".join(script.printed)
        if removed_ids:
            run = self._conversation.run
            run.events = [event for event in run.events if id(event) not in removed_ids]


def _find_results(value: Any) -> Iterator[Json]:
    """Yield the command results nested in `value`, such as the list from `Promise.allSettled`."""
    if type(value) is dict and "output" in value and ("exit_code" in value or "session_id" in value):
        yield value
    elif type(value) in (dict, list):
        for inner in value.values() if type(value) is dict else value:
            yield from _find_results(inner)
