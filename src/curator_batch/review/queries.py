"""Queries on proposals, restricted to what an actor may see."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, Select, and_, func, or_, select

from curator_batch.errors import CuratorError
from curator_batch.review.auth.access import SYSTEM, Actor, NotFoundError
from curator_batch.review.matching import REFUSED_STATUSES, compute_scoped_fingerprint
from curator_batch.review.models import OPEN_STATUSES, Proposal, parse_proposal
from curator_batch.review.storage.rows import Row, select_where_in
from curator_batch.review.storage.search import build_search_filter
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, fingerprints, proposals, revisions, tenants
from curator_batch.scope import Scope

p = proposals.c
BEST_FIRST = (p.score.desc(), p.proposal_id)
RANK = func.row_number().over(partition_by=(p.company, p.department, p.user_key, p.status), order_by=BEST_FIRST)
"""The SQL expression for a pending proposal's rank by score within its department."""


@dataclass(frozen=True)
class ProposalFilter:
    """Conditions on proposals. None matches all; an empty `company` or `department` matches a null one."""

    status: str | None = None  # also "flagged" or "all"
    kind: str | None = None
    origin: str | None = None
    source_type: str | None = None
    company: str | None = None
    department: str | None = None
    project: str | None = None
    search: str | None = None  # an id, or words that the text must all contain
    is_exported: bool = False
    since: datetime | None = None  # proposed at or after
    ids: tuple[str, ...] | None = None
    search_ids: tuple[str, ...] = ()  # proposals that match `search` by something other than their text

    def build_conditions(self) -> Iterator[ColumnElement[bool]]:
        if self.status == "flagged":
            yield p.flag.is_not(None)
        elif self.status not in (None, "all"):
            yield p.status == self.status
        for name in ("kind", "origin", "source_type", "company", "department", "project"):
            if (value := getattr(self, name)) and name in ("company", "department"):
                yield func.lower(p[name]) == func.lower(value)
            elif value is not None:
                yield p[name] == (value or None)
        if self.search:
            matches_text = build_search_filter(self.search)
            yield p.proposal_id.in_(self.search_ids) | matches_text if self.search_ids else matches_text
        if self.since:
            yield p.created_at >= self.since
        if self.ids is not None:
            yield p.proposal_id.in_(self.ids)
        if self.is_exported:
            yield p.approved_hash.is_not(None)


NO_FILTER = ProposalFilter()


def find_proposals(
    store: Store,
    actor: Actor,
    query_filter: ProposalFilter = NO_FILTER,
    *,
    limit: int | None = None,
    offset: int = 0,
    ranked: bool = True,
) -> list[Proposal]:
    """Return the proposals that match `query_filter` and are visible to `actor`, highest score first.

    With `ranked`, their ranks are computed too, in time proportional to the rank of the last one.
    """
    # Selecting the ids first is an index-only scan, even for a large `offset`.
    ids = _build_query(actor, query_filter, p.proposal_id).order_by(*BEST_FIRST).limit(limit).offset(offset)
    query = select(proposals).where(p.proposal_id.in_(ids.correlate(None))).order_by(*BEST_FIRST)
    with store.begin_read() as connection:
        rows = connection.execute(query).mappings().all()
        return _parse_ranked_proposals(connection, actor, rows) if ranked else [parse_proposal(row) for row in rows]


def get_next_id(store: Store, actor: Actor, query_filter: ProposalFilter, current: Proposal) -> str | None:
    """Return the id of the proposal after `current` among those that match `query_filter`, or None."""
    is_after = (p.score <= current.score, or_(p.score < current.score, p.proposal_id > current.proposal_id))
    query = _build_query(actor, query_filter, p.proposal_id).where(*is_after).order_by(*BEST_FIRST)
    with store.begin_read() as connection:
        return connection.scalars(query.limit(1)).first()


def count_proposals(store: Store, actor: Actor, query_filter: ProposalFilter = NO_FILTER) -> int:
    with store.begin_read() as connection:
        return connection.scalars(_build_query(actor, query_filter, func.count())).one()


def get_proposal(store: Store, actor: Actor, proposal_id: str, *, ranked: bool = True) -> Proposal:
    """Return the proposal whose id is `proposal_id` or has it as a unique prefix."""
    has_prefix = p.proposal_id.between(proposal_id, proposal_id + "zz")
    query = select(proposals).where(actor.build_visibility_filter(), has_prefix)
    with store.begin_read() as connection:
        rows = connection.execute(query.order_by(p.proposal_id).limit(2)).mappings().all() if proposal_id else []
        rows = [row for row in rows if row["proposal_id"].startswith(proposal_id)]
        if not rows:
            raise NotFoundError(f"no proposal {proposal_id}")
        if len(rows) > 1:
            raise CuratorError(f"several proposals start with {proposal_id}; give more of the id")
        return _parse_ranked_proposals(connection, actor, rows)[0] if ranked else parse_proposal(rows[0])


def list_approved(store: Store, *conditions: ColumnElement[bool]) -> list[Proposal]:
    """Return the approved items that match `conditions`, oldest approval first.

    Each has its approved text, even if a newer revision is pending.
    """
    approved_text = and_(revisions.c.proposal_id == p.proposal_id, revisions.c.text_hash == p.approved_hash)
    query = select(proposals, revisions.c.card).join(revisions, approved_text)
    query = query.where(p.approved_hash.is_not(None), *conditions)
    with store.begin_read() as connection:
        rows = connection.execute(query.order_by(p.approved_at, p.proposal_id)).mappings().all()
    return [parse_proposal(row, card=row["card"], text_hash=row["approved_hash"], status="approved") for row in rows]


