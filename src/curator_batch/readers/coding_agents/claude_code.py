"""Reads Claude Code session files, including sub-agents and resumed sessions, and `stream-json` output."""

import re
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Any

from msgspec import Struct, ValidationError, field
from msgspec.json import Decoder

from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import decode_json, decode_record_type
from curator_batch.readers.normalization.times import parse_time, set_time_range
from curator_batch.readers.normalization.tool_output import unwrap_claude_code_output
from curator_batch.readers.normalization.usage import build_request, count_1h_cache_writes
from curator_batch.readers.normalization.values import get_unique_id, to_count, to_label, to_object, to_text
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Request, Run


class _Block(Struct, gc=False):
    text: str | None = None
    id: str | None = None
    name: str = ""
    input: Any = None
    tool_use_id: str | None = None
    content: Any = None
    is_error: bool | None = None


class _Usage(Struct, gc=False):
    input_tokens: Any = 0
    output_tokens: int | None = 0
    cache_read_input_tokens: Any = 0
    cache_creation_input_tokens: Any = 0
    cache_creation: Any = None


class _Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: str | list[_Block] | None = None
    usage: _Usage | None = None


class _Attachment(Struct, gc=False):
    type: str | None = None
    prompt: str | list[_Block] | None = None
    commandMode: str | None = "prompt"
    isMeta: bool | None = None
    origin: Any = None


class _Line(Struct, gc=False):
    type: str
    uuid: str | None = None
    parentUuid: str | None = None
    sessionId: str | None = None
    agentId: str | None = None
    isSidechain: bool | None = None
    isMeta: bool | None = None
    isCompactSummary: bool | None = None
    timestamp: datetime | None = None
    cwd: str | None = None
    version: Any = None
    gitBranch: Any = None
    prUrl: Any = None
    prRepository: Any = None
    worktreeSession: Any = None
    message: _Message | None = None
    attachment: _Attachment | None = None
    origin: Any = None
    entrypoint: Any = None
    promptSource: Any = None
    # queue-operation
    operation: Any = None
    content: Any = None
    reason: Any = None
    # stream-json
    session_id: str | None = None
    parent_tool_use_id: str | None = None
    isSynthetic: bool | None = None
    usage: _Usage | None = None
    subtype: str | None = None
    claude_code_version: Any = None


_Entry = tuple[str, int, _Line]
_LINE = Decoder(_Line, strict=False)
_SCRIPTED_ENTRYPOINTS = ("sdk-", "mcp", "claude-code-github-action")
_METADATA_KEYS = ("leafUuid", "isSnapshotUpdate")


class ClaudeCodeReader(Reader):
    format = "claude-code"

    _entries: dict[tuple[str, str | None], list[_Entry]] = field(default_factory=lambda: defaultdict(list))
    _chains: dict[str | None, str] = {}

    def matches_record(self, keys: Keys) -> bool:
        if "type" not in keys or "run_id" in keys:
            return False
        if "sessionId" in keys:
            return "messageId" not in keys and "traceId" not in keys  # these keys identify other formats
        if "session_id" in keys:
            return "subtype" in keys or "message" in keys
        return any(key in keys for key in _METADATA_KEYS)

    def read_record(self, record: bytes, file: str, line: int) -> None:
        try:
            entry = decode_json(_LINE, record)
        except ValidationError:
            if decode_record_type(record) in ("user", "assistant"):
                raise
            return  # a metadata record, whose schema changes between releases
        if entry.timestamp and entry.timestamp.tzinfo is not UTC:
            entry.timestamp = parse_time(entry.timestamp, self.source)
        if (queued := entry.attachment) and queued.type == "queued_command" and queued.commandMode == "prompt":
            # A prompt submitted mid-turn.
            entry.type, entry.message = "user", _Message(content=queued.prompt)
            entry.isMeta, entry.origin = queued.isMeta, queued.origin
        if session := entry.sessionId or entry.session_id:
            agent = self._get_sub_agent_id(entry) if entry.isSidechain else entry.parent_tool_use_id
            self._entries[session, agent].append((file, line, entry))
        elif entry.message:
            raise ValueError("the message has no sessionId")

    def _get_sub_agent_id(self, entry: _Line) -> str:
        """Return `entry.agentId` or, for early versions that omit it, the root uuid of the `parentUuid` chain."""
        if entry.agentId:
            return entry.agentId
        chain = self._chains[entry.uuid] = self._chains.get(entry.parentUuid or "") or entry.uuid or "sidechain"
        return chain

    def flush_runs(self) -> Iterator[PendingRun]:
        for (session, agent), entries in self._entries.items():
            if any(entry.message for _, _, entry in entries):
                run = Run(run_id=f"{session}/{agent}" if agent else session, agent=self.format, is_partial=True)
                run.parent_run_id = session if agent else None
                yield *entries[0][:2], partial(_Session(run).add_messages, entries)


