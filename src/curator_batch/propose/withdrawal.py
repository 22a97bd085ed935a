"""Withdraws or flags proposals that the logs no longer support. A withdrawn one is reopened if its pattern recurs."""

from collections.abc import Collection, Mapping
from datetime import timedelta
from typing import NamedTuple

from sqlalchemy import select

from curator_batch.library.maintenance.proposals import REVISIT_DETECTOR
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.models import OPEN_STATUSES, is_unreviewed, parse_scope
from curator_batch.review.storage.audit import AuditBatch
from curator_batch.review.storage.rows import Row, select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now, proposals
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse

Reasons = Mapping[str, str]
"""The reason for withdrawing each proposal, by id."""
UNSUPPORTED = "the runs that it rested on were rewritten or forgotten"
NOT_FOUND_AGAIN = "the same runs no longer give this lesson"
EXPIRED = "the runs in the window no longer support it"
CONTRADICTED = "the newest runs contradict it"
OBSOLETE = "what it was proposed for no longer holds"
p = proposals.c


def withdraw_proposals(store: Store, reasons: Reasons) -> list[str]:
    """Withdraw the proposals in `reasons` and return their ids.

    An edited, snoozed or approved proposal is affected only by UNSUPPORTED; an approved one is flagged instead.
    """
    withdrawn = []
    with store.begin_write() as connection, AuditBatch(connection, SYSTEM) as batch:
        for row in select_where_in(connection, select(proposals), p.proposal_id, reasons):
            reason = reasons[row["proposal_id"]]
            if reason != UNSUPPORTED and not is_unreviewed(row):
                continue
            if row["approved_hash"]:
                if not row["flag"] and reason != row["kept_despite"]:
                    batch.record_change(row, "flag", reason, flag=reason)
            elif row["status"] in OPEN_STATUSES:
                batch.record_change(row, "withdraw", reason, status="withdrawn", snoozed_until=None)
                withdrawn.append(row["proposal_id"])
    return withdrawn


def flag_contradicted_proposals(store: Store, reasons: Reasons, confirmed_ids: Collection[str | None]) -> None:
    """Flag the approved proposals in `reasons`, and clear that flag from those in `confirmed_ids`."""
    with store.begin_write() as connection, AuditBatch(connection, SYSTEM) as batch:
        for row in select_where_in(connection, select(proposals).where(p.flag.is_(None)), p.proposal_id, reasons):
            if row["kept_despite"] != CONTRADICTED:
                batch.record_change(row, "flag", reasons[row["proposal_id"]], flag=CONTRADICTED)
        for row in connection.execute(select(proposals).where(p.flag == CONTRADICTED)).mappings():
            if row["proposal_id"] in confirmed_ids and row["proposal_id"] not in reasons:
                batch.record_change(row, "unflag", flag=None)


def find_unsupported_proposals(db: Warehouse, store: Store, settings: Settings) -> Reasons:
    """Map to UNSUPPORTED each proposal id whose support fell below its threshold as runs were rewritten or erased."""
    support = db.fetch_mapping("propose/lost_evidence")
    with store.begin_read() as connection:
        rows = select_where_in(connection, select(proposals), p.proposal_id, support)
    return {
        row["proposal_id"]: UNSUPPORTED for row in rows if support[row["proposal_id"]] < _get_threshold(row, settings)
    }


class _WindowSupport(NamedTuple):
    proposal_id: str
    support: int
    has_expired_runs: bool


def find_undetected_proposals(db: Warehouse, store: Store, settings: Settings) -> Reasons:
    """Return withdrawal reasons for pending proposals no longer detected, unless backfilled within `window_days`."""
    supports = {row.proposal_id: row for row in db.fetch_records(_WindowSupport, "propose/unoffered")}
    is_due = p.backfilled_at.is_(None) | (p.backfilled_at < get_utc_now() - timedelta(settings.window_days))
    with store.begin_read() as connection:
        rows = select_where_in(
            connection, select(proposals).where(p.status == "pending", is_due), p.proposal_id, supports
        )
    reasons = {}
    for row in rows:
        window = supports[row["proposal_id"]]
        if window.has_expired_runs and window.support < _get_threshold(row, settings):
            reasons[window.proposal_id] = EXPIRED
        elif row["origin"] == "mined":
            reasons[window.proposal_id] = NOT_FOUND_AGAIN
    return reasons


def _get_threshold(row: Row, settings: Settings) -> int:
    return settings.get_tailoring(parse_scope(row)).threshold if row["origin"] == "mined" else 1


def find_obsolete_maintenance_proposals(store: Store, offered_ids: Collection[str | None]) -> Reasons:
    """Map to OBSOLETE the id of each open upkeep or digest proposal that is not in `offered_ids` and no longer applies.

    That is the case if its error stopped, its item was used, or a proposal that it replaces or condenses was retired.
    """
    upkeep = select(p.proposal_id, p.detector, p.change).where(
        p.status.in_(OPEN_STATUSES), p.origin.in_(("upkeep", "digest"))
    )
    with store.begin_read() as connection:
        approved_ids = set(connection.scalars(select(p.proposal_id).where(p.approved_hash.is_not(None))))
        return {
            key: OBSOLETE
            for key, detector, change in connection.execute(upkeep)
            if key not in offered_ids
            and (detector == REVISIT_DETECTOR or {*change["supersedes"], *change["condenses"]} - approved_ids)
        }
