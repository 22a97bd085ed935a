"""Byte offsets of lines in large log files, so that an excerpt is read without scanning the file."""

import json
import os
from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice
from pathlib import Path

from curator_batch.home import Home
from curator_batch.keys import compute_hex_digest

LARGE_FILE_BYTES = 16 << 20
_BLOCK_BYTES = 1 << 18


def is_large_json_lines(path: str) -> bool:
    """Return True if `path` is a local, uncompressed JSON Lines file of at least `LARGE_FILE_BYTES`."""
    if not os.path.isfile(path) or os.path.getsize(path) < LARGE_FILE_BYTES:
        return False
    with open(path, "rb") as file:
        first_line = file.readline(LARGE_FILE_BYTES).removeprefix(b"\xef\xbb\xbf").strip()
        return first_line.startswith(b"{") and first_line.endswith(b"}")


def write_line_indexes(home: Home, paths: Iterable[str]) -> None:
    """Store a line number and its byte offset for each block of the large files among `paths`."""
    for path in paths:
        with suppress(OSError):  # without an index, `read_lines` scans from the start
            if is_large_json_lines(path):
                checkpoints = [(1, 0)]
                with open(path, "rb") as file:
                    while block := file.read(_BLOCK_BYTES) + file.readline():
                        checkpoints.append((checkpoints[-1][0] + block.count(b"\n"), file.tell()))
                index_path = _get_index_path(home, path)
                index_path.parent.mkdir(exist_ok=True)
                index_path.write_text(json.dumps(checkpoints))


def read_lines(home: Home, path: str, first_line: int, line_count: int) -> bytes:
    """Return `line_count` lines of `path`, starting at the 1-based `first_line`."""
    try:
        checkpoints = json.loads(_get_index_path(home, path).read_bytes())
    except OSError, ValueError:
        checkpoints = [(1, 0)]
    line, offset = checkpoints[bisect_right(checkpoints, first_line, key=lambda checkpoint: checkpoint[0]) - 1]
    with open(path, "rb") as file:
        file.seek(offset)
        return b"".join(islice(file, first_line - line, first_line - line + line_count))


def _get_index_path(home: Home, path: str) -> Path:
    return home.root / "line-index" / f"{compute_hex_digest(path)}.offsets"
