"""Reads files into runs. The format is detected from the content, and each record is either read or rejected."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain

from msgspec import ValidationError

from curator_batch.keys import compute_hex_digest
from curator_batch.readers.chat.transcripts import ChatLineReader, ChatRecordReader
from curator_batch.readers.formats import READERS_BY_FORMAT, decode_keys, detect_reader, has_log_signature, open_records
from curator_batch.readers.io import limits
from curator_batch.readers.io.limits import UnreadableFileError
from curator_batch.readers.io.records import Record, is_document
from curator_batch.readers.io.streams import FileSegment, decode_stream, open_file
from curator_batch.readers.normalization.fields import fill_fields_from_path
from curator_batch.readers.normalization.finalization import finalize_run
from curator_batch.readers.reader import Reader
from curator_batch.readers.run import Reject, Run
from curator_batch.readers.tabular.calls import CallTableReader
from curator_batch.readers.tabular.id_namespace import get_id_namespace
from curator_batch.readers.tabular.native import NativeReader
from curator_batch.settings.sources import Source

_GENERIC_FORMATS = (ChatRecordReader.format, ChatLineReader.format, CallTableReader.format, NativeReader.format)
_MAX_DETECTION_RECORDS = 1000
_MAX_REASON_CHARS = 300
# Readers raise the first two deliberately. The others indicate an unexpected record shape and must not abort a sweep.
_RECORD_ERRORS = (ValueError, RecursionError, ArithmeticError, AttributeError, LookupError, TypeError)
UNEXPECTED_SHAPE = "the record has a shape that its reader does not expect"
_UNKNOWN_FORMAT = "it is not a log in a known format"
_UNKNOWN_FIELDS = f"{_UNKNOWN_FORMAT}; for a custom format, map `run_id` in the source's `fields`"


class RunReader:
    """Iterates over the runs and rejects in `segments`. Raises only OSError, when a file cannot be opened or read.

    A run that spans several segments is yielded once.
    """

    def __init__(self, segments: Sequence[FileSegment], source: Source) -> None:
        self.segments, self.source = segments, source
        self.run_id_filter: Callable[[str], bool] | None = None  # other runs may be dropped to save memory
        self.format: str | None = None
        self.layout: str | None = None
        self.size = 0  # total bytes of the records read
        self.skipped_reason: str | None = None  # set when there was neither a run nor a reject

    def __iter__(self) -> Iterator[Run | Reject]:
        self._readers: dict[type[Reader], Reader] = {}
        self._skip_reason = "it contains no run"
        is_empty = True
        for item in self._read_segments():
            is_empty = False
            yield item
            if type(item) is Run and item.unread:
                yield from (Reject(item.source_file, line or item.source_line, cause) for line, cause in item.unread)
        self.skipped_reason = self._skip_reason if is_empty else None

    def _read_segments(self) -> Iterator[Run | Reject]:
        for segment in self.segments:
            self._line = segment.first_line - 1
            try:
                yield from self._read_segment(segment)
            except UnreadableFileError as error:
                yield Reject(segment.path, self._line + 1, str(error))
            if self.run_id_filter and self.format:
                self._readers[READERS_BY_FORMAT[self.format]].filter_runs(self.run_id_filter)
        for reader in self._readers.values():
            for file, line, build in reader.flush_runs():
                yield self._build_run(file, line, build)

    def _build_run(self, file: str, line: int, build: Callable[[], Run]) -> Run | Reject:
        try:
            return self._complete_run(build(), file, line)
        except _RECORD_ERRORS as error:
            return Reject(file, line, _format_reject_reason(error))

    def _complete_run(self, run: Run, file: str, line: int) -> Run:
        if not run.source_file:
            run.source_file, run.source_line = file, line
        path_labels = fill_fields_from_path(run, self.source) if self.source.path_pattern else None
        run = finalize_run(run, self.source)
        if self.format == CallTableReader.format or (self.format == NativeReader.format and self.layout != "JSON"):
            run.id_namespace = get_id_namespace(run, self.source)
        if path_labels and self.format in _GENERIC_FORMATS:  # a benchmark repeats its ids in each model's file
            run.id_namespace = compute_hex_digest(run.id_namespace, path_labels)
        return run

    def _read_segment(self, segment: FileSegment) -> Iterator[Run | Reject]:
        with segment.open() as file:
            if segment.start:
                file.seek(segment.start)
            stream = file if segment.start else decode_stream(file, self.source.encoding)
            if not (head := stream.peek()):
                self._skip_reason = "it is empty"
            elif found := open_records(stream, head, segment, self.source):
                self.layout = found[0]
                yield from self._read_records(found[1], segment)
            else:
                self._skip_reason = _UNKNOWN_FORMAT

    def _read_records(self, records: Iterator[Record], segment: FileSegment) -> Iterator[Run | Reject]:
        buffered: list[Record] = []
        if not (reader_type := READERS_BY_FORMAT.get(segment.format or "")):
            reader_type, first_run = self._detect_format(records, buffered)
            if first_run:
                self.format = NativeReader.format
                yield self._build_run(segment.path, buffered.pop()[0], lambda: first_run)
        if reader_type:
            self.format = reader_type.format
            reader = self._readers[reader_type] = self._readers.get(reader_type) or reader_type(self.source)
            yield from self._parse_records(reader, chain(buffered, records), segment.path)
        else:
            yield from self._reject_malformed_records(buffered, segment.path)

    def _detect_format(
        self, records: Iterator[Record], buffered: list[Record]
    ) -> tuple[type[Reader] | None, Run | None]:
        """Move `records` to `buffered` until a format is detected. Return the reader type and any decoded run."""
        size = unrecognised_count = 0
        for self._line, record in records:
            buffered.append((self._line, record))
            if isinstance(record, bytes):
                if len(buffered) == 1 and (run := NativeReader(self.source).decode_strict_run(record)):
                    self.size += len(record)
                    return NativeReader, run
                with suppress(*_RECORD_ERRORS):
                    if reader_type := detect_reader(record, self.source):
                        return reader_type, None
                    unrecognised_count += 1
                size += len(record)
            if (
                unrecognised_count > _MAX_DETECTION_RECORDS
                or size > limits.MAX_RECORD_BYTES
                or len(buffered) > limits.MAX_CONSECUTIVE_ERRORS
            ):
                break
        return None, None

    def _parse_records(self, reader: Reader, records: Iterable[Record], file: str) -> Iterator[Run | Reject]:
        read, max_record_bytes, consecutive_errors = reader.read_record, reader.max_record_bytes, 0
        max_size = self.size + reader.max_file_bytes
        for line, record in records:
            if self.size > max_size:
                raise UnreadableFileError(limits.FILE_TOO_LARGE)
            self._line = line
            try:
                if not isinstance(record, bytes):
                    raise record
                if (size := len(record)) > max_record_bytes:
                    raise ValueError(limits.RECORD_TOO_LARGE)
                self.size += size
                if run := read(record, file, line):
                    yield self._complete_run(run, file, line)
                consecutive_errors = 0
            except _RECORD_ERRORS as error:
                yield _build_reject(file, line, record, error)
                if (consecutive_errors := consecutive_errors + 1) >= limits.MAX_CONSECUTIVE_ERRORS:
                    raise UnreadableFileError(limits.TOO_MANY_ERRORS) from None

    def _reject_malformed_records(self, buffered: list[Record], file: str) -> Iterator[Reject]:
        """Yield a `Reject` for each malformed record in `buffered` that may have been a run."""
        # A single record outside a JSON Lines file is usually settings or metadata.
        is_single_record = len(buffered) == 1 and not has_log_signature(file, b"")
        self._skip_reason = _UNKNOWN_FORMAT if is_single_record else _UNKNOWN_FIELDS if buffered else "it is empty"
        for line, record in buffered[:_MAX_DETECTION_RECORDS]:
            try:
                if not isinstance(record, bytes):
                    raise record
                decode_keys(record)
            except _RECORD_ERRORS as error:
                is_log = not isinstance(record, bytes) or has_log_signature(file, record)
                if is_log or isinstance(error, RecursionError):
                    yield _build_reject(file, line, record, error)


def detect_splittable_format(path: str, source: Source) -> str | None:
    """Return the format of `path` if it is uncompressed JSON Lines with one run per line, else None."""
    with suppress(OSError, UnreadableFileError, *_RECORD_ERRORS), open_file(path) as file:
        if decode_stream(file, source.encoding) is file and not is_document(file.peek()):
            reader = detect_reader(file.readline(limits.MAX_RECORD_BYTES), source)
            return reader.format if reader and reader.has_whole_runs else None
    return None


def _build_reject(file: str, line: int, record: bytes | ValueError, error: Exception) -> Reject:
    if isinstance(error, ValidationError) and isinstance(record, bytes):
        try:
            decode_keys(record)
        except _RECORD_ERRORS as syntax_error:  # a type error may mask a later syntax error
            error = syntax_error
    if not isinstance(error, json.JSONDecodeError) or not isinstance(record, bytes):
        return Reject(file, line, _format_reject_reason(error))
    if not record.endswith(b"\n") and (error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")):
        return Reject(file, line, "the record is truncated or still being written")
    error_line = line + error.doc.count("\n", 0, min(error.pos, len(error.doc.rstrip())))
    return Reject(
        file, error_line, f"the record is not valid JSON: {error.msg.removesuffix(' at')} at column {error.colno}"
    )


def _format_reject_reason(error: Exception) -> str:
    if isinstance(error, RecursionError):
        return limits.TOO_DEEP
    if not isinstance(error, ValueError):
        return f"{UNEXPECTED_SHAPE} ({type(error).__name__})"
    # A long message quotes a long value. Truncating it could leave part of a secret, which redaction would miss.
    return str(error) if len(str(error)) < _MAX_REASON_CHARS else "the record contains an invalid value"
