"""Estimates the cost of the context tokens that cards add to the runs in their scope."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from curator_batch.cards import Card
from curator_batch.library.context_size import estimate_card_tokens
from curator_batch.prices import estimate_token_count
from curator_batch.scope import Scope


class Volume(NamedTuple):
    """Run counts, request counts and costs of one project and agent in the sweep window."""

    company: str | None
    department: str | None
    project: str | None
    agent: str | None
    run_count: int
    weekly_runs: float
    weekly_requests: float
    weekly_usd_per_token: float  # for one more token in every request
    weekly_spend_usd: float | None


class ContextCard(NamedTuple):
    card: Card
    scope: Scope
    supporting_run_count: int


class ContextCost(NamedTuple):
    weekly_tokens: float = 0
    weekly_usd: float = 0
    is_capped: bool = False


def group_by_department(volumes: Iterable[Volume]) -> dict[Scope, list[Volume]]:
    groups = defaultdict(list)
    for volume in volumes:
        groups[Scope(volume.company, volume.department)].append(volume)
    return groups


def estimate_context_costs(cards: Sequence[ContextCard], volumes: Sequence[Volume]) -> list[ContextCost]:
    """Return the weekly context cost of each of `cards` for one department's `volumes`.

    Logs that omit the system prompt or cached tokens understate a run's cost, so the cards could appear to cost more
    than the runs that load them. In that case the card costs are scaled down so that their sum is the volume's spend.
    """
    sizes_by_volume: dict[Volume, dict[int, float]] = defaultdict(dict)
    for index, (card, scope, supporting_run_count) in enumerate(cards):
        matching = [row for row in volumes if scope.project in (None, row.project) and scope.agent in (None, row.agent)]
        size = _estimate_context_tokens(card, supporting_run_count, sum(row.run_count for row in matching))
        for volume in matching:
            sizes_by_volume[volume][index] = size
    costs = [ContextCost()] * len(cards)
    for volume, sizes in sizes_by_volume.items():
        total_usd = sum(sizes.values()) * volume.weekly_usd_per_token
        scale = min(1, volume.weekly_spend_usd / total_usd) if volume.weekly_spend_usd and total_usd else 1
        for index, size in sizes.items():
            costs[index] = ContextCost(
                costs[index].weekly_tokens + size * volume.weekly_requests,
                costs[index].weekly_usd + size * volume.weekly_usd_per_token * scale,
                costs[index].is_capped or scale < 1,
            )
    return costs


def _estimate_context_tokens(card: Card, supporting_run_count: int, scope_run_count: int) -> float:
    """Return the mean tokens per request of `card`. All runs load a skill's description; supporting runs its body."""
    if card.kind != "skill" or supporting_run_count >= scope_run_count:
        return estimate_card_tokens(card)
    description_tokens = estimate_token_count(card.description or card.title)
    body_tokens = estimate_card_tokens(card) - description_tokens
    return description_tokens + body_tokens * supporting_run_count / scope_run_count
