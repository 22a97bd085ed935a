"""Pairs each failed action with a later retry or replacement, and records the differences between them."""

import re
from collections.abc import Iterator, Sequence

from curator_batch.distill.actions import Action
from curator_batch.distill.fact import Fact
from curator_batch.features import ABSENT, FILE_EDIT, PRESENT, Feature
from curator_batch.parsing.identifiers import split_identifier
from curator_batch.parsing.programs import GENERIC

_MAX_DISTANCE = 60  # in actions, between a failure and a success of the same step
_NEAR_CALL_COUNT = 4  # calls further from the failure are assumed to be unrelated to it
_REPLACEABLE_FAMILIES = ("missing-program", "missing-script", "unknown-tool", "tool-not-permitted")
_SERVER_PREFIX = re.compile(r".*(?:__|[./])")
_CONTEXT_KINDS = ("folder", "setting", "wrapper", "glob")

type Change = tuple[Feature, Action, str | None]  # with the action and the command that show it


class RecoveryFact(Fact):
    table = "recovery_facts"

    call_index: int
    recovery_call_index: int | None
    kind: str
    name: str
    key: str
    value: str
    example: str | None


def find_recoveries(actions: Sequence[Action]) -> Iterator[RecoveryFact]:
    for index, failed in enumerate(actions):
        if failed.status in ("failed", "red"):
            later = [action for action in actions[index + 1 : index + _MAX_DISTANCE] if action.call is not failed.call]
            changes = {change[0]: change for change in _list_changes(failed, later)}
            for feature, action, example in changes.values():
                yield RecoveryFact(failed.call.index, action.call.index, *feature, example)


def _list_changes(failed: Action, later: list[Action]) -> Iterator[Change]:
    near = [action for action in later if action.call.index <= failed.call.index + _NEAR_CALL_COUNT]
    # A generic step such as `ls` recurs for other tasks, and a tool for other records, so both must recur nearby.
    candidates = later if failed.call.commands and failed.purpose not in GENERIC else near
    index = next((index for index, action in enumerate(candidates) if _is_recovery(action, failed)), None)
    if failed.call.cause and failed.call.cause.family == "no-results":
        yield from _list_broadened_arguments(failed, near)
    if replacement := next((action for action in near[:index] if _is_replacement(action, failed)), None):
        yield Feature("instead", replacement.step), replacement, replacement.command
    if index is None:
        if retry := next((action for action in near if action.call.cause and _is_repeat(action, failed)), None):
            yield Feature("retry", value="failed"), retry, None
        return

    recovery, between, is_near = later[index], later[:index], index < len(near)
    has_edits = any(action.call.role == "edit" for action in between)
    if has_edits:
        yield Feature("before", FILE_EDIT), recovery, None
        if failed.status == "red":
            return
    # After an edit, the logs cannot tell whether a step or the edit was the fix.
    preparations = [action for action in between if is_near and not has_edits and _is_preparation(action, failed)]
    commands = " && ".join(dict.fromkeys(action.command for action in preparations if action.command))
    yield from ((Feature("before", action.step), action, commands or None) for action in preparations)
    if not _is_repeat(recovery, failed):
        yield from ((feature, recovery, recovery.command) for feature in _diff_features(failed, recovery))
    elif is_near and not (preparations or has_edits):
        script = [action for action in between if action.call is recovery.call and action.purpose not in GENERIC]
        yield Feature("retry"), recovery, " && ".join(a.command for a in (*script, recovery) if a.command) or None


def _list_broadened_arguments(failed: Action, near: list[Action]) -> Iterator[Change]:
    """Yield each argument of `failed` that the next search in `near` shortened or omitted, with the outcome."""
    search = next((action for action in near if action.step == failed.step and action.status != "unknown"), None)
    if not search or failed.call.role != "other":
        return
    for name, value in failed.arguments.items():
        words, new_words = (set(str(text or "").lower().split()) for text in (value, search.arguments.get(name)))
        if new_words < words:
            outcome = PRESENT if search.has_run else "failed"
            yield Feature("shortened" if new_words else "omitted", name, "", outcome), search, None


def _diff_features(failed: Action, recovery: Action) -> Iterator[Feature]:
    for feature in recovery.features:
        is_same_text = feature.kind != "case" or (
            str(failed.arguments.get(feature.name)).lower() == recovery.arguments[feature.name].lower()
        )
        if feature not in failed.features and feature.kind != "result" and is_same_text:
            yield feature
    slots = {feature[:3] for feature in recovery.features}
    yield from (feature._replace(value=ABSENT) for feature in failed.features if feature[:3] not in slots)
    if failed.call.role == "other":
        changed = [name for name, value in failed.arguments.items() if recovery.arguments.get(name) != value]
        yield from [Feature("change", name) for name in changed if len(changed) == 1]


def _is_recovery(action: Action, failed: Action) -> bool:
    """Return True if `action` has the step of `failed` and succeeds, or improves the status from `failed` to `red`."""
    return action.step == failed.step and (action.status == "ok" or (action.status, failed.status) == ("red", "failed"))


def _is_repeat(action: Action, failed: Action) -> bool:
    own, other = ([feature for feature in a.features if feature.kind in _CONTEXT_KINDS] for a in (action, failed))
    return action.step == failed.step and action.arguments == failed.arguments and own == other


def _is_preparation(action: Action, failed: Action) -> bool:
    if not action.has_run or action.step == failed.step or action.call.role != failed.call.role:
        return False
    if not action.call.commands:
        return action.call.role == "other"
    is_repeated = any(command.args == action.arguments["args"] for command in failed.call.commands)
    return action.purpose not in ("read", "adhoc") and not is_repeated


def _is_replacement(action: Action, failed: Action) -> bool:
    """Return True if `action` is a different step that ran as an alternative to `failed`, for the same task."""
    if not action.has_run or action.step == failed.step:
        return False
    is_unavailable = failed.call.cause is not None and failed.call.cause.family in _REPLACEABLE_FAMILIES
    is_same_turn = action.call.turn == failed.call.turn
    if failed.call.role == "other":
        # The words of a server's name are common to all of its tools.
        words, other_words = (split_identifier(_SERVER_PREFIX.sub("", a.step)) for a in (failed, action))
        shared_count = len({*words} & {*other_words}) if words[:1] == other_words[:1] else 0
        has_same_input = any(type(v) is str and v in action.arguments.values() for v in failed.arguments.values())
        is_alike = action.purpose == failed.purpose and shared_count + has_same_input > 2
        return is_alike or (is_unavailable and is_same_turn and action.purpose != "handover")
    if not (failed.call.commands and action.call.commands):
        return is_unavailable and action.purpose == failed.purpose and action.call.index == failed.call.index + 1
    shares_operand = any(
        len(arg) > 3 and arg[0] != "-" for arg in {*failed.arguments["args"]} & {*action.arguments["args"]}
    )
    has_same_task = failed.step.partition(" ")[2] == action.step.partition(" ")[2] != ""
    has_same_purpose = action.purpose == failed.purpose
    is_alike = has_same_purpose and action.purpose not in (*GENERIC, "vcs")
    return is_same_turn and (has_same_task or is_alike or (shares_operand and (is_unavailable or has_same_purpose)))
