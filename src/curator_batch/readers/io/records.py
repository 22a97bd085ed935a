"""Splits JSON into records: lines, the items of an array, or pretty-printed documents."""

import io
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

import re2
from msgspec import Raw
from msgspec.json import Decoder

from curator_batch.readers.chat.messages import is_message
from curator_batch.readers.io import limits
from curator_batch.readers.io.limits import UnreadableFileError
from curator_batch.readers.io.streams import FileSegment
from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.fields import match_field_keys

Record = tuple[int, bytes | ValueError]  # the starting line number, and the text or a read error

_ITEMS = Decoder(list[Raw])
_PAGE = Decoder(dict[str, list[Raw] | dict[str, Raw] | str | float | bool | None])
_LENIENT = json.JSONDecoder(strict=False)
_MESSAGE_KEY = re.compile(rb'"(?:role|from|content|parts|kwargs|tool_calls)"')
_MESSAGE_PREFIX_BYTES = 4096
_CONVERSATION_KEYS = ("run_id", "conversation_id", "session_id", "sessionId")
_NUL_GAP = re.compile(rb'(?<!\0)\0++(?=\{")')  # blocks that a crash left unwritten, followed by the next record
_SPACE = re.compile(rb"\s*")
# Tools such as jq print one document after another, each closing at the start of a line. RE2 is faster at this.
_AFTER_ARRAY, _AFTER_OBJECT = re2.compile(rb"\n\]\s+[\[{]"), re2.compile(rb"\n\}\s+[\[{]")
_LIST = re.compile(
    rb"\s*(?:\{(?=[^\[{]{0,550}+\[)"  # a lookahead that rejects most records early
    rb'[^\[{]{0,500}?"(?P<key>data|runs|traces|spans|results|records|rows|items|logs)"\s{0,9}:\s{0,9})?\['
)


def read_json_records(stream: io.BufferedReader, head: bytes, segment: FileSegment) -> Iterator[Record]:
    if segment.format:
        return _split_lines(stream, segment)
    records = _split_documents(stream) if is_document(head) else _split_lines(stream, segment)
    return _flatten_records(records) if _LIST.match(head) else records


def is_document(head: bytes) -> bool:
    """Return True if the first JSON value in `head` spans several lines."""
    start = _skip_whitespace(head)
    end = head.find(b"\n", start)
    if end < 0:
        return False
    opening, closing = head[start : start + 1], head[max(start, end - 100) : end].rstrip()[-1:]
    if opening == b"[":
        return closing != b"]" and (closing in b",[" or not head.startswith(b"[", end + 1))
    return opening == b"{" and closing != b"}" and not head.startswith(b"{", end + 1)


def _flatten_records(records: Iterator[Record], depth: int = 0) -> Iterator[Record]:
    """Yield `records`, replacing each array or paginated API response with its items."""
    for line, record in records:
        items = _extract_list_items(record, line) if isinstance(record, bytes) and depth < 2 else None
        if items is None:
            yield line, record
        else:
            yield from _flatten_records(items, depth + 1)


def _extract_list_items(record: bytes, line: int) -> Iterator[Record] | None:
    if not (opening := _LIST.match(record)) or is_message_array(record, opening.end()):
        return None
    try:
        page = decode_json(_PAGE, record) if opening["key"] else {}
        if any(field in ("run_id", "id") for field, _ in match_field_keys(tuple(page))):
            return None  # the record is a run, not a page of runs
        items = page[opening["key"].decode()] if page else decode_json(_ITEMS, record)
    except ValueError, KeyError, RecursionError:
        return None  # the reader reports the error
    return _add_line_numbers(items, record, opening.end(), line) if isinstance(items, list) else None


