"""Runs `WHERE ... IN` statements in chunks, so that the number of values is unlimited."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import Any

from sqlalchemy import Column, Connection, Delete, Select

Row = Mapping[Any, Any]
MAX_VALUES = 5000  # databases limit the values in one statement


def select_where_in(
    connection: Connection, query: Select[Any], column: Column[Any], values: Iterable[str]
) -> list[Row]:
    """Return the rows of `query` whose `column` is in `values`."""
    return [
        row for chunk in _split_chunks(values) for row in connection.execute(query.where(column.in_(chunk))).mappings()
    ]


def delete_where_in(connection: Connection, deletion: Delete, column: Column[Any], values: Iterable[str]) -> None:
    for chunk in _split_chunks(values):
        connection.execute(deletion.where(column.in_(chunk)))


def _split_chunks(values: Iterable[str]) -> Iterator[tuple[str, ...]]:
    return batched(sorted(set(values)), MAX_VALUES, strict=False)
