"""Opens and migrates the review store: SQLite in the home, or PostgreSQL by URL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

import orjson
from sqlalchemy import URL, Connection, column, create_engine, event, exc, func, inspect, make_url, select, table

from curator_batch.errors import CuratorError, TransientError
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.storage.audit import AuditBatch
from curator_batch.review.storage.tables import get_utc_now, metadata, proposals
from curator_batch.settings import Settings

FORMAT = "0002"  # the newest file in migrations/versions/
LOCK_TIMEOUT_SECONDS = 60  # for another writer; the longest write is a sweep's, of a few seconds
ADVISORY_LOCK_ID = 0x63757261  # any number that all writers agree on
SQLITE_PRAGMAS = (
    "pragma synchronous = full",
    "pragma secure_delete = on",
    "pragma cache_size = -64000",  # in KiB: room for the cards of a long queue, which a search may read
)


class StoreError(CuratorError):
    """The database rejected a statement or is corrupt."""


class Store:
    """The review database. Writes are serialised, so data read in a `begin_write` block is valid until it commits."""

    def __init__(self, url: URL) -> None:
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # A password can also be given as a query parameter.
        self.location = url.database if self.is_sqlite else url.set(query={}).render_as_string()
        options: dict[str, Any] = (
            {"connect_args": {"timeout": LOCK_TIMEOUT_SECONDS, "isolation_level": None}}
            if self.is_sqlite
            else {"connect_args": {"connect_timeout": 10}, "pool_pre_ping": True}
        )
        self.engine = create_engine(url, hide_parameters=True, json_deserializer=orjson.loads, **options)
        if self.is_sqlite:
            event.listen(self.engine, "connect", _set_pragmas)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Yield a connection without a transaction. Database errors are raised as one-line `CuratorError`s."""
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.OperationalError, exc.InterfaceError) as error:
            raise TransientError(f"the review store {self.location} is not available: {_format_cause(error)}") from None
        except exc.TimeoutError:
            raise TransientError(f"the review store {self.location} is busy") from None
        except exc.DatabaseError as error:
            raise StoreError(f"the review store {self.location} failed: {_format_cause(error)}") from error

    @contextmanager
    def begin_read(self) -> Iterator[Connection]:
        """Yield a connection with a consistent snapshot. It never waits for a writer."""
        with self.connect() as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("begin")
            else:
                connection.execution_options(isolation_level="REPEATABLE READ")
            yield connection

    @contextmanager
    def begin_write(self) -> Iterator[Connection]:
        """Yield a connection in a write transaction. Calls must not be nested."""
        with self.connect() as connection, connection.begin():
            if self.is_sqlite:
                connection.exec_driver_sql("begin immediate")
            else:
                connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK_ID)))
            yield connection

    def end_snoozes(self) -> None:
        """Set the proposals whose snooze has expired to pending."""
        until = proposals.c.snoozed_until
        with self.begin_read() as connection:
            earliest = connection.scalar(select(func.min(until)))
        if earliest is None or earliest > get_utc_now():
            return
        with self.begin_write() as connection, AuditBatch(connection, SYSTEM) as batch:
            for row in connection.execute(select(proposals).where(until <= get_utc_now())).mappings():
                batch.record_change(row, "wake", status="pending", snoozed_until=None)


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    home = settings.home_paths.create()
    try:
        store = Store(_build_url(settings))
    except ImportError as error:
        raise CuratorError(f"review_url: {error}; install the extra `postgres`") from error
    except exc.ArgumentError, ValueError:
        raise CuratorError("review_url: expected postgresql://USER@HOST/DATABASE or sqlite:///PATH") from None
    try:
        if _read_format(store) != FORMAT:
            _migrate(store, home.root / "review.lock")
        store.end_snoozes()
        yield store
    finally:
        store.engine.dispose()


def _build_url(settings: Settings) -> URL:
    if settings.review_url is None:
        return URL.create("sqlite", database=str(settings.home_paths.review_store))
    url = make_url(settings.review_url.get_secret_value())
    if url.drivername in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    # SQLite without a file would lose every decision on exit.
    if url.get_backend_name() not in ("postgresql", "sqlite") or url.database in (None, "", ":memory:"):
        raise ValueError(url.drivername)
    return url


def _set_pragmas(connection: sqlite3.Connection, _: object) -> None:
    for pragma in SQLITE_PRAGMAS:
        connection.execute(pragma)


def _format_cause(error: exc.DBAPIError) -> str:
    return str(error.orig).strip().partition("\n")[0]


def _read_format(store: Store) -> str | None:
    with store.begin_read() as connection:
        if not inspect(connection).has_table("alembic_version"):
            return None
        version: str | None = connection.scalar(select(column("version_num")).select_from(table("alembic_version")))
    if version and version > FORMAT:
        raise CuratorError(
            f"{store.location} was written by a newer curator-batch (format {version}); upgrade to open it"
        )
    return version


def _migrate(store: Store, lock_path: Path) -> None:
    """Apply all migrations to `store` in one transaction, so that a killed process leaves the old format intact."""
    from filelock import FileLock

    # SQLite fails at once, without waiting, when two connections switch the journal mode together.
    with FileLock(lock_path):
        if store.is_sqlite:
            with store.connect() as connection:
                connection.exec_driver_sql("pragma journal_mode = wal")
        with store.begin_write() as connection:
            if store.is_sqlite and not inspect(connection).get_table_names():  # avoids the slow import of Alembic
                metadata.create_all(connection)
                for statement in (files("curator_batch") / "sql/store/new_review_store.sql").read_text().split("\n\n"):
                    connection.exec_driver_sql(statement, {"format": FORMAT})
                return
            from alembic import command, config

            alembic_config = config.Config(attributes={"connection": connection})
            alembic_config.set_main_option("script_location", "curator_batch.review.storage:migrations")
            command.upgrade(alembic_config, "head")
