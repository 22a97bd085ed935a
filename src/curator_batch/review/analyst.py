"""Selects the review store's rows for the analyst tables, without private items. The schemas are in `sql/live/`."""

from collections.abc import Callable, Iterator
from typing import Any

from sqlalchemy import JSON, Connection, select

from curator_batch.review.queries import RANK
from curator_batch.review.storage.audit import WITH_REASONS
from curator_batch.review.storage.tables import BLOOM_COLUMNS, decisions, model_calls, proposals, reasons, sweeps

Rows = Iterator[dict[Any, Any]]
p = proposals.c
_PUBLISHED_COLUMNS = [
    column for column in p if column.name not in (*BLOOM_COLUMNS, "search_text") and not isinstance(column.type, JSON)
]


def _select_proposals(connection: Connection) -> Rows:
    is_shared = p.user_key.is_(None)
    # A separate query, so that the database does not sort whole rows.
    ranks = dict(connection.execute(select(p.proposal_id, RANK).where(is_shared, p.status == "pending")).all())
    result = connection.execute(select(*_PUBLISHED_COLUMNS, p.why, p.budget).where(is_shared).order_by(p.proposal_id))
    names = [column.name for column in _PUBLISHED_COLUMNS]
    for *values, why, budget in result:
        row = dict(zip(names, values, strict=True))
        row |= {"rank": ranks.get(row["proposal_id"]), "scope": "department" if row["department"] else "global"}
        yield row | budget | (why.get("backtest") or {}) | {"findings": why["findings"], "warnings": why["warnings"]}


def _select_decisions(connection: Connection) -> Rows:
    d = decisions.c
    query = select(decisions, reasons.c.reason).select_from(WITH_REASONS).where(~d.is_private)
    return map(dict, connection.execute(query.order_by(d.decision_id)).mappings())


def _select_sources(connection: Connection) -> Rows:
    has_sources = p.origin.in_(("memory", "feedback"))
    query = select(p.proposal_id, p.origin, p.why, p.decided_at).where(p.user_key.is_(None), has_sources)
    for row in connection.execute(query.order_by(p.proposal_id)).mappings():
        source = {**row, "source_type": row["why"]["source_type"], "is_handled": row["decided_at"] is not None}
        yield from ({**source, "why": None, "source_id": source_id} for source_id in row["why"]["source_ids"])


def _select_sweeps(connection: Connection) -> Rows:
    for row in connection.execute(select(sweeps).order_by(sweeps.c.started_at)).mappings():
        yield {**(row["report"] or {}), **row}


def _select_model_calls(connection: Connection) -> Rows:
    for row in connection.execute(select(model_calls).order_by(model_calls.c.called_at)).mappings():
        yield {**row, **({"company": None, "department": None} if row["is_private"] else {})}


LIVE_TABLES: dict[str, Callable[[Connection], Rows]] = {
    "proposals": _select_proposals,
    "decisions": _select_decisions,
    "sources": _select_sources,
    "sweeps": _select_sweeps,
    "model_calls": _select_model_calls,
}
