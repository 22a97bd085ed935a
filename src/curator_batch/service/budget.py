"""Estimates the weekly cost of the model and the approved library, and the waste that proposals address."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from datetime import timedelta
from typing import NamedTuple

from pydantic import BaseModel
from sqlalchemy import func, select

from curator_batch.cards import Draft
from curator_batch.curation.consolidation import build_prompt, estimate_draft_cost, estimate_draft_tokens
from curator_batch.curation.costs import ASSUMED_ANSWER_TOKENS, estimate_curation_costs
from curator_batch.curation.ledger import Cost, fetch_weekly_spending
from curator_batch.errors import CuratorError
from curator_batch.library.analyst_tables import fetch_analyst_records
from curator_batch.library.context_cost import ContextCard, Volume, estimate_context_costs, group_by_department
from curator_batch.library.loading.approved import drop_condensed_facts
from curator_batch.library.maintenance.digest import build_digest_draft, find_active_departments
from curator_batch.review import queries
from curator_batch.review.models import OPEN_STATUSES
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now, proposals
from curator_batch.review.sweeps import NOT_SWEPT
from curator_batch.scope import Scope
from curator_batch.service.cron import list_run_times
from curator_batch.settings import Settings

SAMPLED_RUNS = 60  # of a cron expression, to measure its frequency

columns = proposals.c


class SupportingRuns(NamedTuple):
    proposal_id: str
    run_count: int


class BudgetLine(BaseModel):
    """Amounts for one week. An unknown amount is None, never zero."""

    company: str | None = None
    department: str | None = None
    weekly_runs: float | None = None
    draft_tokens: int | None = None
    draft_usd: float | None = None
    digest_tokens: int | None = None
    digest_usd: float | None = None
    library_tokens: int | None = None
    library_usd: float | None = None
    total_tokens: int | None = None
    total_usd: float | None = None
    waste_usd: float | None = None
    spent_tokens: int | None = None  # on the model in the last seven days; None if it was not called
    spent_usd: float | None = None


class WeeklyBudget(BaseModel):
    departments: list[BudgetLine]
    total: BudgetLine
    basis: list[str]


def estimate_weekly_budget(
    settings: Settings, store: Store, is_visible: Callable[[Scope], bool] = lambda _: True
) -> WeeklyBudget:
    """Return the budget of each department that passes `is_visible`. Private items count only in `spent_usd`."""
    volumes = group_by_department(fetch_analyst_records(settings, Volume, "service/volumes"))
    spent, waste, approved = (
        fetch_weekly_spending(store),
        _fetch_waste_totals(store),
        _group_approved_cards(settings, store),
    )
    digest_scopes = set(find_active_departments(settings)) if settings.model.name else set()
    has_backend = settings.curation.backend is not None
    curation = (
        estimate_curation_costs(store, settings, _estimate_weekly_cron_runs(settings, "cron")) if has_backend else {}
    )
    lines = []
    for scope in sorted(filter(is_visible, volumes.keys() | spent.keys()), key=str):
        amounts = {"waste_usd": waste.get(scope)}
        costs = {"spent": spent[scope]} if scope in spent else {}
        if scope in volumes:
            cards = [card for tenant in {scope, Scope(scope.company)} for card in approved[tenant]]
            context_costs = estimate_context_costs(cards, volumes[scope])
            digest = build_digest_draft(store, scope) if scope in digest_scopes else None
            estimates = {
                "draft": _sum_costs(curation.get(scope, ())),
                "digest": _estimate_digest_cost(digest, settings) if digest else Cost(),
                "library": _sum_costs(Cost(cost.weekly_tokens, cost.weekly_usd) for cost in context_costs),
            }
            costs |= estimates | {"total": _sum_costs(estimates.values())}
            amounts["weekly_runs"] = sum(volume.weekly_runs for volume in volumes[scope])
        for name, cost in costs.items():
            amounts |= {f"{name}_tokens": round(cost.tokens), f"{name}_usd": cost.usd}
        lines.append(BudgetLine.model_validate({"company": scope.company, "department": scope.department, **amounts}))
    amount_names = BudgetLine.model_fields.keys() - {"company", "department"}
    total = {name: _sum_known_amounts(getattr(line, name) for line in lines) for name in amount_names}
    basis = _describe_basis(settings, has_volumes=bool(volumes))
    return WeeklyBudget(departments=lines, total=BudgetLine.model_validate(total), basis=basis)


def _group_approved_cards(settings: Settings, store: Store) -> dict[Scope, list[ContextCard]]:
    shared = [proposal for proposal in queries.list_approved(store) if not proposal.scope.user]
    has_skills = any(proposal.card.kind == "skill" for proposal in shared)
    run_counts = dict(fetch_analyst_records(settings, SupportingRuns, "service/supporting_runs") if has_skills else ())
    groups = defaultdict(list)
    for proposal in drop_condensed_facts(shared):
        card = ContextCard(proposal.card, proposal.scope, run_counts.get(proposal.proposal_id, 0))
        groups[proposal.scope.tenant].append(card)
    return groups


def _estimate_digest_cost(digest: Draft, settings: Settings) -> Cost:
    if not build_prompt(digest, settings):
        return Cost()
    cost = Cost(sum(estimate_draft_tokens(digest.card)), estimate_draft_cost(digest.card, settings))
    return _sum_costs([cost], _estimate_weekly_cron_runs(settings, "digest_cron"))


def _estimate_weekly_cron_runs(settings: Settings, cron_name: str) -> float:
    cron = getattr(settings.schedule, cron_name)
    try:
        run_times = list_run_times(cron, settings.schedule.time_zone, get_utc_now(), SAMPLED_RUNS + 1)
    except ValueError as error:
        raise CuratorError(f"schedule.{cron_name}: {error}") from error
    return SAMPLED_RUNS / ((run_times[-1] - run_times[0]) / timedelta(weeks=1))


def _fetch_waste_totals(store: Store) -> dict[Scope, float | None]:
    """Return the weekly waste in `store` by department. Skills are excluded, as rules may count the same failures."""
    query = (
        select(columns.company, columns.department, func.sum(columns.budget["est_weekly_waste_usd"].as_float()))
        .where(columns.user_key.is_(None), columns.kind != "skill", columns.status.in_((*OPEN_STATUSES, "approved")))
        .group_by(columns.company, columns.department)
    )
    with store.begin_read() as connection:
        return {Scope(company, department): amount for company, department, amount in connection.execute(query)}


def _describe_basis(settings: Settings, *, has_volumes: bool) -> list[str]:
    model, backend = settings.model, settings.curation.backend
    cap = f"${model.weekly_cap_usd:,.2f} or {model.weekly_cap_tokens:,} tokens"
    caps = [f"The model is never paid more than {cap} a week."] if model.name or backend else []
    if not has_volumes:
        return [f"The amounts are unknown, as {NOT_SWEPT}.", *caps]
    drafting = (
        f"Drafting: {settings.curator_model} reads a pack of today's size for every {settings.curation.min_new_runs} "
        f"runs of a project, at most one a sweep, and answers in {ASSUMED_ANSWER_TOKENS:,} tokens. The first sweep "
        "sends one for each project, and a project that does not fit in one pack needs more."
    )
    return [
        "From the runs in the last sweep's window, at list prices, scaled to seven days.",
        drafting if backend else "No curation back end is set, so drafting costs nothing.",
        *["Digests: condensed anew each time, which is the most that they can cost."] * bool(model.name),
        *caps,
        "Library: approved items in each request they reach, at its runs' mean token price and at most their spend.",
        "Waste: what the failures behind pending and approved lessons cost, and so the most that those can save.",
    ]


def _sum_costs(costs: Iterable[Cost], factor: float = 1) -> Cost:
    return Cost(*(sum(amounts) * factor for amounts in zip(*costs, strict=True)))


def _sum_known_amounts(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if known else None
