"""Reads the home's private copy of the analyst tables, which stays readable during a sweep."""

from collections.abc import Iterator
from contextlib import contextmanager

from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse, connect_database


@contextmanager
def open_analyst_tables(settings: Settings) -> Iterator[Warehouse]:
    """Yield an in-memory database with the last sweep's analyst tables attached, if they exist."""
    with connect_database(None) as db:
        if settings.home_paths.tables.exists():
            db.run("publish/attach_read_only", path=str(settings.home_paths.tables))
        yield db


def has_current_format(db: Warehouse) -> bool:
    """Return True if `db` has analyst tables in the current format. Format 1 tables lack some columns."""
    return db.fetch_column("report/is_available") == [True]


def fetch_analyst_records[Record](
    settings: Settings, record_type: type[Record], name: str, /, **parameters: object
) -> list[Record]:
    """Run `sql/{name}.sql` with `parameters` and return `record_type` rows; an empty list before the first sweep."""
    if not settings.home_paths.tables.exists():
        return []
    with open_analyst_tables(settings) as db:
        return db.fetch_records(record_type, name, **parameters)
