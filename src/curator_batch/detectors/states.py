"""Detects field values in tool results that a later write call requires, or with which it makes the run fail."""

from collections import defaultdict
from typing import NamedTuple

from curator_batch.cards import EffectTarget
from curator_batch.claims import Condition, Key, Precondition
from curator_batch.detectors.candidate import History
from curator_batch.detectors.trials import attach_trials
from curator_batch.settings.tailoring import RULE_OF_THREE
from curator_batch.statistics import compute_p_value, is_significant

_FAILING_RATE = 0.8


class State(NamedTuple):
    """Counts of the runs whose result had `value` in the field `key`, and of those that then called `step`."""

    scope_key: int
    step: str
    argument: str
    key: str
    value: str
    seen_count: int  # independent occurrences, like `change_count`
    change_count: int
    failure_count: int
    success_count: int


type Fields = dict[tuple[str, str], list[State]]  # the values of each field, by `step` and `key`


def load_states(history: History) -> dict[int, Fields]:
    """Return the result states in `history`, by `scope_key` and then by (`step`, `key`)."""
    scopes: dict[int, Fields] = defaultdict(lambda: defaultdict(list))
    for state in history.db.fetch_records(State, "procedures/results"):
        scopes[state.scope_key][state.step, state.key].append(state)
    return scopes


def find_required_state(states: list[State]) -> State | None:
    """Return the one of `states` after which runs call `step`, if they rarely do after the others; else None."""
    if len(states) < 2:
        return None
    state = max(states, key=lambda state: state.change_count)
    others = [other for other in states if other is not state]
    other_count, other_change_count = sum(s.seen_count for s in others), sum(s.change_count for s in others)
    p_value = compute_p_value(state.change_count, state.seen_count, other_change_count, other_count)
    return state if other_change_count <= other_count / 10 and is_significant(p_value, len(states)) else None


def detect_failing_states(history: History) -> list[Precondition]:
    """Return a precondition for each state in `history` in which a successful write call makes its run fail."""
    claims, rows = list[Precondition](), []
    for scope_key, fields in load_states(history).items():
        for state in (state for states in fields.values() for state in states if _is_failing_state(state, states)):
            trigger = {"step": state.step, "key": state.key, "value": state.value}
            rows.append({"claim_no": len(claims), "scope_key": scope_key, **trigger})
            claim = Precondition(
                scope=history.scopes[scope_key],
                keys=[Key(state.step, state.key, state.value)],
                basis="contrast",
                is_necessary=True,
                hypothesis_count=sum(map(len, fields.values())),
                watch=EffectTarget(tools=[state.step]),
                conditions=[Condition((state.step,), "field", state.argument, state.key, (state.value,), ())],
                steps=[state.step],
                errors=[],
            )
            claims.append(claim)
    attach_trials(history.db, claims, "procedures/outcome_trials", states=rows)
    return claims


def _is_failing_state(state: State, states: list[State]) -> bool:
    """Return True if runs that call `state.step` mostly fail in `state`, significantly more than in other `states`."""
    run_count = state.failure_count + state.success_count
    other_failure_count = sum(other.failure_count for other in states) - state.failure_count
    other_count = sum(other.failure_count + other.success_count for other in states) - run_count
    return state.failure_count >= max(RULE_OF_THREE, _FAILING_RATE * run_count) and is_significant(
        compute_p_value(state.failure_count, run_count, other_failure_count, other_count)
    )
