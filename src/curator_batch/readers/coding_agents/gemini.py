"""Reads Gemini CLI sessions: one JSON document, or a change log in JSON Lines."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from curator_batch.readers.io.limits import MAX_DOCUMENT_BYTES
from curator_batch.readers.io.streams import open_file
from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.times import parse_time, set_time_range
from curator_batch.readers.normalization.tool_output import unwrap_gemini_output
from curator_batch.readers.normalization.usage import build_request
from curator_batch.readers.normalization.values import (
    Json,
    get_unique_id,
    to_count,
    to_label,
    to_object,
    to_object_list,
    to_text,
)
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Run


class _Call(Struct, gc=False):
    id: Any = None
    name: str = ""
    args: Any = None
    result: Any = None
    status: str | None = None


class _Record(Struct, gc=False):
    """A session header, a message or an update operation."""

    sessionId: Any = None
    projectHash: Any = None
    startTime: Any = None
    kind: str | None = None
    directories: list[str] | None = None
    messages: list[_Record] | None = None
    id: Any = None
    timestamp: Any = None
    type: str | None = None
    content: Any = None
    displayContent: Any = None
    toolCalls: list[_Call] | None = None
    tokens: Json | None = None
    model: str | None = None
    set: _Record | None = field(default=None, name="$set")
    patch: _Record | None = field(default=None, name="$patch")
    rewind_to: Any = field(default=None, name="$rewindTo")
    updates: list[_Record] | None = None


class _Message(Struct, gc=False):
    record: _Record
    time: datetime | None
    file: str
    line: int


class _Log(Struct):
    header: _Message
    messages: dict[str, _Message] = {}


_RECORD = Decoder(_Record)
_WORKSPACE = re.compile(r"(?:working in the directory: |Workspace Directories:\*\*\s{1,9}- )(.{1,500})")
_ATTACHMENTS = "--- Content from referenced files ---"


class GeminiReader(Reader):
    format = "gemini-cli"
    max_record_bytes = MAX_DOCUMENT_BYTES

    _logs: dict[str, dict[str, _Log]] = {}  # by session and file
    _current: dict[str, _Log] = {}

    def matches_record(self, keys: Keys) -> bool:
        return "sessionId" in keys and "projectHash" in keys

    def read_record(self, record: bytes, file: str, line: int) -> None:
        entry = decode_json(_RECORD, record)
        if session := to_label(entry.sessionId):
            header = _Message(entry, parse_time(entry.startTime, self.source), file, line)
            self._current[file] = self._logs.setdefault(session, {}).setdefault(file, _Log(header))
        if not (log := self._current.get(file)):
            raise ValueError("no sessionId precedes this record")
        if (messages := (entry.set or entry).messages) is not None:
            entries = (self._build_message_entry(message, file, line, index) for index, message in enumerate(messages))
            _merge_history(log, dict(entries))
        elif entry.rewind_to is not None:
            while log.messages and log.messages.popitem()[0] != to_label(entry.rewind_to):
                pass
        elif entry.patch:
            for change in entry.patch.updates or [entry.patch]:
                _apply_patch(change, log)
        elif entry.type or entry.toolCalls:
            log.messages.update([self._build_message_entry(entry, file, line)])
        elif not session and not entry.set:
            raise ValueError("the record is neither a message nor an update")

    def _build_message_entry(self, message: _Record, file: str, line: int, index: int = 0) -> tuple[str, _Message]:
        key = to_label(message.id) or f"{line}:{index}"
        return key, _Message(message, parse_time(message.timestamp, self.source), file, line)

    def flush_runs(self) -> Iterator[PendingRun]:
        for session, by_file in self._logs.items():
            # Resuming copies a session into a new file: sort so that the longest log takes precedence.
            logs = sorted(by_file.values(), key=lambda log: len(log.messages))
            yield logs[-1].header.file, logs[-1].header.line, partial(self._build_run, session, logs)

    def _build_run(self, session: str, logs: list[_Log]) -> Run:
        header = logs[-1].header
        messages = list({key: message for log in logs for key, message in log.messages.items()}.values())
        if len(logs) > 1 and all(message.time for message in messages):
            messages.sort(key=lambda message: message.time or datetime.min)
        run = Run(run_id=session, agent=self.format, source_file=header.file, source_line=header.line, is_partial=True)
        if header.record.kind == "subagent":  # its directory is named after the parent session
            run.parent_run_id = re.split(r"[/\\]", header.file)[-2]
        conversation = Conversation(run, is_coding_agent=True)
        for message in messages:
            conversation.time = message.time
            _add_message(conversation, message.record, message.line if message.file == header.file else 0)
        set_time_range(run, (message.time for message in (header, *messages)))
        run.cwd = _read_project_root(header.file) or run.cwd or next(iter(header.record.directories or ()), None)
        if not run.cwd and re.fullmatch("[0-9a-f]{64}", project_hash := to_text(header.record.projectHash)):
            run.directory_hash = project_hash
        return run


def _read_project_root(session_file: str) -> str | None:
    """Return the path in the `.project_root` file beside the `chats` directory of `session_file`, or None."""
    if match := re.match(r"(.*[/\\])chats[/\\]", session_file):
        with suppress(OSError), open_file(f"{match[1]}.project_root") as file:
            return file.read(4096).decode("utf-8-sig", errors="replace").strip()
    return None


def _merge_history(log: _Log, history: dict[str, _Message]) -> None:
    """Merge `history` into `log` without overwriting results, which context compression drops or masks."""
    if log.messages and log.messages.keys().isdisjoint(history):  # the retained messages have new ids
        known = {_get_content_key(message.record) for message in log.messages.values()}
        history = {key: message for key, message in history.items() if _get_content_key(message.record) not in known}
    for key, message in history.items():
        earlier = log.messages.get(key)
        if not (earlier and earlier.record.toolCalls and all(call.result for call in earlier.record.toolCalls)):
            log.messages[key] = message


def _get_content_key(message: _Record) -> tuple[str, ...]:
    return tuple(to_text(call.id) for call in message.toolCalls or ()) or (_extract_text(message.content),)


def _apply_patch(change: _Record, log: _Log) -> None:
    if message := log.messages.get(to_label(change.id) or ""):
        message.record.content = change.content or message.record.content
        results = {to_label(call.id): call.result for call in change.toolCalls or ()}
        for call in message.record.toolCalls or ():
            call.result = results.get(to_label(call.id)) or call.result


def _add_message(conversation: Conversation, message: _Record, line: int) -> None:
    run = conversation.run
    if message.type == "user" and not message.toolCalls:
        text = _extract_text(message.displayContent or message.content)
        if text.startswith(("<session_context>", "This is the Gemini CLI.")):
            run.cwd = match[1].strip() if (match := _WORKSPACE.search(text)) else run.cwd
        elif not run.parent_run_id:
            conversation.add_user_turn(text.partition(_ATTACHMENTS)[0], line)
    elif message.type in ("gemini", "model") or message.toolCalls:
        run.model = run.model or message.model
        conversation.add_assistant_turn(_extract_text(message.content), line)
        for call in message.toolCalls or ():
            _add_call(conversation, call, line)
        if tokens := message.tokens:
            input_tokens = to_count(tokens.get("input")) + to_count(tokens.get("tool"))
            output = to_count(tokens.get("output")) + to_count(tokens.get("thoughts"))
            counts = input_tokens, output, tokens.get("cached"), 0
            run.requests.append(build_request(counts, message.model, get_unique_id(message.id)))


def _add_call(conversation: Conversation, logged: _Call, line: int) -> None:
    # After a history sync, each parallel call contains the results of all calls in its batch.
    parts = to_object_list(logged.result) or [to_object(logged.result)]
    results = [to_object(part.get("functionResponse")) for part in parts]
    result = next((result for result in results if result.get("id") == logged.id), results[0])
    response = to_object(result.get("response"))
    call = conversation.add_call(None, logged.name, logged.args, line)
    output = response.get("error") or response.get("output", response or None)
    call.output = _extract_text(logged.result) if output is None else to_text(output)
    # A cancelled call is not a failure, and a pending call has no result.
    call.is_error = {"error": True, "success": "error" in response, "cancelled": False}.get(logged.status or "")
    if logged.status == "cancelled":
        call.output = ""
    call.has_result = logged.status in ("error", "success") or bool(call.output)
    unwrap_gemini_output(call)


def _extract_text(content: Any) -> str:
    if type(content) is str:
        return content
    parts = to_object_list(content) or [to_object(content)]
    return "\n".join(to_text(part["text"]) for part in parts if "text" in part and not part.get("thought"))
