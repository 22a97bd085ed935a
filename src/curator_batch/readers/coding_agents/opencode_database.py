"""Reads OpenCode's SQLite database as one export document per session."""

import io
import os
import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from curator_batch.readers.io.limits import UnreadableFileError
from curator_batch.readers.io.records import Record
from curator_batch.readers.io.streams import SQLITE, open_file

_SQL = files("curator_batch") / "sql/opencode"


def read_opencode_records(stream: io.BufferedReader, path: str) -> Iterator[Record]:
    """Yield the row id and JSON of each session in the database at `path`, or nothing if it is not OpenCode's."""
    try:
        with _open_local_uri(stream, path) as uri, closing(sqlite3.connect(uri, uri=True)) as connection:
            connection.text_factory = bytes
            if connection.execute((_SQL / "has_schema.sql").read_text()).fetchall() == [(1,)]:
                yield from connection.execute((_SQL / "sessions.sql").read_text())
    except sqlite3.Error as error:
        raise UnreadableFileError(f"the SQLite database cannot be read: {error}") from error


@contextmanager
def _open_local_uri(stream: io.BufferedReader, path: str) -> Iterator[str]:
    """Yield a read-only SQLite URI: of `path` if it is local and uncompressed, else of a copy of `stream`."""
    if os.path.isfile(path):
        with open_file(path) as file:
            is_uncompressed = file.read(len(SQLITE)) == SQLITE
        if is_uncompressed:
            # Without `immutable`, SQLite would create a write-ahead log in the user's directory.
            mode = "mode=ro" if os.path.exists(f"{path}-wal") else "immutable=1"
            yield f"{Path(path).absolute().as_uri()}?{mode}"
            return
    with tempfile.NamedTemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        yield f"{Path(copy.name).as_uri()}?immutable=1"
