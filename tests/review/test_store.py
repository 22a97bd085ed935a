import multiprocessing
import os
import signal
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import Engine, NullPool, create_engine, event, func, select

from curator_batch.errors import CuratorError, TransientError
from curator_batch.review import decisions, history, queries
from curator_batch.review.auth.access import SYSTEM, Actor, ConflictError
from curator_batch.review.storage import tables
from curator_batch.review.storage.store import FORMAT, open_store
from curator_batch.settings import Settings
from tests.review.builders import ADMIN, add_draft, get_proposal


def test_the_migrations_build_the_tables_that_the_code_uses(store):
    with store.begin_read() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == FORMAT
        assert compare_metadata(context, tables.metadata) == []


def test_a_new_sqlite_store_equals_a_migrated_one(tmp_path):
    def read_schema(name, revision):
        url = f"sqlite:///{tmp_path}/{name}.sqlite"
        with create_engine(url, poolclass=NullPool).begin() as connection:
            if revision:
                config = Config(attributes={"connection": connection})
                config.set_main_option("script_location", "curator_batch.review.storage:migrations")
                command.upgrade(config, revision)
        with open_store(Settings(home=str(tmp_path / name), review_url=url)) as store, store.begin_read() as connection:
            assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
            rows = connection.exec_driver_sql("select name, iif(type = 'table', '', sql) from sqlite_master").all()
            return {name: (sql or "").lower().rstrip(";").split() for name, sql in rows}

    assert read_schema("new", None) == read_schema("migrated", "0001")


def test_a_store_from_a_newer_version_is_refused(store, settings):
    with store.begin_write() as connection:
        connection.exec_driver_sql("update alembic_version set version_num = '9999'")
    with pytest.raises(CuratorError, match="newer curator-batch"), open_store(settings):
        pass


