"""Compares the runs that an approved item applies to, before and after its first export."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import groupby
from typing import Any, ClassVar, Literal, NamedTuple

from pydantic import BaseModel, Field

from curator_batch.claims import CallReference
from curator_batch.library.analyst_tables import open_analyst_tables
from curator_batch.library.export.history import get_export_times
from curator_batch.library.maintenance.rates import MIN_OCCURRENCES, Rate, Verdict, compare_rates
from curator_batch.review import queries
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.formatting import format_percent, format_usd
from curator_batch.review.models import Proposal
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse, encode_json

RECENT_DAYS = 14
GRACE_DAYS = 1  # time allowed for an export to be merged and pulled

type Measure = Literal["error", "repetition", "success"]


class Effect(BaseModel, defer_build=True):
    """A row of the analyst table `effects`, which documents the fields."""

    COLUMNS: ClassVar = ("id", "verdict", "rate of", "before", "after", "99% interval", "all runs", "run cost", "title")

    proposal_id: str
    title: str
    kind: str
    company: str | None
    department: str | None
    approved_at: datetime | None
    exported_at: datetime | None = None
    promoted_from: str | None = None
    measure: Measure
    verdict: Verdict = "too few runs"
    before_occurrences: int = 0
    after_occurrences: int = 0
    before_rate: float | None = None
    after_rate: float | None = None
    change_low: float | None = None
    change_high: float | None = None
    scope_before_rate: float | None = None
    scope_after_rate: float | None = None
    before_cost_usd: float | None = None
    after_cost_usd: float | None = None
    basis: Literal["observational"] = "observational"
    is_measured: bool = Field(True, exclude=True)  # False for a text that was approved after the last sweep

    @property
    def interval(self) -> str:
        if self.change_low is None or self.change_high is None:
            return ""
        return f"{100 * self.change_low:+.0f} to {100 * self.change_high:+.0f} points"

    def format_rates(self) -> tuple[str, ...]:
        """Return the formatted rates before and after the export."""
        no_runs = "no runs then" if self.is_measured else "not measured yet"
        before = f"{format_percent(self.before_rate)} of {self.before_occurrences}"
        after = f"{format_percent(self.after_rate)} of {self.after_occurrences}"
        is_unexported = "exported_at" in self.model_fields_set and not self.exported_at
        no_later_runs = "not exported yet" if is_unexported else no_runs
        return before if self.before_occurrences else no_runs, after if self.after_occurrences else no_later_runs

    def format_cells(self) -> tuple[str, ...]:
        trend = _format_change(self.scope_before_rate, self.scope_after_rate, format_percent)
        cost = _format_change(self.before_cost_usd, self.after_cost_usd, format_usd)
        return (
            self.proposal_id,
            self.verdict,
            self.measure,
            *self.format_rates(),
            self.interval,
            trend,
            cost,
            self.title,
        )

    def __str__(self) -> str:
        (before, after), interval = self.format_rates(), self.interval and f" ({self.interval})"
        return f"{self.verdict}: {self.measure} rate {before} before, {after} after{interval}; observational"


class Period(NamedTuple):
    """Statistics of the runs in an item's scope, either before or after its export."""

    proposal_id: str = ""
    is_after: bool = False
    run_count: int = 0  # runs that the item applies to
    event_count: float = 0
    occurrence_count: int = 0
    cost_usd: float | None = None
    scope_run_count: int = 0
    scope_rate: float | None = None
    day_count: int | None = None
    has_skill_logs: bool = False
    is_skill_loaded: bool = False


class Recurrence(NamedTuple):
    """Counts and evidence of an item's error or repeated instruction in the last `RECENT_DAYS` days."""

    proposal_id: str
    event_count: int
    occurrence_count: int
    evidence: list[CallReference]


class Measurement(NamedTuple):
    proposal: Proposal
    effect: Effect
    before: Period
    after: Period
    recurrence: Recurrence | None


