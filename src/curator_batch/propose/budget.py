"""Estimates the weekly context cost of each proposal and the weekly cost of the calls that it would avoid."""

from collections import defaultdict

from curator_batch.cards import Budget, Draft
from curator_batch.curation.consolidation import estimate_draft_cost
from curator_batch.library.context_cost import (
    ContextCard,
    ContextCost,
    Volume,
    estimate_context_costs,
    group_by_department,
)
from curator_batch.library.context_size import estimate_card_tokens
from curator_batch.propose.gate import Pattern
from curator_batch.review.formatting import format_usd, pluralize
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse


def set_budgets(patterns: list[Pattern], db: Warehouse, settings: Settings) -> None:
    volumes = group_by_department(db.fetch_records(Volume, "pricing/volumes"))
    groups = defaultdict(list)
    for pattern in patterns:
        groups[pattern.draft.scope.tenant].append(pattern)
    for department, group in groups.items():
        cards = [
            ContextCard(pattern.draft.card, pattern.draft.scope, pattern.evidence_summary.run_count)
            for pattern in group
        ]
        for pattern, context_cost in zip(group, estimate_context_costs(cards, volumes[department]), strict=True):
            pattern.draft.budget = _build_budget(pattern, context_cost, settings)
            _penalize_net_cost(pattern.draft)


def _penalize_net_cost(draft: Draft) -> None:
    """Halve `draft.score` and add a note if the draft's weekly context cost exceeds its weekly waste."""
    cost, waste = draft.budget.est_weekly_cost_usd, draft.budget.est_weekly_waste_usd
    if cost and waste and cost > waste:
        note = f"It costs more to carry ({format_usd(cost)} a week) than it can save ({format_usd(waste)})."
        draft.why.counter_evidence = [*draft.why.counter_evidence, note]
        draft.budget.budget_basis += f" {note}"
        draft.score /= 2


def _build_budget(pattern: Pattern, context_cost: ContextCost, settings: Settings) -> Budget:
    card, audience = pattern.draft.card, pattern.audience
    budget = Budget(est_tokens=estimate_card_tokens(card), est_draft_usd=estimate_draft_cost(card, settings))
    if audience is None:
        budget.budget_basis = "No run in the window to estimate weekly amounts from."
        return budget

    budget.est_weekly_cost_usd = _round_usd(context_cost.weekly_usd)
    days = f"over {pluralize(audience.day_count, 'day')}" if audience.day_count else "with no dates, taken as one week"
    basis = [
        f"{audience.run_count:,} runs {days}, with {audience.request_count:,} model requests that would each carry it."
    ]
    if context_cost.is_capped:
        basis.append("The cost is scaled down so that all proposals together cost no more than these runs spent.")
    wasted_calls, usd_per_call = pattern.candidate.wasted_calls, pattern.evidence_summary.weekly_usd_per_call
    if wasted_calls is None:
        basis.append("Waste is unknown: it rests on no failed or repeated call.")
    elif usd_per_call is None:
        basis.append("Waste is unknown: its runs log no tokens or text.")
    else:
        budget.est_weekly_waste_usd = _round_usd(wasted_calls * usd_per_call)
        basis.append(f"Waste: {pluralize(wasted_calls, 'call')} at one request each.")
    if audience.models:
        basis.append(f"Priced as {', '.join(audience.models[:3])}{' and others' * (len(audience.models) > 3)}.")
    if audience.unpriced_count:
        reference = settings.reference_model
        basis.append(
            f"{audience.unpriced_count:,} runs name no model with a known price and are priced as {reference}."
        )
    if audience.uncounted_count:
        basis.append(f"Tokens of {audience.uncounted_count:,} runs are estimated from text length.")
    budget.budget_basis = " ".join(basis)
    return budget


def _round_usd(amount: float) -> float:
    """Round `amount` to four significant digits, so that a very small value does not become zero."""
    return float(f"{amount:.4g}")