def test_listing_a_current_store_imports_nothing_slow(curator):
    curator("review", "list")
    script = (
        "import sys; from curator_batch.cli import app; app(sys.argv[1:], standalone_mode=False);"
        "print(sorted({'alembic', 'fastapi', 'pandas', 'prefect', 'sklearn'} & sys.modules.keys()))"
    )
    command = [sys.executable, "-c", script, "--home", curator.home, "review", "list"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "[]\n"


def _open_store_and_add_draft(settings, barrier, name):
    barrier.wait()
    with open_store(settings) as store:
        add_draft(store, name)


def _kill_after_statements(settings, statements):
    remaining = iter(range(statements))

    def count_statement(*_):
        if next(remaining, None) is None:
            os.kill(os.getpid(), signal.SIGKILL)

    event.listen(Engine, "after_cursor_execute", count_statement)
    with open_store(settings) as store:
        add_draft(store, "a", "b")


@pytest.fixture
def fork_context(needs):
    needs("fork" in multiprocessing.get_all_start_methods(), "fork")
    return multiprocessing.get_context("fork")


def test_concurrent_processes_share_one_new_store(settings, fork_context):
    barrier = fork_context.Barrier(4)
    processes = [
        fork_context.Process(target=_open_store_and_add_draft, args=(settings, barrier, f"f{index}"))
        for index in range(4)
    ]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    with open_store(settings) as store:
        assert queries.count_proposals(store, SYSTEM) == 4


def test_a_process_killed_while_migrating_or_recording_leaves_a_consistent_store(settings, fork_context):
    exits = []
    for statements in (5, 15, 25, 9, 7, 1000):
        process = fork_context.Process(target=_kill_after_statements, args=(settings, statements))
        process.start()
        process.join()
        exits.append(process.exitcode)
        if statements == 25:
            with open_store(settings) as store:  # later processes are killed in `record_drafts`
                assert queries.count_proposals(store, SYSTEM) == 0
    assert exits == [-signal.SIGKILL] * 5 + [0]
    with open_store(settings) as store:
        assert add_draft(store, "a") == add_draft(store, "b")
        assert queries.count_proposals(store, SYSTEM) == 1


def test_one_of_concurrent_decisions_succeeds_and_the_others_raise_a_conflict(store):
    ids = [add_draft(store, f"f{index}") for index in range(5)]

    def try_decision(job):
        proposal_id, name, action = job
        try:
            decisions.apply_decision(store, Actor(name, "admin", "acme"), action, {proposal_id: None}, "why not")
        except ConflictError as error:
            return str(error)
        return name

    decisions_by_actor = [("ann", "approve"), ("bob", "reject"), ("cy", "approve")]
    with ThreadPoolExecutor(6) as pool:
        results = list(
            pool.map(try_decision, [(key, *entry_arguments) for key in ids for entry_arguments in decisions_by_actor])
        )
    for index, key in enumerate(ids):
        [entry] = history.list_entries(store, ADMIN, key)
        conflicts = [result for result in results[3 * index : 3 * index + 3] if result != entry.actor]
        assert [f"{get_proposal(store, key).status} by {entry.actor}" in message for message in conflicts] == [
            True,
            True,
        ]


@pytest.mark.parametrize("statement", [tables.decisions.delete(), tables.decisions.update().values(actor="nobody")])
def test_the_audit_trail_cannot_be_rewritten(store, statement):
    decisions.apply_decision(store, ADMIN, "approve", {add_draft(store, "a"): None})
    with pytest.raises(CuratorError, match="append-only"), store.begin_write() as connection:
        connection.execute(statement)
    assert [entry.actor for entry in history.list_entries(store, ADMIN)] == ["ada"]


def test_a_reader_does_not_wait_for_a_writer(store):
    proposal_id = add_draft(store, "a")
    with store.begin_write() as connection:
        connection.execute(tables.proposals.update().values(status="withdrawn"))
        assert get_proposal(store, proposal_id).status == "pending"


@pytest.mark.parametrize("form", ["postgresql://me:hunter2@{}/db", "postgresql://me@{}/db?password=hunter2"])
def test_an_unreachable_database_gives_a_one_line_error_without_the_password(curator, monkeypatch, form):
    pytest.importorskip("psycopg", reason="needs the extra `postgres`")
    with socket.socket() as listener:  # bound but not listening, so connections are refused
        listener.bind(("127.0.0.1", 0))
        monkeypatch.setenv("CURATOR_REVIEW_URL", form.format(f"127.0.0.1:{listener.getsockname()[1]}"))
        [line] = curator("review", "list", ok=False).stderr.splitlines()
    assert "is not available" in line
    assert "hunter2" not in line


def test_a_connection_lost_in_a_decision_changes_nothing_and_may_be_retried(curator, postgres_url, monkeypatch):
    monkeypatch.setenv("CURATOR_REVIEW_URL", postgres_url)
    with open_store(curator.settings) as store:
        proposal_id = add_draft(store, "a")
        with pytest.raises(TransientError), store.begin_write() as connection:
            connection.execute(tables.proposals.update().values(status="approved"))
            connection.execute(select(func.pg_terminate_backend(func.pg_backend_pid())))
        assert get_proposal(store, proposal_id).status == "pending"


@pytest.mark.parametrize("url", ["hunter2", "sqlite://", "mysql://me:hunter2@db/x", "postgresql://me:hunter2@db:x/y"])
def test_an_invalid_url_is_rejected_without_being_printed(curator, monkeypatch, url):
    monkeypatch.setenv("CURATOR_REVIEW_URL", url)
    message = curator("review", "list", ok=False).stderr
    assert message.startswith("error: review_url: expected")
    assert "hunter2" not in message


def test_a_file_that_is_not_a_database_is_reported_and_not_modified(curator):
    path = curator.settings.home_paths.create().review_store
    path.write_text("notes " * 100)
    assert "not a database" in curator("review", "list", ok=False).stderr
    assert path.read_text() == "notes " * 100


def test_sqlite_is_in_wal_mode(curator):
    curator("review", "list")
    with closing(sqlite3.connect(curator.settings.home_paths.review_store)) as connection:
        assert connection.execute("pragma journal_mode").fetchone() == ("wal",)
