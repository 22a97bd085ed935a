"""Merges the output and exit code of polling calls into the long-running command that they poll."""

from curator_batch.readers.normalization.times import get_duration_ms
from curator_batch.readers.normalization.tool_output import unwrap_codex_output
from curator_batch.readers.normalization.values import get_first_value, to_label, to_object, to_text
from curator_batch.readers.run import ToolCall

SHELL_TOOL, POLL_TOOL = "exec_command", "write_stdin"
_POLL_TOOLS = frozenset({POLL_TOOL, "read_bash", "write_bash", "read_powershell", "write_powershell"})
_UNKNOWN_SESSION = "unknown"


class TerminalTracker:
    def __init__(self) -> None:
        self._commands: dict[str | None, ToolCall] = {}  # by terminal session
        self._outputs: dict[int, tuple[ToolCall, list[str]]] = {}  # by id() of the command

    def track_call(self, call: ToolCall, session: str | None) -> None:
        """Merge `call` into the command that it polls, or register it as running in `session` if that is set."""
        if call.name in _POLL_TOOLS:
            self._apply_poll(call)
        elif session:
            self._commands[session], self._outputs[id(call)] = call, (call, [call.output])
            call.has_result &= session == _UNKNOWN_SESSION

    def close_command(self, command: ToolCall) -> None:
        """Ignore further polls of `command`, whose complete result is known."""
        self._outputs.pop(id(command), None)
        command.has_result = True

    def merge_outputs(self) -> None:
        for command, outputs in self._outputs.values():
            command.output = "".join(outputs)

    def _apply_poll(self, poll: ToolCall) -> None:
        arguments = to_object(poll.input)
        session = to_label(get_first_value(arguments, "session_id", "shellId"))
        command = self._commands.get(session) or self._commands.get(_UNKNOWN_SESSION)
        if "\x03" in to_text(arguments.get("chars")):  # Ctrl-C is not a failure
            if command and id(command) not in self._outputs:
                command.exit_code = None
            if poll.exit_code is not None:
                poll.output, poll.exit_code, poll.is_error = "", None, None
        elif command and (poll.exit_code is not None or not poll.is_error):
            if id(command) in self._outputs:
                self._outputs[id(command)][1].append(poll.output)
                if poll.exit_code is not None:
                    command.exit_code, command.has_result = poll.exit_code, True
                if (offset_ms := get_duration_ms(command.started_at, poll.started_at)) is not None:
                    command.duration_ms = offset_ms + (poll.duration_ms or 0)
            poll.output, poll.exit_code, poll.is_error = "", None, None


def merge_polls(calls: list[ToolCall]) -> None:
    """Merge each poll in `calls` into its command, for Codex sessions that were converted to another format."""
    terminals = TerminalTracker()
    for call in calls:
        if call.name in (SHELL_TOOL, POLL_TOOL):
            session = unwrap_codex_output(call)
            may_be_running = call.exit_code is None and not call.is_error
            terminals.track_call(call, session or (_UNKNOWN_SESSION if may_be_running else None))
    terminals.merge_outputs()
