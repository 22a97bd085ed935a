"""A key-value table for small persistent values, such as the schedule's state."""

from typing import Any

from sqlalchemy import Connection, select

from curator_batch.review.storage.tables import state


def read_state(connection: Connection, key: str) -> dict[str, Any]:
    return connection.scalar(select(state.c.value).where(state.c.key == key)) or {}


def write_state(connection: Connection, key: str, value: dict[str, Any]) -> None:
    connection.execute(state.delete().where(state.c.key == key))
    connection.execute(state.insert().values(key=key, value=value))