def list_approved_for_scope(store: Store, scope: Scope, actor: Actor = SYSTEM) -> list[Proposal]:
    """Return the approved items for `scope`, including company-wide ones but not other projects' or agents'."""
    actor.check_scope(scope)
    restrictions = [name for name in ("project", "agent") if getattr(scope, name)]
    return list_approved(store, _build_audience_filter(scope, "department", "user", *restrictions))


def list_scopes(store: Store, *, with_private: bool = True) -> list[Scope]:
    """Return the companies and departments that have proposals, counting private ones only if `with_private`."""
    with store.begin_read() as connection:
        rows = connection.execute(select(tenants)).all()
    return sorted({Scope(row.company, row.department) for row in rows if with_private or not row.is_private}, key=str)


def list_projects(store: Store) -> set[str]:
    """Return the distinct project names of the proposals in `store`."""
    with store.begin_read() as connection:
        return set(connection.scalars(select(p.project).where(p.project.is_not(None)).distinct()))


def find_merge_targets(store: Store, actor: Actor, proposal: Proposal, limit: int = 30) -> list[tuple[str, str]]:
    """Return ids and titles of possible merge targets for `proposal`, the most similar title first."""
    words = set(proposal.card.title.lower().split())
    query = select(p.proposal_id, p.title).where(actor.build_visibility_filter(), p.proposal_id != proposal.proposal_id)
    query = query.where(_build_audience_filter(proposal.scope, "department", "project", "agent"))
    query = query.where(p.status.in_((*OPEN_STATUSES, "approved")))
    with store.begin_read() as connection:
        targets = [(key, title) for key, title in connection.execute(query)]
    return sorted(targets, key=lambda target: (-len(words.intersection(target[1].lower().split())), target[0]))[:limit]


def get_titles(store: Store, actor: Actor, proposal_ids: Iterable[str]) -> dict[str, str]:
    query = select(p.proposal_id, p.title).where(actor.build_visibility_filter())
    with store.begin_read() as connection:
        rows = select_where_in(connection, query, p.proposal_id, proposal_ids)
    return {row["proposal_id"]: row["title"] for row in rows}


def load_reviewed_proposal_lookup(store: Store) -> Callable[[Scope, str], str | None]:
    """Return a function that maps a scope and fingerprint to the decided or edited proposal that owns it."""
    is_reviewed = or_(p.status.in_((*REFUSED_STATUSES, "approved")), p.approved_hash.is_not(None), p.is_edited)
    query = select(fingerprints, p.project).join(proposals, p.proposal_id == fingerprints.c.proposal_id)
    with store.begin_read() as connection:
        rows = connection.execute(query.where(is_reviewed)).all()
    owners: dict[tuple[str, str | None], str] = {(row.fingerprint, row.project): row.proposal_id for row in rows}

    def find_owner(scope: Scope, fingerprint: str) -> str | None:
        scoped = compute_scoped_fingerprint(scope, fingerprint)
        return owners.get((scoped, scope.project)) or owners.get((scoped, None))

    return find_owner


def get_revision(store: Store) -> int:
    """Return the id of the last audit entry in `store` for a person's action, an ended snooze or an erasure."""
    d = decisions.c
    query = select(d.decision_id).where(or_(d.role != "system", d.action.in_(("wake", "erase"))))
    with store.begin_read() as connection:
        return connection.scalar(query.order_by(d.decision_id.desc()).limit(1)) or 0


def _build_query[Value](actor: Actor, query_filter: ProposalFilter, column: ColumnElement[Value]) -> Select[Value]:
    conditions = query_filter.build_conditions()
    return select(column).select_from(proposals).where(actor.build_visibility_filter(), *conditions)


def _build_audience_filter(scope: Scope, *fields: str) -> ColumnElement[bool]:
    """Return a condition: the proposal has the company of `scope`, and each of `fields` is null or as in `scope`."""
    columns = {p["user_key" if name == "user" else name]: getattr(scope, name) for name in fields}
    return and_(p.company == scope.company, *(or_(key.is_(None), key == value) for key, value in columns.items()))


def _parse_ranked_proposals(connection: Connection, actor: Actor, rows: Sequence[Row]) -> list[Proposal]:
    """Return `rows` as proposals with ranks. Ranks are computed only up to the last pending row."""
    ranks: dict[str, int] = {}
    if last := next((row for row in reversed(rows) if row["status"] == "pending"), None):
        is_not_after = (p.score >= last["score"], or_(p.score > last["score"], p.proposal_id <= last["proposal_id"]))
        ranked = (
            select(p.proposal_id, RANK.label("rank"), p.score)
            .where(actor.build_visibility_filter(), p.status == "pending", *is_not_after)
            .subquery()
        )
        query = select(ranked.c.proposal_id, ranked.c.rank).where(ranked.c.score <= rows[0]["score"])
        ranks = dict(connection.execute(query).all())
    return [parse_proposal(row, rank=ranks.get(row["proposal_id"])) for row in rows]
