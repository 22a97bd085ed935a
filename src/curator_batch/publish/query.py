"""Read-only SQL over the analyst tables and the current rows of the review store."""

from typing import Any

import duckdb

from curator_batch.errors import CuratorError
from curator_batch.library.analyst_tables import open_analyst_tables
from curator_batch.publish.live import write_live_tables
from curator_batch.review.analyst import LIVE_TABLES
from curator_batch.review.storage.store import open_store
from curator_batch.review.sweeps import NOT_SWEPT
from curator_batch.settings import Settings


def run_query(settings: Settings, sql: str) -> tuple[list[str], list[tuple[Any, ...]]]:
    """Return the column names and rows of `sql`. Before the first sweep, only the review store's tables exist."""
    with open_analyst_tables(settings) as db:
        with open_store(settings) as store:
            # Filling a table takes time, and a query has to name each one that it reads.
            write_live_tables(db, store, [table for table in LIVE_TABLES if table in sql.lower()])
        db.run("publish/disable_external_access")
        try:
            statements = db.connection.extract_statements(sql)
            if [statement.type for statement in statements] != [duckdb.StatementType.SELECT]:
                raise CuratorError("the analyst tables are read-only: give one SELECT, DESCRIBE or SHOW statement")
            result = db.connection.execute(statements[0])
            return [column[0] for column in result.description], result.fetchall()
        except duckdb.Error as error:
            if isinstance(error, duckdb.CatalogException) and not settings.home_paths.tables.exists():
                raise CuratorError(NOT_SWEPT) from error
            raise CuratorError(" ".join(str(error).partition("\n\nLINE")[0].split())) from error
