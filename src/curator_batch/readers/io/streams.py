"""Opens a local or remote file as a stream of decompressed UTF-8."""

import codecs
import gzip
import io
import json
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from typing import Any, cast

from msgspec import Struct

from curator_batch.paths import is_url
from curator_batch.readers.io import limits
from curator_batch.readers.io.limits import UnreadableFileError

BUFFER_BYTES = 1 << 16
_ESCAPED_BYTE = re.compile(r"\\x([89a-f][0-9a-f])")
_NUL_PADDING = re.compile(rb"\0{4}|\0+[^\0]{4}")  # big-endian UTF-16 and UTF-32 match neither
_GZIP, _ZSTD, PARQUET = b"\x1f\x8b", b"\x28\xb5\x2f\xfd", b"PAR1"
SQLITE = b"SQLite format 3\0"


class FileSegment(Struct, gc=False):
    """A file, or a range of its lines."""

    path: str
    start: int = 0
    end: int | None = None
    first_line: int = 1
    format: str | None = None  # set when the file was split
    content: bytes | None = None  # set when the whole file has been read already

    def open(self) -> io.BufferedReader:
        return open_file(self.path) if self.content is None else cast(io.BufferedReader, _PeekableBytesIO(self.content))


class _PeekableBytesIO(io.BytesIO):
    """A BytesIO with `peek`. Line iteration is twice as fast as through a BufferedReader."""

    def peek(self, size: int = 0) -> bytes:
        return self.getvalue()[self.tell() : self.tell() + BUFFER_BYTES]


@contextmanager
def open_filesystem(url: str) -> Iterator[tuple[Any, str]]:
    """Yield the fsspec filesystem and path of `url`, converting backend-specific exceptions to OSError."""
    import fsspec

    try:
        yield fsspec.core.url_to_fs(url)
    except OSError:
        raise
    except Exception as error:
        raise OSError(str(error)) from error


def open_file(path: str) -> io.BufferedReader:
    """Open `path`, a local path or a URL, in binary mode without decompression."""
    if not is_url(path):
        if "\\x" in path and not os.path.exists(path):  # a non-UTF-8 name was listed with its bytes escaped
            path = _ESCAPED_BYTE.sub(lambda byte: os.fsdecode(bytes.fromhex(byte[1])), path)
        return open(path, "rb", BUFFER_BYTES)  # type: ignore[return-value]
    # A local copy is seekable, and keeps network errors distinct from corrupt content.
    with open_filesystem(path) as (filesystem, name), tempfile.TemporaryFile() as copy:
        filesystem.invalidate_cache(name)
        with filesystem.open(name, "rb") as remote:
            shutil.copyfileobj(remote, copy)
        copy.seek(0)
        return open(os.dup(copy.fileno()), "rb", BUFFER_BYTES)  # type: ignore[return-value]


def decode_stream(file: io.BufferedReader, encoding: str | None) -> io.BufferedReader:
    """Return `file` decompressed and converted from `encoding` to UTF-8; for plain UTF-8, `file` past any BOM."""
    head = file.peek(4)[:4]
    if head.startswith((_GZIP, _ZSTD)):
        file = _open_block_stream(_decompress_blocks(file, head))
    # Truncating a log that its writer holds open (logrotate's copytruncate) leaves NULs up to the writer's offset.
    if _NUL_PADDING.match(file.peek(8)):
        while (block := file.peek(BUFFER_BYTES)).startswith(b"\0"):
            file.read(len(block) - len(block.lstrip(b"\0")))
        file = _open_block_stream(_read_blocks(file.read1))  # so that peek() returns a full buffer
    head = file.peek(4)[:4]
    encoding = "utf-8" if head == PARQUET else encoding or json.detect_encoding(head)
    if encoding == "utf-8-sig":
        file.read(3 * head.startswith(codecs.BOM_UTF8))
    elif encoding != "utf-8":
        text = codecs.iterdecode(_read_blocks(file.read), encoding, "replace")
        return _open_block_stream(map(str.encode, text))
    return file


def _open_block_stream(blocks: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_BlockStream(blocks), BUFFER_BYTES)


def _read_blocks(read: Callable[[int], bytes]) -> Iterator[bytes]:
    return iter(lambda: read(BUFFER_BYTES), b"")


def _decompress_blocks(file: io.BufferedReader, head: bytes) -> Iterator[bytes]:
    size = 0
    try:
        for block in _read_blocks((gzip.open if head.startswith(_GZIP) else zstd.open)(file).read1):
            size += len(block)
            if size > limits.MAX_DOCUMENT_BYTES and size > limits.MAX_EXPANSION * file.tell():
                raise UnreadableFileError(limits.EXPANSION_TOO_LARGE)
            yield block
    except (EOFError, zlib.error, gzip.BadGzipFile, zstd.ZstdError) as error:
        raise UnreadableFileError(f"the compressed data is corrupt or still being written: {error}") from error


class _BlockStream(io.RawIOBase):
    """A readable stream over an iterator of byte blocks."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks, self._remainder = blocks, memoryview(b"")
        self._error: UnreadableFileError | None = None

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill all of `buffer`, as `peek` requires, and return the byte count. Errors are raised after earlier data."""
        filled = 0
        try:
            while filled < len(buffer) and not self._error:
                remainder = self._remainder or memoryview(next(self._blocks))
                size = min(len(buffer) - filled, len(remainder))
                buffer[filled : filled + size], self._remainder = remainder[:size], remainder[size:]
                filled += size
        except StopIteration:
            pass
        except UnreadableFileError as error:
            self._error = error
        if self._error and not filled:
            raise self._error
        return filled
