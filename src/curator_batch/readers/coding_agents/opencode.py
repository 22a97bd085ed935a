"""Reads OpenCode sessions, as `opencode export` writes them and `opencode_database` rebuilds them."""

from typing import Any

from msgspec import Struct, field
from msgspec.json import Decoder

from curator_batch.readers.io.limits import MAX_DOCUMENT_BYTES
from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.times import get_duration_ms, parse_epoch_time
from curator_batch.readers.normalization.usage import build_request
from curator_batch.readers.normalization.values import get_unique_id, to_count, to_label, to_object, to_text
from curator_batch.readers.reader import Keys, Reader
from curator_batch.readers.run import Request, Run


class _Time(Struct, gc=False):
    created: Any = None
    completed: Any = None
    start: Any = None
    end: Any = None


class _Metadata(Struct, gc=False):
    exit: Any = None


class _State(Struct, gc=False):
    status: Any = None
    input: Any = None
    output: Any = None
    error: Any = None
    metadata: _Metadata | None = None
    time: _Time = field(default_factory=_Time)


class _Part(Struct, gc=False):
    type: Any = None
    text: Any = None
    synthetic: Any = None
    ignored: Any = None
    tool: Any = None
    callID: Any = None
    state: _State = field(default_factory=_State)


class _Info(Struct, gc=False):
    """The fields of a session or of a message."""

    id: Any = None
    parentID: Any = None
    directory: Any = None
    version: Any = None
    role: Any = None
    modelID: Any = None
    path: Any = None
    tokens: Any = None
    time: _Time = field(default_factory=_Time)


class _Message(Struct, gc=False):
    info: _Info
    parts: list[_Part]


class _Session(Struct, gc=False):
    info: _Info
    messages: list[_Message]


_SESSION = Decoder(_Session)


class OpenCodeReader(Reader):
    format = "opencode"
    max_record_bytes = MAX_DOCUMENT_BYTES

    def matches_record(self, keys: Keys) -> bool:
        return "info" in keys and "messages" in keys and b'"projectID"' in bytes(keys["info"])

    def read_record(self, record: bytes, file: str, line: int) -> Run:
        session = decode_json(_SESSION, record)
        info = session.info
        run = Run(run_id=to_label(info.id) or "", agent=self.format)
        run.parent_run_id, run.agent_version = to_label(info.parentID), to_label(info.version)
        conversation = Conversation(run, is_coding_agent=True)
        run.cwd = conversation.cwd = to_label(info.directory)
        for message in session.messages:
            self._add_message(conversation, message)
        last_time = session.messages[-1].info.time if session.messages else info.time
        run.started_at = parse_epoch_time(info.time.created, self.source)
        run.ended_at = parse_epoch_time(last_time.completed or last_time.created, self.source)
        return run

    def _add_message(self, conversation: Conversation, message: _Message) -> None:
        run, info = conversation.run, message.info
        is_user = to_text(info.role).lower() == "user"
        prompts = []
        for part in message.parts:
            if part.tool or part.callID:
                self._add_call(conversation, part)
            elif part.type == "text" and not part.synthetic and not part.ignored:
                if is_user:
                    prompts.append(to_text(part.text))
                else:
                    conversation.add_assistant_turn(to_text(part.text))
        if prompts and not run.parent_run_id:
            conversation.add_user_turn("\n".join(prompts))
        run.model = run.model or to_label(info.modelID)
        if info.path and (root := to_label(to_object(info.path).get("root"))) and root != "/":  # "/": not in Git
            run.worktrees[root] = root
        if info.tokens and (request := _parse_usage(info)).input_tokens:
            run.requests.append(request)

    def _add_call(self, conversation: Conversation, part: _Part) -> None:
        state, name, arguments = part.state, to_text(part.tool), part.state.input
        is_malformed = name == "invalid"  # OpenCode replaces a call that it cannot parse with this tool
        if is_malformed:
            name, arguments = to_label(to_object(arguments).get("tool")) or name, None
        conversation.time = parse_epoch_time(state.time.start, self.source)
        call = conversation.add_call("", name, arguments, uid=get_unique_id(part.callID))
        is_error = is_malformed or state.error is not None or state.status == "error"
        if (is_error or state.output is not None) and state.error != "Tool execution aborted":
            conversation.add_result("", to_text(state.error or state.output), is_error)
            call.duration_ms = get_duration_ms(call.started_at, parse_epoch_time(state.time.end, self.source))
            if state.metadata and type(state.metadata.exit) is int:
                call.exit_code = state.metadata.exit


def _parse_usage(info: _Info) -> Request:
    tokens = to_object(info.tokens)
    cache = to_object(tokens.get("cache"))
    counts = tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write")
    request = build_request(counts, to_label(info.modelID), excludes_cache=True)
    # A fork copies its parent's messages with new ids and the same times.
    request.uid = f"{info.time.created}:{request.input_tokens}:{request.output_tokens}" if info.time.created else None
    # Some versions count reasoning within `output` and some beside it; `total` covers both cases.
    request.output_tokens = max(request.output_tokens, to_count(tokens.get("total")) - request.input_tokens)
    return request