class _Session(Conversation):
    def __init__(self, run: Run) -> None:
        super().__init__(run, is_coding_agent=True)
        self._is_scripted = False
        self._seen: set[object] = set()
        self._usage: dict[object, _Message] = {}

    def add_messages(self, entries: list[_Entry]) -> Run:
        run, seen = self.run, self._seen
        if entries[0][0] != entries[-1][0]:
            entries = _sort_by_file_start(entries)
        run.source_file, run.source_line, _ = entries[0]
        lines = [entry for _, _, entry in entries]
        _restore_queued_prompts(lines)
        self._is_scripted = is_print_mode = _is_print_mode(lines)
        for file, line, entry in entries:
            if type(entry.entrypoint) is str and not (is_print_mode and entry.entrypoint == "cli"):
                self._is_scripted = entry.entrypoint.startswith(_SCRIPTED_ENTRYPOINTS)
            message, self.time = entry.message, entry.timestamp
            self.cwd = entry.cwd or self.cwd
            run.agent_version = run.agent_version or to_label(entry.version or entry.claude_code_version)
            # The lines of one reply may share a uuid; any other repeated uuid is a duplicate.
            if message and (entry.type == "assistant" or entry.uuid is None or entry.uuid not in seen):
                seen.add(entry.uuid)
                if message.model != "<synthetic>":
                    self._add_message(entry, message, line if file == run.source_file else 0)
        set_time_range(run, [entry.timestamp for entry in lines])
        _set_repository_fields(run, lines)
        results = [entry for entry in lines if entry.type == "result"]
        self._set_requests([result.usage for result in results if result.usage])
        if results and (results[-1].subtype or "").startswith("error"):  # such as error_max_turns
            run.outcome, run.error_type = "failure", results[-1].subtype
        return run

    def _add_message(self, entry: _Line, message: _Message, line: int) -> None:
        """Add the usage and content blocks of `message`. Blocks are classified by their fields, not by `type`."""
        reply_id = message.id or entry.uuid
        if message.usage:  # a reply spans several lines, and earlier lines have partial counts
            largest = self._usage.setdefault(key := reply_id or line, message).usage
            if largest and (message.usage.output_tokens or 0) > (largest.output_tokens or 0):
                self._usage[key] = message
        self.run.model = self.run.model or message.model
        content, texts = message.content or (), []
        for block in [_Block(text=content)] if isinstance(content, str) else content:
            if block.name:
                uid = get_unique_id(block.id) or _build_call_uid(entry, block)
                if self._register_key(uid or (entry.uuid and (entry.uuid, block.id))):
                    self.add_call(block.id or "", block.name, block.input, line, uid)
                    self.add_deferred_result(block.id)
            elif block.tool_use_id or block.content is not None:
                self._add_result_block(block, line)
            elif block.text and entry.type == "user":
                texts.append(block.text)
            elif block.text and entry.type == "assistant" and self._register_key((reply_id, block.text)):
                self.add_assistant_turn(block.text, line)
        if texts:
            self._add_prompt(entry, "\n".join(texts), line)

    def _add_result_block(self, block: _Block, line: int) -> None:
        output = block.content if type(block.content) is str else to_text(block.content)
        if call := self.add_result(block.tool_use_id, output, block.is_error):
            unwrap_claude_code_output(call)
        else:
            self.defer_result(block.tool_use_id, line, partial(self._add_result_block, block, line))

    def _add_prompt(self, entry: _Line, text: str, line: int) -> None:
        if text.startswith("Base directory for this skill"):
            self.add_skill(re.split(r"[/\\]", text.partition("\n")[0].rstrip("/\\ "))[-1])
        is_injected = entry.isMeta or entry.isCompactSummary or entry.isSynthetic or self.run.parent_run_id
        # A person can resume a scripted session, or type into an application that is built on the SDK.
        is_generated = entry.promptSource == "system" or (self._is_scripted and entry.promptSource != "typed")
        is_human = to_object(entry.origin).get("kind", "harness" if is_generated else "human") == "human"
        # Compaction replays lines under new uuids, with their old times.
        if is_human and not is_injected and self._register_key(entry.timestamp and (entry.timestamp, text)):
            self.add_user_turn(text, line)

    def _register_key(self, key: object) -> bool:
        """Add `key` to `_seen`. Return True if it was absent or is None."""
        if key is not None and key in self._seen:
            return False
        self._seen.add(key)
        return True

    def _set_requests(self, totals: list[_Usage]) -> None:
        requests = self.run.requests = [
            _parse_usage(message.usage, message.model, get_unique_id(message.id))
            for message in self._usage.values()
            if message.usage
        ]
        # In stream-json, messages have partial output counts; the `result` record has the total.
        if requests and totals:
            total = sum(to_count(usage.output_tokens) for usage in {repr(usage): usage for usage in totals}.values())
            requests[-1].output_tokens += max(0, total - sum(request.output_tokens for request in requests))


