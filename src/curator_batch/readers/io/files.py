"""Lists, hashes and splits the files of a source."""

import glob
import hashlib
import os
import re
import stat
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, BinaryIO

from msgspec import Struct
from xxhash import xxh3_128

from curator_batch.errors import CuratorError
from curator_batch.paths import is_url
from curator_batch.readers.io.streams import FileSegment as FileSegment
from curator_batch.readers.io.streams import open_file, open_filesystem
from curator_batch.readers.normalization.times import EPOCH
from curator_batch.readers.reading import detect_splittable_format
from curator_batch.settings.sources import Source

# Claude Code stores long tool outputs, which may resemble logs, in `tool-results`.
SKIPPED_DIRECTORIES = frozenset(
    {".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", "__MACOSX", "tool-results"}
)
_FIRST_WILDCARD_COMPONENT = re.compile(r"(?<![^/])[^/*?[]*[*?[].*")  # and everything after it
_BLOCK_BYTES = 1 << 20
_MAX_CACHED_BYTES = 8 << 20


class LogFile(Struct, gc=False):
    path: str  # absolute, or a URL
    size: int
    modified_at: datetime
    stamp: str  # changes whenever the content may have changed


def find_files(source: Source) -> list[LogFile]:
    """Return the files of `source`, sorted by path. Inaccessible paths are included, so that reading reports them."""
    found = _list_remote_files(source.path) if is_url(source.path) else _list_local_files(os.path.abspath(source.path))
    return sorted({file.path: file for file in found}.values(), key=lambda file: file.path)


def hash_file(path: str) -> tuple[str, FileSegment]:
    """Return the content hash of `path` and a whole-file segment, which caches a small file to avoid a second read."""
    wal_stamp = _get_wal_stamp(path).encode()
    with open_file(path) as file:
        if os.fstat(file.fileno()).st_size <= _MAX_CACHED_BYTES:
            content = file.read()
            return xxh3_128(wal_stamp + content).hexdigest(), FileSegment(path, content=content)
        return hashlib.file_digest(file, lambda: xxh3_128(wal_stamp)).hexdigest(), FileSegment(path)


def _get_wal_stamp(path: str) -> str:
    """Return the size and mtime of the SQLite write-ahead log of `path`, which changes between checkpoints."""
    if path.endswith(".db"):
        with suppress(OSError):
            info = os.stat(f"{path}-wal")
            return f":{info.st_size}:{info.st_mtime_ns}"
    return ""


def split_file(file: LogFile, source: Source, segment_bytes: int) -> Iterator[FileSegment]:
    """Yield segments of `file` of about `segment_bytes` for parallel reading, or one segment if it is unsplittable."""
    format = None if file.size <= segment_bytes or is_url(file.path) else detect_splittable_format(file.path, source)
    if not format:
        yield FileSegment(file.path)
        return
    with open_file(file.path) as stream:
        start, line = 0, 1
        while (lines := _skip_lines(stream, segment_bytes)) and (end := stream.tell()) < file.size:
            yield FileSegment(file.path, start, end, line, format)
            start, line = end, line + lines
        yield FileSegment(file.path, start, None, line, format)


def _skip_lines(stream: BinaryIO, size: int) -> int:
    """Advance `stream` by `size` bytes and on to the next line end. Return the line count, or 0 at end of file."""
    lines = sum(stream.read(min(remaining, _BLOCK_BYTES)).count(b"\n") for remaining in range(size, 0, -_BLOCK_BYTES))
    while (rest := stream.readline(_BLOCK_BYTES)) and not rest.endswith(b"\n"):
        pass
    return lines + 1 if rest else 0


def _list_local_files(path: str) -> Iterator[LogFile]:
    paths = [path] if os.path.lexists(path) else sorted(glob.glob(path, recursive=True))
    if not paths:
        raise CuratorError(f"{path}: no such file or directory")
    visited: set[tuple[int, int]] = set()
    for match in paths:
        yield from _walk_directory(match, visited)


def _walk_directory(top: str, visited: set[tuple[int, int]]) -> Iterator[LogFile]:
    """Yield the files under `top`, following symbolic links and skipping directories whose inode is in `visited`."""
    stack = [top]
    while stack:
        path = stack.pop()
        name = path if path.isascii() else os.fsencode(path).decode(errors="backslashreplace")  # valid Unicode
        try:
            info = os.stat(path)
            if stat.S_ISREG(info.st_mode):
                stamp = f"{info.st_size}:{info.st_mtime_ns}:{info.st_ctime_ns}:{info.st_ino}{_get_wal_stamp(path)}"
                yield LogFile(name, info.st_size, datetime.fromtimestamp(info.st_mtime, UTC), stamp)
            elif stat.S_ISDIR(info.st_mode) and (info.st_dev, info.st_ino) not in visited:
                visited.add((info.st_dev, info.st_ino))
                children = sorted(set(os.listdir(path)) - SKIPPED_DIRECTORIES, reverse=True)
                directory = os.path.join(path, "")
                stack += (directory + child for child in children)
        except OSError as error:
            yield LogFile(name, 0, EPOCH, f"unreadable:{error.errno}")


def _list_remote_files(url: str) -> Iterator[LogFile]:
    try:
        with open_filesystem(url) as (filesystem, path):
            filesystem.invalidate_cache()
            matches = filesystem.glob(path, detail=True) if glob.has_magic(path) else {path: {"type": "directory"}}
            listing = dict(matches)
            for name in (name for name, info in matches.items() if info["type"] == "directory"):
                listing |= filesystem.find(name, detail=True)
            names = [name for name, info in listing.items() if info.get("type") == "file" and not name.endswith("/")]
    except OSError as error:
        raise CuratorError(f"{url}: {error}") from error
    if not names:
        raise CuratorError(f"{url}: no such file or directory")
    for name in names:
        if SKIPPED_DIRECTORIES.isdisjoint(name.split("/")):
            info = listing[name]
            size, modified_at = info.get("size") or 0, _get_modified_time(info)
            tag = info.get("ETag") or info.get("etag") or modified_at.isoformat()
            yield LogFile(_build_file_url(url, path, name), size, modified_at, f"{size}:{tag}")


def _build_file_url(url: str, path: str, name: str) -> str:
    """Replace `path`, the part of `url` that fsspec listed, with `name`. Host, login and chained URLs are kept."""
    links = url.split("::")
    index = next(index for index, link in enumerate(links) if is_url(link))
    pattern = match[0] if (match := _FIRST_WILDCARD_COMPONENT.search(path)) else ""
    base = links[index].rstrip("/").removesuffix(pattern.rstrip("/")) if pattern else links[index]
    relative_path = name.removeprefix(path.removesuffix(pattern).rstrip("/")).lstrip("/")
    links[index] = base + relative_path if base.endswith("/") or not relative_path else f"{base}/{relative_path}"
    return "::".join(links)


def _get_modified_time(info: dict[str, Any]) -> datetime:
    """Return the modification time in fsspec's `info`, or the current time, which forces a content hash check."""
    for key in ("LastModified", "last_modified", "mtime", "created"):
        if isinstance(value := info.get(key), datetime):
            return value.astimezone(UTC)
        if isinstance(value, int | float):
            return datetime.fromtimestamp(value, UTC)
    return datetime.now(UTC)
