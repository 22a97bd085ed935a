"""Applies the support threshold to every detector's candidates, narrows their scopes and scores them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import pyarrow as pa

from curator_batch.cards import Draft, Example
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.distill.tools import get_role
from curator_batch.review.formatting import is_company_wide
from curator_batch.scope import Scope
from curator_batch.settings.tailoring import Tailoring
from curator_batch.warehouse.database import encode_json

# A pattern is limited to its one agent only if that agent would rarely have all of its occurrences by chance.
_AGENT_P_VALUE = 0.2
COMPANY_WIDE_WARNING = "It belongs to no department, so once approved it will reach everyone in the company."
_CALL_SCHEMA = pa.schema(
    {
        "pattern_no": pa.int32(),
        "version_key": pa.int64(),
        "call_index": pa.int32(),
        "line": pa.int64(),
        "is_counterexample": pa.bool_(),
    }
)


class EvidenceSummary(NamedTuple):
    scope_key: int
    support: int
    run_count: int
    first_seen_at: datetime | None
    last_seen_at: datetime | None
    only_project: str | None
    only_agent: str | None
    weekly_usd_per_call: float | None
    examples: list[dict[str, Any]] | None
    weeks: list[dict[str, Any]] | None


class Audience(NamedTuple):
    """Counts of the runs in a scope, `project` and `agent`. An empty `project` or `agent` matches all."""

    scope_key: int
    project: str
    agent: str
    run_count: int
    shell_run_count: int
    request_count: int
    unpriced_count: int
    uncounted_count: int
    models: list[str] | None
    day_count: int | None


@dataclass
class Pattern:
    candidate: Candidate
    evidence_summary: EvidenceSummary
    audience: Audience | None
    draft: Draft
    held_back_reason: str | None
    proposal_id: str | None = None
    predecessor_id: str | None = None  # a proposal that it continues under other fingerprints


def apply_gate(history: History, candidates: Sequence[Candidate]) -> list[Pattern]:
    """Return a pattern for each of `candidates`. Its index is `pattern_no` in `pattern_runs` and `pattern_calls`."""
    history.db.register("claimed_calls", _tabulate_calls(candidates))
    scope_keys = {scope: key for key, scope in history.scopes.items()}
    scopes = [
        {"pattern_no": index, "scope_key": scope_keys.get(candidate.scope.tenant), "user_key": candidate.scope.user}
        for index, candidate in enumerate(candidates)
    ]
    summaries = history.db.fetch_records(EvidenceSummary, "propose/evidence_summaries", scopes=encode_json(scopes))
    audiences = {audience[:3]: audience for audience in history.db.fetch_records(Audience, "propose/audiences")}
    patterns = []
    for candidate, summary in zip(candidates, summaries, strict=True):
        scope = _narrow_scope(candidate, summary, audiences) if candidate.origin == "mined" else candidate.scope
        reason = _find_held_back_reason(candidate, summary.support, history.settings.get_tailoring(scope))
        audience = audiences.get((summary.scope_key, scope.project or "", scope.agent or ""))
        patterns.append(Pattern(candidate, summary, audience, _build_draft(candidate, summary, scope), reason))
    return patterns


def _tabulate_calls(candidates: Sequence[Candidate]) -> pa.Table:
    rows = [
        (pattern_no, *call, is_counterexample)
        for pattern_no, candidate in enumerate(candidates)
        for is_counterexample, calls in ((False, candidate.evidence), (True, candidate.counterexamples))
        for call in calls
    ]
    return pa.table(list(zip(*rows, strict=True)) or [()] * len(_CALL_SCHEMA), schema=_CALL_SCHEMA)


def _find_held_back_reason(candidate: Candidate, support: int, tailoring: Tailoring) -> str | None:
    if candidate.is_for_operator:
        return candidate.held_back_reason or "for the operator"
    if candidate.origin == "mined" and support < tailoring.threshold and not candidate.held_back_reason:
        return f"below the threshold: {support} of {tailoring.threshold} independent occurrences"
    if candidate.card.kind in tailoring.skip_kinds:
        return f"the settings leave out the kind {candidate.card.kind}"
    for tool in sorted({*candidate.watch.tools, *(key.tool for key in candidate.keys if key.tool)}):
        if any(fnmatchcase(tool, pattern) for pattern in tailoring.skip_tools):
            return f"the settings leave out the tool {tool}"
    return candidate.held_back_reason


def _narrow_scope(
    candidate: Candidate, summary: EvidenceSummary, audiences: dict[tuple[int, str, str], Audience]
) -> Scope:
    scope = replace(candidate.scope, project=candidate.scope.project or summary.only_project)
    all_agents = audiences.get((summary.scope_key, scope.project or "", ""))
    one_agent = audiences.get((summary.scope_key, scope.project or "", summary.only_agent or ""))
    if scope.agent or not (all_agents and one_agent) or one_agent.run_count == all_agents.run_count:
        return scope
    is_shell_lesson = {get_role(tool, {}) for tool in candidate.watch.tools} == {"shell"}
    is_only_shell_user = is_shell_lesson and one_agent.shell_run_count == all_agents.shell_run_count
    is_significant = (one_agent.run_count / all_agents.run_count) ** summary.support <= _AGENT_P_VALUE
    return replace(scope, agent=summary.only_agent) if is_significant or is_only_shell_user else scope


def _build_draft(candidate: Candidate, summary: EvidenceSummary, scope: Scope) -> Draft:
    why = {
        "warnings": candidate.why.warnings + [COMPANY_WIDE_WARNING] * is_company_wide(scope),
        "examples": [Example(**example) for example in summary.examples or ()],
        "weekly_runs": {week["monday"]: week["run_count"] for week in summary.weeks or ()},
    }
    support = summary.support if candidate.origin == "mined" else max(summary.support, 1)
    return Draft(
        origin=candidate.origin,
        detector=candidate.detector,
        scope=scope,
        fingerprints=[key.compute_fingerprint(candidate.detector) for key in candidate.keys],
        card=candidate.card,
        why=candidate.why.model_copy(update=why),
        watch=candidate.watch,
        support=support,
        score=_compute_score(candidate, support),
        first_seen_at=summary.first_seen_at,
        last_seen_at=summary.last_seen_at,
    )


def _compute_score(candidate: Candidate, support: int) -> float:
    """Return `candidate.confidence`, weighted by the logarithms of `support` and `candidate.wasted_calls`."""
    return round(candidate.confidence * (1 + math.log(max(support, 1)) + math.log1p(candidate.wasted_calls or 0)), 6)
