"""Detects a file's layout and record format from its content. Register a new reader in `READERS`."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial

from msgspec import Raw, ValidationError
from msgspec.json import Decoder

from curator_batch.readers.chat.transcripts import ChatLineReader, ChatRecordReader
from curator_batch.readers.coding_agents.atif import AtifReader
from curator_batch.readers.coding_agents.claude_code import ClaudeCodeReader
from curator_batch.readers.coding_agents.codex.reader import CodexReader
from curator_batch.readers.coding_agents.copilot import CopilotReader
from curator_batch.readers.coding_agents.cursor import CursorReader
from curator_batch.readers.coding_agents.gemini import GeminiReader
from curator_batch.readers.coding_agents.opencode import OpenCodeReader
from curator_batch.readers.coding_agents.opencode_database import read_opencode_records
from curator_batch.readers.coding_agents.pi import PiReader
from curator_batch.readers.io.records import Record, is_message_array, read_json_records
from curator_batch.readers.io.streams import PARQUET, SQLITE, FileSegment
from curator_batch.readers.io.tables import find_header, read_csv_records, read_parquet_records
from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.spellings import normalize_key
from curator_batch.readers.reader import Keys, Reader
from curator_batch.readers.tabular.calls import CallTableReader
from curator_batch.readers.tabular.native import NativeReader
from curator_batch.readers.tracing.flat_spans import FlatSpanReader
from curator_batch.readers.tracing.jaeger import JaegerReader
from curator_batch.readers.tracing.langfuse import LangfuseReader
from curator_batch.readers.tracing.langsmith import LangSmithReader
from curator_batch.readers.tracing.mlflow import MlflowReader
from curator_batch.readers.tracing.openai_agents import OpenAiAgentsReader
from curator_batch.readers.tracing.otlp import OtlpReader
from curator_batch.settings.sources import Source

# The first reader that matches a record reads its file, so the most specific come first.
READERS: tuple[type[Reader], ...] = (
    GeminiReader,
    CodexReader,
    PiReader,
    OpenCodeReader,
    CopilotReader,
    CursorReader,
    AtifReader,
    OtlpReader,
    JaegerReader,
    MlflowReader,
    OpenAiAgentsReader,
    FlatSpanReader,
    LangSmithReader,
    LangfuseReader,
    ClaudeCodeReader,
    ChatLineReader,
    ChatRecordReader,
    CallTableReader,
    NativeReader,
)
_DOCUMENT_READERS = (GeminiReader, AtifReader, OtlpReader, JaegerReader)
# The opening and a later key of documents that would otherwise be parsed twice, because a large value comes first.
_DOCUMENT_SIGNATURES = (
    (LangfuseReader, re.compile(rb'\s*\{\s*"trace"\s*:\s*\{\s*"id"'), b'"observations"'),
    (OpenCodeReader, re.compile(rb'\s*\{\s*"info"\s*:\s*\{[^{}]{0,1000}"projectID"'), b'"messages"'),
)
READERS_BY_FORMAT = {reader.format: reader for reader in READERS}

_KEYS, _RAW = Decoder(dict[str, Raw]), Decoder(Raw)
_LARGE_RECORD_BYTES = 8192
_LEADING_KEYS = re.compile(rb"\s*\{[^\[{]{1,1000}(?=[\[{])")
_ARRAY_START = re.compile(rb"\s*\[")
_JSON_START = re.compile(rb'\s*(?:\{\s*["}]|\[\s*[\[\]{]|[\[{]?\s*\Z)')
_JSON_LINE = re.compile(rb'^[ \t]{0,8}\{"', re.M)
_JSONL_FILE_NAME = re.compile(r"\.(?:jsonl|ndjson)(?:\.gz|\.zstd?)?$", re.I)
# Documentation and source files may quote logs, so a file with another extension must start with JSON.
_DATA_FILE_NAME = re.compile(r"(?:\.(?:[ctp]sv|tab|dat|jsonl?|log|out|txt|\d+)|[/\\][^./\\]+)(?:\.gz|\.zstd?)?$", re.I)
_LOG_KEYS = re.compile(
    rb'"(?:run_id|sessionId|session_id|session_meta|resourceSpans|trace_?[iI][dD]|observations|role|trial_name|projectID'
    rb'|ATIF-v[\d.]{1,9})"|^\s{0,9}\{\s{0,9}"trace"'
)


def open_records(
    stream: io.BufferedReader, head: bytes, segment: FileSegment, source: Source
) -> tuple[str, Iterator[Record]] | None:
    """Return the layout name and records of `stream`, or None unless it is JSON, Parquet, SQLite or a CSV log."""
    if segment.format or _JSON_START.match(head):
        return "JSON", read_json_records(stream, head, segment)
    if head.startswith(PARQUET):
        return "Parquet", read_parquet_records(stream)
    if head.startswith(SQLITE):
        return "SQLite", read_opencode_records(stream, segment.path)
    is_data = _DATA_FILE_NAME.search(segment.path[-300:])
    if is_data and (header := find_header(head, partial(_is_header, source))):
        return "delimited text", read_csv_records(stream, *header)
    if _JSONL_FILE_NAME.search(segment.path) or (is_data and _JSON_LINE.search(head)):  # plain text may precede it
        return "JSON", read_json_records(stream, head, segment)
    return None


def decode_keys(record: bytes) -> Keys:
    try:
        return decode_json(_KEYS, record)
    except ValidationError:
        decode_json(_RAW, record)  # raises ValueError if this non-object is malformed
        return {}


def detect_reader(record: bytes, source: Source) -> type[Reader] | None:
    """Return the reader for `record`, or None. Raises ValueError for malformed JSON."""
    for reader_type, opening, key in _DOCUMENT_SIGNATURES:
        if opening.match(record) and key in record:
            return reader_type
    if (prefix := _ARRAY_START.match(record)) and is_message_array(record, prefix.end()):
        return ChatRecordReader
    if len(record) > _LARGE_RECORD_BYTES and (prefix := _LEADING_KEYS.match(record)):
        # The keys before a document's first nested value usually identify it, which avoids parsing it twice.
        with suppress(ValueError):
            if reader := _find_matching_reader(decode_keys(prefix[0] + b"0}"), source, _DOCUMENT_READERS):
                return reader
    keys = decode_keys(record)
    # Custom fields beside `run_id` and `events` may match another format.
    is_native = "run_id" in keys and "events" in keys and "span_id" not in keys and "run_type" not in keys
    return NativeReader if is_native else _find_matching_reader(keys, source, READERS)


def _find_matching_reader(keys: Keys, source: Source, readers: Iterable[type[Reader]]) -> type[Reader] | None:
    return next((reader for reader in readers if reader(source).matches_record(keys)), None) if keys else None


def _is_header(source: Source, names: list[str]) -> bool:
    has_messages = not {"messages", "role"}.isdisjoint(map(normalize_key, names)) or "messages" in source.fields
    return has_messages or bool(_find_matching_reader(dict.fromkeys(names, Raw(b"null")), source, READERS))


def has_log_signature(path: str, record: bytes) -> bool:
    """Return True if the extension of `path` or the keys in the malformed `record` indicate a log."""
    return bool(
        _JSONL_FILE_NAME.search(path) or (".json" in path[-10:].lower() and _LOG_KEYS.search(record, 0, 1 << 16))
    )
