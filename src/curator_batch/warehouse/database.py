"""Opens the DuckDB warehouse, migrates it, and runs the files in `sql/`."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb
import msgspec

from curator_batch.errors import CuratorError, TransientError

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

SQL = files("curator_batch") / "sql"
# Extensions would be fetched from the network.
CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "python_enable_replacements": False,
    "preserve_insertion_order": False,
}
# For queries. With no file of its own, DuckDB would spill into the working directory.
IN_MEMORY: dict[str, Any] = {"temp_directory": "", "preserve_insertion_order": True}


class Warehouse:
    """Runs the files `sql/NAME.sql` on a connection. A file may hold several statements and `$name` parameters."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def run(self, name: str, /, **parameters: object) -> duckdb.DuckDBPyConnection:
        with _translate_errors(f"sql/{name}.sql"):
            # `duckdb.extract_statements` would open a second database, which takes 40 ms.
            for statement in self.connection.extract_statements((SQL / f"{name}.sql").read_text(encoding="utf-8")):
                self.connection.execute(statement, {key: parameters[key] for key in statement.named_parameters})
        return self.connection

    def fetch_records[Record](self, record_type: type[Record], name: str, /, **parameters: object) -> list[Record]:
        """Run the SQL file `name` and return its last result as `record_type` instances, matching columns to fields."""
        result = self.run(name, **parameters)
        columns = [column[0] for column in result.description]
        fields = list(inspect.signature(record_type).parameters)
        if sorted(columns) != sorted(fields):
            raise TypeError(f"sql/{name}.sql returns the columns {columns}, but {record_type.__name__} has {fields}")
        return [record_type(**dict(zip(columns, row, strict=True))) for row in result.fetchall()]

    def fetch_column(self, name: str, /, **parameters: object) -> list[Any]:
        """Run the SQL file `name` with `parameters`, and return the values of its single result column."""
        return [value for (value,) in self.run(name, **parameters).fetchall()]

    def fetch_mapping(self, name: str, /, **parameters: object) -> dict[Any, Any]:
        """Run the SQL file `name` with `parameters`, and return a dict from its first column to its second."""
        return dict(self.run(name, **parameters).fetchall())

    def fetch_dataframe(self, name: str, /, **parameters: object) -> pd.DataFrame:
        return self.run(name, **parameters).df()

    def register(self, name: str, data: pd.DataFrame | pa.Table) -> None:
        """Expose `data` to SQL files as the relation `name`."""
        self.connection.register(name, data)

    def append(self, table: str, data: pa.Table) -> None:
        with _translate_errors(f"table {table}"):
            self.connection.from_arrow(data).insert_into(table)

    def drop_versions(self) -> None:
        """Delete the run versions in `dropped_versions` from every table that holds facts."""
        for deletion in self.fetch_column("store/deletions"):
            with _translate_errors(deletion):
                self.connection.execute(deletion)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        self.connection.begin()
        try:
            yield
        except BaseException:
            with suppress(duckdb.Error):  # a full disk has ended the transaction already
                self.connection.rollback()
            raise
        self.run("store/commit")


@contextmanager
def connect_database(path: Path | None) -> Iterator[Warehouse]:
    """Connect to the DuckDB file at `path`, or to an in-memory database if it is None."""
    try:
        connection = duckdb.connect(path or ":memory:", config=CONFIG if path else CONFIG | IN_MEMORY)
    except duckdb.IOException as error:
        raise TransientError(str(error).partition("\n")[0]) from error
    with connection:
        connection.execute("set enable_progress_bar = false")
        try:
            yield Warehouse(connection)
        except RuntimeError as error:
            if str(error) == "Query interrupted":  # DuckDB's replacement for KeyboardInterrupt
                raise KeyboardInterrupt from None
            raise


@contextmanager
def open_warehouse(path: Path, memory_mb: int) -> Iterator[Warehouse]:
    """Open and migrate the warehouse at `path`. Requires the sweep lock, because DuckDB allows one writer process."""
    with connect_database(path) as db:
        db.run("store/limit_memory", limit=f"{memory_mb}MB")
        _apply_migrations(db, path)
        yield db


def rewrite_warehouse(path: Path) -> None:
    """Replace the closed warehouse at `path` with a copy, so that no deleted rows remain in free blocks."""
    temporary_path = prepare_temporary_path(path)
    with connect_database(None) as db:
        db.run("store/rewrite", old=str(path), new=str(temporary_path))
    temporary_path.replace(path)


def prepare_temporary_path(path: Path) -> Path:
    """Return the path at which to write a replacement for `path`, after deleting stale files there."""
    temporary_path = path.with_suffix(".draft")
    for stale_path in (temporary_path, temporary_path.with_suffix(".draft.wal")):
        stale_path.unlink(missing_ok=True)
    return temporary_path


def encode_json(rows: object) -> str:
    """Encode `rows` as one JSON parameter, which binds much faster than a list."""
    return msgspec.json.encode(rows).decode()


def list_sql_names(directory: str) -> list[str]:
    """Return the entries of `directory` in `sql/` as sorted `directory/name` strings, without the `.sql` suffix."""
    return sorted(f"{directory}/{entry.name.removesuffix('.sql')}" for entry in (SQL / directory).iterdir())


@contextmanager
def _translate_errors(location: str) -> Iterator[None]:
    try:
        yield
    except (duckdb.IOException, duckdb.TransactionException, duckdb.FatalException) as error:
        raise CuratorError(str(error).partition("\n")[0]) from error
    except duckdb.OutOfMemoryException as error:
        raise CuratorError(f"{location} ran out of memory; raise `sql_memory_mb`, or lower `window_days`") from error
    except duckdb.Error as error:
        error.add_note(f"in {location}")
        raise


def _apply_migrations(db: Warehouse, path: Path) -> None:
    migrations = list_sql_names("migrations")
    [version] = db.fetch_column("store/version")
    if version > len(migrations):
        raise CuratorError(f"{path} was written by a newer curator-batch (format {version}); upgrade to open it")
    for number, migration in enumerate(migrations[version:], start=version + 1):
        with db.transaction():
            for name in list_sql_names(migration):
                db.run(name)
            db.run("store/record_version", version=number)
