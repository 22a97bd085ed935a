"""Copies the review store's rows into a DuckDB database."""

from collections.abc import Container

from curator_batch.review.analyst import LIVE_TABLES
from curator_batch.review.storage.store import Store
from curator_batch.warehouse.database import Warehouse, encode_json


def write_live_tables(db: Warehouse, store: Store, table_names: Container[str] = LIVE_TABLES) -> None:
    """Copy the `LIVE_TABLES` from `store` to `db`. Those that are not in `table_names` are created empty."""
    with store.begin_read() as connection, db.transaction():
        for table, rows in LIVE_TABLES.items():
            db.run(f"live/{table}", rows=encode_json(list(rows(connection)) if table in table_names else []))
