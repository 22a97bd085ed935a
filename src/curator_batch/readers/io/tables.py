"""Converts CSV, TSV and Parquet rows to JSON records, so that every reader also accepts tables."""

import csv
import io
import re
from collections.abc import Callable, Iterator

import msgspec

from curator_batch.readers.io import limits
from curator_batch.readers.io.limits import UnreadableFileError
from curator_batch.readers.io.records import Record, read_document
from curator_batch.readers.normalization.fields import NULL_STRINGS

_DELIMITERS = ",;\t|"
_TITLE_LINES = 30
_MAX_HEADER_BYTES = 16_384
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})
_BATCH_ROWS = 256


def find_header(head: bytes, is_header: Callable[[list[str]], bool]) -> tuple[int, str] | None:
    """Return the zero-based line index and the delimiter of the header row in `head`, or None."""
    for header_index, line in enumerate(head.splitlines()[:_TITLE_LINES]):
        text = line[:_MAX_HEADER_BYTES].decode(errors="replace")
        delimiter = max(_DELIMITERS, key=text.count)
        names = [name for cell in text.split(delimiter) if (name := cell.strip(' "'))]
        if len(names) > 1 and not re.search(r"[{}`]|^\s*\|", text) and is_header(names):
            return header_index, delimiter
    return None


def read_csv_records(stream: io.BufferedReader, header_index: int, delimiter: str) -> Iterator[Record]:
    csv.field_size_limit(limits.MAX_RECORD_BYTES)
    lines = _LineIterator(stream)
    for _ in range(header_index):
        next(lines)
    rows = csv.reader(lines, delimiter=delimiter, strict=True, skipinitialspace=delimiter != "\t")
    header: list[str] = []
    while True:
        line, lines.row_size = header_index + rows.line_num + 1, 0
        try:
            cells = next(rows, None)
            if cells is None:
                return
            if not header:
                header = cells
            elif cells != header and any(map(str.strip, cells)):
                yield line, _encode_row(header, cells, lines.is_terminated)
        except csv.Error as error:
            last_line = header_index + rows.line_num
            yield line, ValueError(f"a quote is misplaced or never closed, up to line {last_line}: {error}")
        except UnicodeEncodeError:
            yield line, ValueError("the row is not UTF-8; save the file as UTF-8, or set the source's `encoding`")
        except ValueError as error:
            yield line, error


def _encode_row(header: list[str], cells: list[str], is_terminated: bool) -> bytes:
    if any(cells[len(header) :]) or (len(cells) < len(header) and (len(cells) == 1 or not is_terminated)):
        raise ValueError(f"the row has {len(cells)} cells, and the header has {len(header)}")
    if cells[0].strip(" :").lower() in _TOTALS:
        raise ValueError("the row contains totals, not a run")
    row = dict.fromkeys(header)
    for name, cell in zip(header, cells, strict=False):
        if cell.strip() not in NULL_STRINGS:
            row[name] = cell
    return msgspec.json.encode(row)


class _LineIterator:
    """Iterates over the lines of a CSV stream and enforces the row size limit."""

    def __init__(self, stream: io.BufferedReader) -> None:
        self._text = io.TextIOWrapper(stream, "utf-8", "surrogateescape", newline="")
        self.row_size, self.is_terminated, self._blank_count = 0, True, 0

    def __iter__(self) -> _LineIterator:
        return self

    def __next__(self) -> str:
        if not (line := self._text.readline(limits.MAX_RECORD_BYTES + 1)):
            raise StopIteration
        self.row_size, self.is_terminated = self.row_size + len(line), line[-1] in "\r\n"
        self._blank_count = self._blank_count + 1 if line.isspace() else 0
        if self.row_size > limits.MAX_RECORD_BYTES:
            raise UnreadableFileError(f"{limits.RECORD_TOO_LARGE}; the rest was not read")
        if self._blank_count > limits.MAX_CONSECUTIVE_ERRORS:
            raise UnreadableFileError(limits.TOO_MANY_ERRORS)
        return line.lstrip("\0")


def read_parquet_records(stream: io.BufferedReader) -> Iterator[Record]:
    """Yield the one-based row number and the JSON encoding of each row of the Parquet `stream`."""
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(stream if stream.seekable() else io.BytesIO(read_document(stream)))
        sizes = [table.metadata.row_group(group).total_byte_size for group in range(table.num_row_groups)]
        if max(sizes, default=0) > limits.MAX_ROW_GROUP_BYTES:
            raise UnreadableFileError(limits.ROW_GROUP_TOO_LARGE)
        # With dictionary encoding, a single row may be as large as its row group.
        batch_rows = min(max(limits.MAX_DOCUMENT_BYTES // max([1, *sizes]), 4), _BATCH_ROWS)
        rows = (row for batch in table.iter_batches(batch_rows, use_threads=False) for row in batch.to_pylist())
        remaining_bytes = max(limits.MAX_DOCUMENT_BYTES, limits.MAX_EXPANSION * sum(sizes))
        for number, row in enumerate(rows, 1):
            yield number, (record := msgspec.json.encode(row, enc_hook=str))
            if (remaining_bytes := remaining_bytes - len(record)) < 0:
                raise UnreadableFileError(limits.EXPANSION_TOO_LARGE)
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        if getattr(error, "errno", None):  # Arrow reports corruption as an OSError too, but without errno
            raise
        raise UnreadableFileError(f"the Parquet file is corrupt or still being written: {error}") from error
