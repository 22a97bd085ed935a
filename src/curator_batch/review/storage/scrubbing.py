"""Removes deleted rows from the review store's files."""

import time

from sqlalchemy import Connection, text

from curator_batch.errors import CuratorError, TransientError
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import metadata

_STALE_TABLES = text(
    "select relname, pg_has_role(relowner, 'usage') from pg_class where oid = any(cast(:names as regclass[])) "
    "and age(relfrozenxid) > age(cast(:transaction_id as xid)) order by relname"
)


def scrub_store(store: Store) -> None:
    """Vacuum `store` to remove deleted rows from its free pages and write-ahead log."""
    with store.connect() as connection:
        if store.is_sqlite:
            connection.exec_driver_sql("vacuum")
            if connection.exec_driver_sql("pragma wal_checkpoint(truncate)").scalar():
                raise TransientError(f"{store.location} is held open by a long read; run the command again to finish")
        else:
            _vacuum_postgres(connection.execution_options(isolation_level="AUTOCOMMIT"), store.location)


def _vacuum_postgres(connection: Connection, location: str | None) -> None:
    """Run VACUUM FULL on every table through `connection`, and raise if a table still holds deleted rows.

    VACUUM FULL reports success even if it skips a table or keeps deleted rows for an open snapshot. In both cases
    the table's `relfrozenxid` stays older than the deletion.
    """
    transaction_id = connection.scalar(text("select pg_current_xact_id()::xid::text"))
    names = [table.name for table in metadata.sorted_tables]
    connection.execute(text("set lock_timeout = '10s'"))
    try:
        for delay_seconds in (0, 0.1, 0.5, 2):  # a short transaction in any database also holds back the cutoff
            time.sleep(delay_seconds)
            # The planner's statistics hold samples of the text, so they are collected again.
            connection.exec_driver_sql(f"vacuum (full, analyze) {', '.join(names)}")
            stale = connection.execute(_STALE_TABLES, {"names": names, "transaction_id": transaction_id}).all()
            if not (names := [name for name, _ in stale]):
                return
            if not all(is_owner for _, is_owner in stale):
                raise CuratorError(
                    f"the deleted text is still on disk in {location}: this role does not own {', '.join(names)}; "
                    "run the command again with the owner's role in `review_url`"
                )
    finally:
        connection.execute(text("reset lock_timeout"))
    raise TransientError(
        f"the deleted text is still on disk in {location}: an open transaction or a replication slot retains rows of "
        f"{', '.join(names)}; end it and run the command again"
    )