class _OtherRate(NamedTuple):
    proposal_id: str
    event_count: int
    occurrence_count: int
    error_count: int


class _Sentence(NamedTuple):
    company: str | None
    sentence: str
    messages: list[dict[str, int]]
    proposal_ids: list[str]  # once for each run in which it is a proposal's evidence


def measure_effects(db: Warehouse, store: Store, approved: Sequence[Proposal], window_days: int) -> list[Measurement]:
    """Return a measurement for each non-private item in `approved`, and write `measured_effects` in `db`."""
    shared = [proposal for proposal in approved if not proposal.scope.user]
    origins = {proposal.proposal_id: _find_promotion_origin(store, proposal) for proposal in shared}
    export_times = get_export_times(store, origins.values())
    repetitions = _find_repeated_instructions(
        db, [origin for origin in origins.values() if not origin.watch.signatures]
    )
    companies_with_outcomes = set(db.fetch_column("library/companies_with_outcomes")) if shared else set()
    effects, watches = {}, []
    for proposal in shared:
        origin = origins[proposal.proposal_id]
        measure = _select_measure(origin, origin.scope.company in companies_with_outcomes)
        effects[proposal.proposal_id] = effect = _create_effect(proposal)
        effect.measure = "repetition" if origin.proposal_id in repetitions else measure
        effect.department, effect.exported_at = origin.scope.department, export_times.get(origin.proposal_id)
        effect.promoted_from = None if origin is proposal else origin.proposal_id
        watch = origin.watch.model_dump(include={"tools", "signatures", "subjects", "skill"})
        watches.append(
            effect.model_dump(include={"proposal_id", "company", "department", "approved_at", "exported_at", "measure"})
            | (watch | {"tools": []} if effect.measure == "repetition" else watch)
            | {"project": origin.scope.project, "agent": origin.scope.agent, "name": proposal.card.name}
            | {"messages": repetitions.get(origin.proposal_id, [])}
        )
    measurements = list(_compute_measurements(db, shared, effects, watches, window_days)) if shared else []
    db.run("library/save_effects", effects=encode_json([item.effect.model_dump(mode="json") for item in measurements]))
    return measurements


def get_effects(proposals: Iterable[Proposal], settings: Settings) -> dict[str, Effect]:
    """Return, by id, the effect of each non-private item in `proposals` that is approved or replaced by a promotion."""
    proposals, measured = [proposal for proposal in proposals if not proposal.scope.user], []
    if proposals and settings.home_paths.tables.exists():
        with open_analyst_tables(settings) as db:
            measured = [Effect.model_validate_json(row) for row in db.fetch_column("library/effects")]
    current = {(effect.proposal_id, effect.approved_at): effect for effect in measured}
    promoted = {effect.promoted_from: effect for effect in measured}
    effects = {}
    for proposal in proposals:
        if proposal.approved_hash:
            unmeasured = _create_effect(proposal).model_copy(update={"is_measured": False})
            effects[proposal.proposal_id] = current.get((proposal.proposal_id, proposal.approved_at), unmeasured)
        elif proposal.proposal_id in promoted:
            effects[proposal.proposal_id] = promoted[proposal.proposal_id]
    return effects


def _compute_measurements(
    db: Warehouse, proposals: Sequence[Proposal], effects: dict[str, Effect], watches: list[dict[str, Any]], days: int
) -> Iterator[Measurement]:
    db.run("library/watched_runs", items=encode_json(watches), days=days)
    periods = {period[:2]: period for period in db.fetch_records(Period, "library/periods")}
    recent = db.fetch_records(Recurrence, "library/recurrences", days=RECENT_DAYS, grace_days=GRACE_DAYS)
    recurrences = {recurrence.proposal_id: recurrence for recurrence in recent}
    other_rates: dict[str, Counter[Rate]] = defaultdict(Counter)
    for row in db.fetch_records(_OtherRate, "library/other_error_rates", min_runs=MIN_OCCURRENCES):
        other_rates[row.proposal_id][Rate(row.event_count, row.occurrence_count)] += row.error_count
    for proposal in proposals:
        key = proposal.proposal_id
        before, after = periods.get((key, False), Period()), periods.get((key, True), Period())
        effect = _compare_periods(effects[key], before, after, other_rates[key])
        yield Measurement(proposal, effect, before, after, recurrences.get(key))


