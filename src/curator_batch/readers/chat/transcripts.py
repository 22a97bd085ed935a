"""Reads chat messages stored as a JSON array, as a field of a record with metadata, or one per line."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.json import Decoder

from curator_batch.readers.chat.messages import STANDARD_ROLES, ChatConversation, get_role, is_message, is_message_list
from curator_batch.readers.io.limits import MAX_BUFFERED_BYTES
from curator_batch.readers.normalization.decoding import ANY, OBJECT, decode_json, unpack_json
from curator_batch.readers.normalization.fields import extract_fields, fill_run
from curator_batch.readers.normalization.spellings import normalize_key
from curator_batch.readers.normalization.usage import parse_usage
from curator_batch.readers.normalization.values import (
    Json,
    get_unique_id,
    hash_content,
    to_label,
    to_object,
    to_object_list,
)
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Run, UserTurn
from curator_batch.settings.sources import Source

_RECORD: Decoder[Json | list[Any]] = Decoder(Json | list[Any])
_LIST_NAMES = ("messages", "traj", "trajectory", "conversation", "conversations", "history", "transcript")
_MESSAGE_KEYS = frozenset({"role", "content", "name", "tool_calls", "tool_call_id", "id", "uuid", "status", "usage"})
_STRUCTURAL_KEYS = frozenset({"type", "tool_calls", "tool_call_id"})  # enough to read a message with no known role
_METADATA_NAMES = ("metadata", "meta", "info")
_MIN_UNIQUE_DIGITS = 7  # shorter numeric ids may restart in each file


class ChatRecordReader(Reader):
    format = "chat"
    has_whole_runs = True

    def matches_record(self, keys: Keys) -> bool:
        if not any(bytes(memoryview(raw)[:2]).startswith((b"[", b"{", b'"[', b'"{')) for raw in keys.values()):
            return False
        return find_messages(_decode_values(keys), self.source) is not None

    def read_record(self, record: bytes, file: str, line: int) -> Run:
        value = decode_json(_RECORD, record)
        if isinstance(value, list):
            value = {"messages": value}
        messages = find_messages(value, self.source)
        if messages is None:
            raise ValueError("the record has no message list")
        return build_chat_run(value, messages, self.source)


class ChatLineReader(Reader):
    """Reads one message per record. Messages without a conversation id are grouped by file."""

    format = "chat-lines"
    max_file_bytes = MAX_BUFFERED_BYTES

    _chats: dict[tuple[str, str | None], tuple[int, list[Json]]] = {}  # first line number and messages

    def matches_record(self, keys: Keys) -> bool:
        return "role" in keys and is_message(_decode_values(keys))

    def read_record(self, record: bytes, file: str, line: int) -> None:
        message = decode_json(OBJECT, record)
        if not (message.get("role") in STANDARD_ROLES or get_role(message) or message.keys() & _STRUCTURAL_KEYS):
            raise ValueError("the message has no known role")
        explicit_id = None
        if not _MESSAGE_KEYS.issuperset(message):
            fields = extract_fields(_get_chat_metadata(message), self.source)
            explicit_id = to_label(fields.get("run_id") or fields.get("id"))
        _, messages = self._chats.setdefault((file, explicit_id), (line, []))
        messages.append(message)

    def flush_runs(self) -> Iterator[PendingRun]:
        for (file, _), (line, messages) in self._chats.items():
            yield file, line, partial(build_chat_run, _get_chat_metadata(messages[0]), messages, self.source)


def _decode_values(keys: Keys) -> Json:
    return {key: decode_json(ANY, bytes(raw)) for key, raw in keys.items()}


def _get_chat_metadata(message: Json) -> Json:
    return {key: value for key, value in message.items() if key not in _MESSAGE_KEYS}


def find_messages(record: Json, source: Source) -> list[Json] | None:
    """Return the message list in `record` at the path in `source.fields`, else under any key up to depth two."""
    if "messages" in source.fields:
        return to_object_list(unpack_json(extract_fields(record, source).get("messages"))) or None
    for name in _LIST_NAMES:
        if name in record and is_message_list(record[name]):
            return to_object_list(record[name])
    values = [unpack_json(value) for key, value in record.items() if normalize_key(key) != "events"]
    values += [inner for value in values if type(value) is dict for inner in value.values()]
    return to_object_list(max(filter(is_message_list, values), key=len, default=None)) or None


def build_chat_run(record: Json, messages: list[Json], source: Source) -> Run:
    fields = extract_fields(record, source)
    for name in _METADATA_NAMES:
        if name in record:
            fields = extract_fields(to_object(record[name]), source) | fields
    chat = ChatConversation(Run(run_id=""))
    chat.add_messages(messages)
    response = to_object(record.get("response")) or record
    if choices := to_object_list(response.get("choices")):
        chat.add_messages([to_object(choices[0].get("message"))])
    chat.run.run_id = _derive_run_id(fields, record, chat)
    run = fill_run(chat.run, fields, source)
    run.model = run.model or to_label(response.get("model"))
    if usage := to_object(response.get("usage")):
        run.requests = [parse_usage(usage, run.model)]
    if not run.task_id and "run_id" not in fields:
        _mark_shared_history(chat)
    return run


def _derive_run_id(fields: Json, record: Json, chat: ChatConversation) -> str:
    if explicit_id := to_label(fields.get("run_id")):
        # With a `task_id`, `run_id` may identify an experiment that many records share.
        return f"{explicit_id}/{task}" if (task := to_label(fields.get("task_id"))) else explicit_id
    inferred_id = to_label(fields.get("id"))
    if inferred_id and not (inferred_id.isdigit() and len(inferred_id) < _MIN_UNIQUE_DIGITS):
        return inferred_id
    scalars = {
        key: value for key, value in (record | fields).items() if type(value) in (str, int, float) and key != "id"
    }
    digest = hash_content([sorted(scalars.items()), list(chat.calls_by_id), chat.run.events])
    return f"{inferred_id}-{digest}" if inferred_id else digest


def _mark_shared_history(chat: ChatConversation) -> None:
    """Set `uid` on the calls in `chat`, to deduplicate the history that each logged API request repeats."""
    first_request = next((event.text for event in chat.run.events if type(event) is UserTurn), "")
    prefix = hash_content(first_request)
    for index, (id, call) in enumerate(chat.calls_by_id.items()):
        if get_unique_id(id):
            call.uid = f"{prefix}:{index}:{id}"
