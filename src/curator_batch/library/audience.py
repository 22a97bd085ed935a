"""Selects the approved proposals that are exported to the agents of a scope."""

from typing import NamedTuple

from curator_batch.library.analyst_tables import fetch_analyst_records
from curator_batch.review import queries
from curator_batch.review.auth.access import SYSTEM, Actor
from curator_batch.review.models import Proposal
from curator_batch.review.storage.store import Store
from curator_batch.scope import Scope
from curator_batch.settings import Settings


class Audience(NamedTuple):
    scope: Scope
    agents: list[str]  # agents with runs in the scope, as of the last sweep
    proposals: list[Proposal]


class _AgentUsage(NamedTuple):
    agent: str | None
    is_in_scope: bool
    shell_tools: list[str]


def get_audience(store: Store, settings: Settings, scope: Scope, actor: Actor = SYSTEM) -> Audience:
    """Return the agents and approved items of `scope`, omitting shell lessons if its runs use only other tools."""
    proposals = queries.list_approved_for_scope(store, scope, actor)
    parameters = {name: getattr(scope, name) or None for name in ("company", "department", "project", "agent")}
    usages = fetch_analyst_records(settings, _AgentUsage, "library/agent_usage", **parameters)
    in_scope = [usage for usage in usages if usage.is_in_scope]
    if in_scope and not any(usage.shell_tools for usage in in_scope):
        shell_tools = {tool for usage in usages for tool in usage.shell_tools}
        proposals = [item for item in proposals if not item.watch.tools or not set(item.watch.tools) <= shell_tools]
    return Audience(scope, [name for name in (scope.agent, *(usage.agent for usage in in_scope)) if name], proposals)