def _find_promotion_origin(store: Store, proposal: Proposal) -> Proposal:
    """Return the exported item that `proposal` was promoted from with the same body, or else `proposal`.

    A promoted item is measured from that item's export, because its effect began before its own export.
    """
    if proposal.detector != "promotion" or not proposal.card.change.supersedes:
        return proposal
    source = queries.get_proposal(store, SYSTEM, proposal.card.change.supersedes[0], ranked=False)
    origin = _find_promotion_origin(store, source)
    return origin if source.card.body == proposal.card.body and get_export_times(store, [origin]) else proposal


def _find_repeated_instructions(db: Warehouse, proposals: Sequence[Proposal]) -> dict[str, list[dict[str, int]]]:
    """Return, by id, the user messages that repeat the instruction that each of `proposals` was mined from."""
    from curator_batch.cluster.text_similarity import group_similar_texts

    proposal_ids = [proposal.proposal_id for proposal in proposals]
    rows = db.fetch_records(_Sentence, "library/instruction_sentences", proposal_ids=proposal_ids) if proposals else []
    messages: dict[str, list[dict[str, int]]] = defaultdict(list)
    for sentences in (list(group) for _, group in groupby(rows, lambda row: row.company)):
        for indexes in group_similar_texts([row.sentence for row in sentences]):
            run_counts = Counter(proposal_id for index in indexes for proposal_id in sentences[index].proposal_ids)
            for proposal_id in (key for key, run_count in run_counts.items() if run_count > 1):
                messages[proposal_id] += [message for index in indexes for message in sentences[index].messages]
    return messages


def _select_measure(proposal: Proposal, has_outcomes: bool = True) -> Measure:
    watch = proposal.watch
    if proposal.card.kind == "skill":
        return "error" if not has_outcomes and (watch.signatures or watch.tools) else "success"
    return "error" if watch.signatures or watch.subjects or watch.tools else "success"


def _create_effect(proposal: Proposal) -> Effect:
    return Effect(
        proposal_id=proposal.proposal_id,
        title=proposal.card.title,
        kind=proposal.card.kind,
        company=proposal.scope.company,
        department=proposal.scope.department,
        approved_at=proposal.approved_at,
        measure=_select_measure(proposal),
    )


def _compare_periods(effect: Effect, before: Period, after: Period, other_rates: Counter[Rate]) -> Effect:
    """Return `effect` with the rates and verdict for `before` and `after`. Success is compared as a failure rate."""
    is_inverted = effect.measure == "success"
    rates = [Rate(period.event_count, period.occurrence_count) for period in (before, after)]
    verdict, low, high = compare_rates(rates[0], rates[1], other_rates)
    fields: dict[str, Any] = {"verdict": verdict}
    if low is not None and high is not None:
        fields |= {"change_low": -high if is_inverted else low, "change_high": -low if is_inverted else high}
    for name, period, rate in zip(("before", "after"), (before, after), rates, strict=True):
        fields |= {f"{name}_occurrences": rate.occurrence_count, f"{name}_cost_usd": period.cost_usd}
        fields[f"scope_{name}_rate"] = period.scope_rate
        if rate.occurrence_count:
            fields[f"{name}_rate"] = 1 - rate.value if is_inverted else rate.value
    rounded = {key: round(value, 8) for key, value in fields.items() if isinstance(value, float)}
    return effect.model_copy(update=fields | rounded)


def _format_change(before: float | None, after: float | None, format_value: Callable[[float], str]) -> str:
    values = ("?" if value is None else format_value(value) for value in (before, after))
    return "" if before is after is None else " to ".join(values)