def _check_limits(record: bytes) -> bytes | ValueError:
    if len(record) > limits.MAX_DOCUMENT_BYTES:
        return ValueError(limits.DOCUMENT_TOO_LARGE if record.startswith(b"[") else limits.RECORD_TOO_LARGE)
    # Commas and brackets inside strings count too: an upper bound is sufficient.
    if len(record) > limits.MAX_VALUES and sum(map(record.count, b",[{")) > limits.MAX_VALUES:
        return ValueError(limits.TOO_MANY_VALUES)
    return record


def is_message_array(record: bytes, start: int) -> bool:
    """Return True if the array item at offset `start` of `record` is a chat message without a conversation id."""
    if not _MESSAGE_KEY.search(record, start, start + _MESSAGE_PREFIX_BYTES):
        return False
    start = _skip_whitespace(record, start)
    for size in (_MESSAGE_PREFIX_BYTES * 8, limits.MAX_RECORD_BYTES):
        # Unlike msgspec, `raw_decode` can stop after the first item.
        with suppress(ValueError, RecursionError):
            first, _ = _LENIENT.raw_decode(record[start : start + size].decode(errors="replace"))
            return is_message(first) and first.keys().isdisjoint(_CONVERSATION_KEYS)
    return False


def _skip_whitespace(text: bytes, start: int = 0) -> int:
    return _SPACE.match(text, start).end()  # type: ignore[union-attr]


def _add_line_numbers(items: list[Raw], record: bytes, position: int, line: int) -> Iterator[Record]:
    """Yield `items`, which begin at offset `position` of `record`, with their line numbers."""
    has_lines = record.find(b"\n", 0, -2) >= 0
    line += record.count(b"\n", 0, position)
    for item in map(bytes, items):
        # Only a comma and whitespace separate items. Items of a re-encoded array get the array's line number.
        if has_lines and record.startswith(item, start := record.find(item[:1], position)):
            line += record.count(b"\n", position, start)
            yield line, item
            line, position = line + item.count(b"\n"), start + len(item)
        else:
            yield line, item


def _split_lines(stream: io.BufferedReader, segment: FileSegment) -> Iterator[Record]:
    read = partial(stream.readline, limits.MAX_DOCUMENT_BYTES + 1)
    end = segment.end
    remaining = end - stream.tell() if end else 0
    large, last_nonblank = limits.MAX_VALUES, segment.first_line
    for number, line in enumerate(iter(read, b""), segment.first_line):
        if len(line) > large:
            yield number, _check_limits(line)
            while not line.endswith(b"\n") and line:  # skip the remainder of an oversized line
                remaining, line = remaining - len(line), stream.readline(limits.MIB)
        elif 0 in line:
            yield from ((number, part) for part in _NUL_GAP.split(line.strip(b"\0")) if part.strip(b"\0 \t\r\n"))
        elif not line.isspace():
            last_nonblank = number
            yield number, line
        elif number - last_nonblank > limits.MAX_CONSECUTIVE_ERRORS:
            raise UnreadableFileError(limits.TOO_MANY_ERRORS)
        if end and (remaining := remaining - len(line)) <= 0:
            return


def read_document(stream: io.BufferedReader) -> bytes:
    blocks = list(islice(iter(partial(stream.read, limits.MIB), b""), limits.MAX_DOCUMENT_BYTES // limits.MIB + 1))
    if sum(map(len, blocks)) > limits.MAX_DOCUMENT_BYTES:
        raise UnreadableFileError(limits.DOCUMENT_TOO_LARGE)
    return b"".join(blocks)


def _split_documents(stream: io.BufferedReader) -> Iterator[Record]:
    text = read_document(stream)
    start = _skip_whitespace(text)
    line = 1 + text.count(b"\n", 0, start)
    for gap in (_AFTER_ARRAY if text.startswith(b"[", start) else _AFTER_OBJECT).finditer(text):
        yield line, _check_limits(text[start : gap.start() + 2])
        line, start = line + text.count(b"\n", start, gap.end()), gap.end() - 1
    yield line, _check_limits(text[start:])
