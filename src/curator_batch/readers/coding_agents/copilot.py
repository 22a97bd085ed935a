"""Reads the `events.jsonl` files of GitHub Copilot CLI sessions."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.terminals import TerminalTracker
from curator_batch.readers.normalization.times import parse_time, set_time_range
from curator_batch.readers.normalization.usage import build_request
from curator_batch.readers.normalization.values import Json, get_unique_id, to_count, to_label, to_object, to_text
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Request, Run


class _Data(Struct, gc=False):
    sessionId: Any = None
    copilotVersion: Any = None
    context: Any = None
    content: Any = None
    source: Any = None
    isAutopilotContinuation: Any = None
    model: Any = None
    outputTokens: Any = None
    name: Any = None
    toolCallId: Any = None
    parentToolCallId: Any = None
    toolName: Any = None
    arguments: Any = None
    success: Any = None
    result: Any = None
    error: Any = None
    shellExecution: Any = None
    sessionStartTime: Any = None
    modelMetrics: Any = None


class _Event(Struct, gc=False):
    type: str
    data: _Data
    id: Any = None
    timestamp: Any = None
    agentId: Any = None


_Entry = tuple[_Event, datetime | None, int]
_EVENT = Decoder(_Event)
_EVENT_TYPE = re.compile(rb'"(?:session|user|assistant|tool)\.\w+"')
_SHELL_FOOTER = re.compile(
    r"<(?:(?:exited|shellId: \S+ completed|command with id: \S+ exited) with exit code (?P<code>-?\d{1,10})"
    r"|command with (?:shellId|id): (?P<session>\S+) is still running.*)>"
)
_MAX_REQUEST_COUNT = 10_000


class CopilotReader(Reader):
    format = "copilot-cli"

    _sessions: dict[str, dict[str, list[_Entry]]] = {}  # by session id and file
    _current: dict[str, list[_Entry]] = {}  # by file

    def matches_record(self, keys: Keys) -> bool:
        return {"type", "data", "parentId"} <= keys.keys() and bool(_EVENT_TYPE.fullmatch(keys["type"]))

    def read_record(self, record: bytes, file: str, line: int) -> None:
        event = decode_json(_EVENT, record)
        if event.data.copilotVersion or event.type == "session.start":
            if not (session_id := to_label(event.data.sessionId)):
                raise ValueError("the session.start event has no sessionId")
            self._current[file] = self._sessions.setdefault(session_id, {}).setdefault(file, [])
        if file not in self._current:
            raise ValueError("no session.start event precedes this record")
        self._current[file].append((event, parse_time(event.timestamp, self.source), line))

    def flush_runs(self) -> Iterator[PendingRun]:
        for session_id, copies in self._sessions.items():
            file, entries = max(copies.items(), key=lambda copy: len(copy[1]))
            by_agent: dict[str | None, list[_Entry]] = {}
            for entry in entries:
                sub_agent_id = to_label(entry[0].agentId or entry[0].data.parentToolCallId)
                by_agent.setdefault(sub_agent_id, []).append(entry)
            for sub_agent_id, agent_entries in by_agent.items():
                run = Run(run_id=session_id, agent=self.format)
                if sub_agent_id:
                    run.run_id, run.parent_run_id = f"{session_id}/{sub_agent_id}", session_id
                yield file, agent_entries[0][2], partial(_Session(run).build_run, entries[0][0].data, agent_entries)


class _Session(Conversation):
    def __init__(self, run: Run) -> None:
        super().__init__(run, is_coding_agent=True)
        self._terminals = TerminalTracker()

    def build_run(self, start: _Data, entries: list[_Entry]) -> Run:
        run, context = self.run, to_object(start.context)
        run.agent_version = to_label(start.copilotVersion)
        run.cwd = self.cwd = to_label(context.get("cwd"))
        if root := to_label(context.get("gitRoot")):
            run.worktrees[root] = root
        if repository := to_label(context.get("repository")):
            run.remote_url = f"https://{to_label(context.get('repositoryHost')) or 'github.com'}/{repository}"
        metrics: dict[tuple[str, str], Json] = {}  # a later shutdown repeats the totals since the same start
        for event, self.time, line in entries:
            self._add_event(event, line)
            for model, totals in to_object(event.data.modelMetrics).items():
                metrics[to_text(event.data.sessionStartTime), model] = to_object(totals)
        run.requests = [request for (_, model), totals in metrics.items() for request in _split_totals(model, totals)]
        if run.requests:
            run.output_tokens = None
        self._terminals.merge_outputs()
        set_time_range(run, (time for _, time, _ in entries))
        return run

    def _add_event(self, event: _Event, line: int) -> None:
        run, data = self.run, event.data
        if data.toolCallId and (data.success is not None or event.type == "tool.execution_complete"):
            self._add_tool_result(data, line)
        elif data.toolName and (data.arguments is not None or event.type == "tool.execution_start"):
            if event.type != "tool.user_requested" and not event.type.startswith("external_tool."):
                call_id = to_text(data.toolCallId)
                self.add_call(call_id, to_text(data.toolName), data.arguments, line, get_unique_id(call_id))
                self.add_deferred_result(call_id)
        elif event.type == "user.message":
            if data.source in (None, "user") and not data.isAutopilotContinuation and not run.parent_run_id:
                self.add_user_turn(to_text(data.content), line)
        elif event.type == "assistant.message":
            run.model = run.model or to_label(data.model)
            run.output_tokens = (run.output_tokens or 0) + to_count(data.outputTokens) or None
            self.add_assistant_turn(to_text(data.content), line)
        elif event.type == "skill.invoked" and (name := to_label(data.name)):
            self.add_skill(name)
        elif event.type == "tool.execution_start":
            self.report_unread_part("the tool.execution_start event has no toolName", line)

    def _add_tool_result(self, data: _Data, line: int) -> None:
        call_id = to_text(data.toolCallId)
        output = to_object(data.error).get("message", data.error) or to_object(data.result).get("content", data.result)
        is_error = data.success is False or bool(data.error)
        if not (call := self.add_result(call_id, to_text(output), is_error)):
            self.defer_result(call_id, line, partial(self._add_tool_result, data, line))
            return
        body, _, last_line = call.output.rstrip().rpartition("\n")
        if footer := _SHELL_FOOTER.fullmatch(last_line):
            call.output = f"{body}\n" if footer["session"] else body
            call.exit_code = int(footer["code"]) if footer["code"] else None
        if type(exit_code := to_object(data.shellExecution).get("exitCode")) is int:
            call.exit_code = exit_code
        self._terminals.track_call(call, footer["session"] if footer else None)


def _split_totals(model: str, totals: Json) -> list[Request]:
    """Return requests to `model` with equal shares of the token `totals`, since prices depend on request size."""
    usage = to_object(totals.get("usage"))
    count = min(to_count(to_object(totals.get("requests")).get("count")) or 1, _MAX_REQUEST_COUNT)
    names = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")
    sums = [to_count(usage.get(name)) for name in names]
    shares = ([(total + index) // count for total in sums] for index in range(count if sums[0] else 0))
    return [build_request(share, model) for share in shares]