def _get_prompt(entry: _Line) -> str:
    content = entry.attachment.prompt if entry.attachment else entry.message and entry.message.content
    if entry.type == "assistant" or not content:
        return ""
    return content if isinstance(content, str) else "\n".join(block.text for block in content if block.text)


def _is_print_mode(entries: list[_Line]) -> bool:
    """Return True for a `claude -p` session: `entries` start with an enqueue and contain one prompt."""
    return entries[0].operation == "enqueue" and sum(bool(_get_prompt(entry)) for entry in entries) == 1


def _restore_queued_prompts(entries: list[_Line]) -> None:
    """Convert queue `remove` records in `entries` to user messages, unless the prompt is logged elsewhere."""
    operations = [entry for entry in entries if entry.operation]
    has_removals = any(entry.operation == "remove" for entry in operations)
    logged_prompts = {_get_prompt(entry).strip() for entry in entries} if has_removals else set()
    queue: dict[str, None] = {}
    for entry in operations:
        text = to_text(entry.content).strip()
        if entry.operation == "enqueue":
            queue[text] = None
        elif entry.operation == "popAll":  # moved back to the input box
            queue.clear()
        else:
            text = text or next(iter(queue), "")
            queue.pop(text, None)
            is_absorbed = entry.operation == "remove" and entry.reason in (None, "absorbed_mid_turn")
            if is_absorbed and text not in logged_prompts:
                entry.type, entry.message = "user", _Message(content=text)


def _set_repository_fields(run: Run, entries: list[_Line]) -> None:
    if first := next((entry for entry in entries if entry.cwd), None):
        # Outside a repository the branch is logged as HEAD.
        run.cwd, run.branch = first.cwd, to_label(first.gitBranch) if first.gitBranch != "HEAD" else None
    for entry in entries:
        if entry.type == "pr-link":
            url = to_label(entry.prUrl) or f"https://github.com/{to_label(entry.prRepository) or ''}/pull/0"
            if url not in run.pull_request_urls[-1:]:
                run.pull_request_urls.append(url)
        elif worktree := entry.worktreeSession and to_object(entry.worktreeSession):
            path, original_directory = to_label(worktree.get("worktreePath")), to_label(worktree.get("originalCwd"))
            if path and original_directory:
                run.worktrees[path] = original_directory


def _sort_by_file_start(entries: list[_Entry]) -> list[_Entry]:
    starts: dict[str, float] = {}
    for file, _, entry in entries:
        if entry.timestamp:
            starts.setdefault(file, entry.timestamp.timestamp())
    return sorted(entries, key=lambda entry: starts.get(entry[0], float("inf")))


def _build_call_uid(entry: _Line, block: _Block) -> str | None:
    """Return a call uid from `entry.uuid`, `entry.timestamp` and `block.id`, for proxies with sequential call ids."""
    return f"{entry.uuid}:{entry.timestamp}:{block.id}" if entry.uuid and entry.timestamp else None


def _parse_usage(usage: _Usage, model: str | None, uid: str | None) -> Request:
    counts = usage.input_tokens, usage.output_tokens, usage.cache_read_input_tokens, usage.cache_creation_input_tokens
    request = build_request(counts, model, uid, excludes_cache=True)
    request.cache_write_1h_tokens = count_1h_cache_writes(usage.cache_creation)
    return request
