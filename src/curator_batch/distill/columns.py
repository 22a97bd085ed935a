"""Converts facts to Arrow tables, and redacts every string in them."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from itertools import groupby
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import pyarrow as pa
from msgspec import structs

from curator_batch.distill.fact import Fact
from curator_batch.features import Feature
from curator_batch.redaction import Redactor

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), datetime: pa.timestamp("us")}
FACTS_PER_BATCH = 20_000  # small enough that the facts are still in the CPU cache during conversion


class FactBatcher:
    """Batches facts into Arrow tables. The facts of one `add` call share a `version_key`."""

    def __init__(self, first_key: int) -> None:
        self._key = first_key
        self._tables: list[tuple[str, pa.Table]] = []
        self._pending: dict[tuple[Redactor, type[Fact]], tuple[list[int], list[Fact]]] = defaultdict(lambda: ([], []))
        self._pending_count = 0

    def add(self, facts: list[Fact], redact: Redactor) -> None:
        self._key += 1
        for kind, same_type in groupby(facts, type):
            keys, pending = self._pending[redact, kind]
            pending += same_type
            keys += [self._key] * (len(pending) - len(keys))
        self._pending_count += len(facts)
        if self._pending_count > FACTS_PER_BATCH:
            self._flush()

    def finish(self) -> list[tuple[str, pa.Table]]:
        """Convert the pending facts, and return every batch as a pair of table name and Arrow table."""
        self._flush()
        return self._tables

    def _flush(self) -> None:
        for (redact, kind), (keys, facts) in self._pending.items():
            batch = to_arrow_table(facts, redact).add_column(0, "version_key", pa.array(keys, pa.int64()))
            self._tables.append((kind.table, batch))
        self._pending.clear()
        self._pending_count = 0


def to_arrow_table(facts: Sequence[Fact], redact: Redactor) -> pa.Table:
    """Return `facts` as an Arrow table, with `redact` applied to every string even if it is already redacted."""
    schema = _get_schema(type(facts[0]))
    columns = zip(schema.types, zip(*map(structs.astuple, facts), strict=True), strict=True)
    return pa.table([_redact_column(pa.array(values, kind), redact) for kind, values in columns], schema=schema)


def _redact_column(column: pa.Array, redact: Redactor) -> pa.Array:
    """Return `column` with `redact` applied once to each distinct string, including those in lists and structs."""
    if pa.types.is_list(column.type):
        return pa.ListArray.from_arrays(column.offsets, _redact_column(column.values, redact), mask=column.is_null())
    if pa.types.is_struct(column.type):
        return pa.StructArray.from_arrays([_redact_column(f, redact) for f in column.flatten()], fields=column.type)
    if not pa.types.is_string(column.type):
        return column
    changes = {text: new for text in column.unique().to_pylist() if text and (new := redact(text)) != text}
    return pa.array([changes.get(text, text) for text in column.to_pylist()], column.type) if changes else column


@cache
def _get_schema(kind: type[Fact]) -> pa.Schema:
    return pa.schema([(field.name, _get_column_type(field.type)) for field in structs.fields(kind)])


def _get_column_type(annotation: Any) -> pa.DataType:
    origin, inner = get_origin(annotation), [part for part in get_args(annotation) if part is not NoneType]
    if origin in (Union, UnionType):
        return _get_column_type(inner[0])
    if origin in (list, tuple):
        return pa.list_(_get_column_type(inner[0]))
    if annotation is Feature:
        return pa.struct(dict.fromkeys(Feature._fields, pa.string()))
    return pa.string() if origin is Literal else _TYPES[annotation]
