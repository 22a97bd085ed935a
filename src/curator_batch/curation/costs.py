"""Stores pack sizes, so that the budget can be estimated without reading logs."""

from collections import defaultdict
from datetime import timedelta
from typing import TYPE_CHECKING

from curator_batch.curation.backends.messages import TokenCounts
from curator_batch.curation.ledger import Cost, calculate_cost
from curator_batch.prices import estimate_token_count
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import Store
from curator_batch.scope import Scope
from curator_batch.settings import Settings

if TYPE_CHECKING:
    from curator_batch.curation.curator import Curator

_STATE_KEY = "pack_sizes"
ASSUMED_ANSWER_TOKENS = 4000


def record_pack_sizes(curator: Curator, store: Store) -> None:
    """Build every pack of `curator`, and write its department, token count and weekly run count to `store`."""
    sizes = []
    for scope in curator.scopes.values():
        if (pack := curator.build_pack(scope)).items:
            weeks = max((pack.runs[-1].started_at - pack.runs[0].started_at) / timedelta(weeks=1), 1)
            sizes.append((scope.company, scope.department, estimate_token_count(pack.request), len(pack.runs) / weeks))
    with store.begin_write() as connection:
        write_state(connection, _STATE_KEY, {"packs": sizes})


def has_pack_sizes(store: Store) -> bool:
    with store.begin_read() as connection:
        return bool(read_state(connection, _STATE_KEY))


def estimate_curation_costs(store: Store, settings: Settings, weekly_sweeps: float) -> dict[Scope, list[Cost]]:
    """Return each pack's weekly cost, by department: one call per `min_new_runs` runs, at most `weekly_sweeps`."""
    with store.begin_read() as connection:
        sizes = read_state(connection, _STATE_KEY).get("packs", ())
    costs = defaultdict(list)
    for company, department, token_count, weekly_runs in sizes:
        pack_count = min(weekly_sweeps, weekly_runs / settings.curation.min_new_runs)
        tokens = TokenCounts(token_count, min(ASSUMED_ANSWER_TOKENS, settings.curation.max_output_tokens))
        usd = calculate_cost(tokens, settings.curator_model, settings)
        costs[Scope(company, department)].append(Cost(pack_count * sum(tokens), pack_count * usd))
    return costs
