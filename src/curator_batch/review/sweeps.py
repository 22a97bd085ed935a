"""Records the status of sweeps in the review store, which stays readable during a sweep."""

import uuid
from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, select

from curator_batch.cards import StrictModel
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now, sweeps

s = sweeps.c
NOT_SWEPT = "nothing has been swept yet; run `curator sweep PATH`"


class SourceStatus(StrictModel):
    """The scopes of the runs in one source of a sweep, and the result of reading it."""

    scopes: list[tuple[str | None, str | None]]  # company and department: None if unknown, empty if there is none
    has_failed: bool = False
    drift_indexes: list[int] = []  # into the `drift` of the sweep's report

    def includes_scope(self, company: str | None, department: str | None) -> bool:
        """Return True if the source has runs of `company` and `department`, where None matches any."""
        return any(
            all(None in pair or pair[0] == pair[1] for pair in zip(scope, (company, department), strict=True))
            for scope in self.scopes
        )


def start_sweep(store: Store, kind: str, sources: Sequence[SourceStatus] = ()) -> str:
    """Insert a running sweep of `kind` and return its id.

    The caller must hold the sweep lock, because all other running sweeps are marked as interrupted.
    """
    sweep_id = uuid.uuid4().hex[:12]
    with store.begin_write() as connection:
        connection.execute(sweeps.update().where(s.status == "running").values(status="interrupted"))
        values = {"sweep_id": sweep_id, "kind": kind, "status": "running", "started_at": get_utc_now()}
        connection.execute(sweeps.insert(), values)
        set_sources(connection, sweep_id, sources)
    return sweep_id


def set_sources(connection: Connection, sweep_id: str, sources: Sequence[SourceStatus]) -> None:
    values = [source.model_dump() for source in sources]
    connection.execute(sweeps.update().where(s.sweep_id == sweep_id).values(sources=values))


def finish_sweep(
    store: Store, sweep_id: str, status: str, report: dict[str, Any] | None, error: str | None = None
) -> None:
    values = {"status": status, "finished_at": get_utc_now(), "report": report, "error": error}
    with store.begin_write() as connection:
        connection.execute(sweeps.update().where(s.sweep_id == sweep_id).values(values))


def list_latest_sweeps(store: Store, *, limit: int | None = 1, kind: str | None = None) -> list[dict[str, Any]]:
    """Return up to `limit` sweeps of `kind`, newest first. `report` is a dict of `sweep.report.Report`, or None."""
    query = select(sweeps).where(*([s.kind == kind] if kind else [])).order_by(s.started_at.desc()).limit(limit)
    with store.begin_read() as connection:
        return [dict(row) for row in connection.execute(query).mappings()]
