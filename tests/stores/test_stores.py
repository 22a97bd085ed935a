import json
import tarfile
from datetime import datetime
from pathlib import Path

import pytest
from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, NullPool, Text, create_engine

from curator_batch.claims import Key
from curator_batch.review.storage.store import FORMAT
from curator_batch.warehouse.database import list_sql_names
from tests.logs import mistaken_run
from tests.stores.make import read_contents

STORES = sorted(Path(__file__).parent.glob("*.tar.xz"))


def test_the_current_format_has_a_saved_store():
    assert f"warehouse-{len(list_sql_names('migrations'))}-review-{int(FORMAT)}.tar.xz" in [
        path.name for path in STORES
    ]


@pytest.mark.parametrize("saved", STORES, ids=lambda path: path.name)
def test_a_saved_store_opens_whole_and_its_decisions_still_hold(curator, saved):
    with tarfile.open(saved) as archive:
        archive.extractall(curator.home, filter="data")
    expected = json.loads((curator.home / "shown.json").read_text())
    assert all(expected.values())
    assert read_contents(curator) == expected
    # Its logs are gone, so this works from the stored facts alone.
    curator.configure("window_days = 91")
    curator("backfill", "--from", "2026-01-01", "--to", "2026-12-31")
    assert read_contents(curator) == expected
    curator.sweep([mistaken_run(f"new-{n}", department=name) for name in ("sales", "support") for n in range(3)])
    assert curator.pending() == []


@pytest.mark.parametrize("are_logs_kept", [True, False])
def test_decisions_of_format_1_hold_after_every_fingerprint_and_signature_changed(curator, monkeypatch, are_logs_kept):
    with tarfile.open(STORES[0]) as archive:
        archive.extractall(curator.home, filter="data")
    monkeypatch.setattr(Key, "compute_fingerprint", lambda key, detector: f"next release: {detector} {key}")
    curator.configure('[[tailoring.grouping]]\nname = "malformed day"\npattern = "invalid format"')
    prefix, day = ("run", "2026-03-02") if are_logs_kept else ("new", "2026-12-01")
    departments = ("sales", "support")
    fields = {"day": day, "ended_at": f"{day}T10:00:00Z"}  # the later end replaces the stored version of a run
    curator.sweep([mistaken_run(f"{prefix}-{n}", department=name, **fields) for name in departments for n in range(3)])
    statuses = curator.query(
        "select status, proposal_id in (select proposal_id from patterns) as is_found from proposals order by all"
    )
    assert statuses == [{"status": "approved", "is_found": True}, {"status": "rejected", "is_found": True}]


def test_the_migration_keeps_fingerprints_and_marks_what_a_backfill_made(tmp_path, postgres_url):
    for url in (f"sqlite:///{tmp_path}/review.sqlite", postgres_url.replace("postgresql:", "postgresql+psycopg:")):
        engine = create_engine(url, poolclass=NullPool)
        with engine.begin() as connection:
            config = Config(attributes={"connection": connection})
            config.set_main_option("script_location", "curator_batch.review.storage:migrations")
            command.upgrade(config, "0001")
            format_1 = MetaData()
            format_1.reflect(connection)
            proposals, day = format_1.tables["proposals"], datetime(2026, 3, 1)
            blanks = {column.name: "" if isinstance(column.type, Text) else False for column in proposals.c}
            required = {column.name: blanks[column.name] for column in proposals.c if not column.nullable}
            required |= {column.name: 0 for column in proposals.c if column.type.python_type in (int, float)}
            for proposal_id, hour in (("backfilled", 1), ("swept", 5)):
                created_at = day.replace(hour=hour)
                connection.execute(
                    proposals.insert(), required | {"proposal_id": proposal_id, "created_at": created_at}
                )
            backfill = {"sweep_id": "s", "kind": "backfill", "started_at": day, "finished_at": day.replace(hour=2)}
            connection.execute(format_1.tables["sweeps"].insert(), backfill)
            connection.exec_driver_sql("insert into fingerprints values ('f', 'swept')")
            command.upgrade(config, "head")
            assert connection.exec_driver_sql("select * from fingerprints").all() == [("f", "swept")]
            marked = connection.exec_driver_sql("select proposal_id from proposals where backfilled_at is not null")
            assert marked.all() == [("backfilled",)]
