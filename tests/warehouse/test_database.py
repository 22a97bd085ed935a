import os
import signal
import threading
from dataclasses import dataclass
from typing import NamedTuple

import pytest
from msgspec import Struct

from curator_batch.warehouse.database import connect_database, list_sql_names, open_warehouse


class VersionTuple(NamedTuple):
    version: int


class VersionStruct(Struct, kw_only=True):
    version: int


@dataclass
class VersionDataclass:
    version: int


class Revision(Struct):
    revision: int


@pytest.fixture
def db(tmp_path):
    with open_warehouse(tmp_path / "warehouse.duckdb", 256) as db:
        yield db


@pytest.mark.parametrize("record_type", [VersionTuple, VersionStruct, VersionDataclass])
def test_fetch_records_returns_the_record_type(db, record_type):
    assert db.fetch_records(record_type, "store/version") == [record_type(version=len(list_sql_names("migrations")))]


def test_fetch_records_names_mismatched_columns(db):
    with pytest.raises(TypeError, match=r"sql/store/version.sql .*'version'.* Revision .*'revision'"):
        db.fetch_records(Revision, "store/version")


def test_sigint_during_a_query_raises_keyboard_interrupt():
    with pytest.raises(KeyboardInterrupt), connect_database(None) as db:
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        db.connection.execute("select max(hash(range)) from range(100_000_000_000)").fetchall()
