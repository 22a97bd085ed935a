"""Splits a run into episodes, one per user request, and yields the facts about them and their actions."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise

from curator_batch.distill.actions import Action, list_actions
from curator_batch.distill.fact import Fact
from curator_batch.distill.recoveries import find_recoveries
from curator_batch.distill.requests import extract_keywords, is_acknowledgement
from curator_batch.distill.tools import get_effect
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.features import Feature
from curator_batch.parsing.identifiers import split_identifier
from curator_batch.parsing.programs import CHECKS, GENERIC, WITH_SUBCOMMANDS
from curator_batch.readers.run import AssistantTurn, Event, UserTurn

# An episode that reaches several goals has the first of them as its kind.
_GOALS = ("release", "deploy", "migrate", "generate", "pull request", "action", "commit", "checks", "run")
_MAX_STEPS = 40


class EpisodeFact(Fact):
    table = "episode_facts"

    episode_index: int
    line: int
    first_call_index: int
    call_count: int
    failure_count: int
    kind: str
    signature: list[str]
    last_checks: str | None
    keywords: list[str]


class ActionFact(Fact):
    table = "action_facts"

    call_index: int
    command_index: int
    episode_index: int
    line: int
    tool: str
    step: str
    purpose: str
    command: str | None
    directory: str | None
    status: str
    features: list[Feature]


def distill_episodes(transcript: Transcript) -> Iterator[Fact]:
    calls, actions = transcript.calls, list_actions(transcript)
    starts = _find_episode_starts(transcript)
    episodes: list[list[Action]] = [[] for _ in starts]
    for action in actions:
        call = action.call
        episode_index = bisect_right(starts, call.index) - 1
        episodes[episode_index].append(action)
        yield ActionFact(
            *(call.index, action.command_index, episode_index, call.line, call.tool, action.step, action.purpose),
            *(action.command, action.directory, action.status, action.features),
        )
    yield from find_recoveries(actions)
    # Only shell procedures use keywords, so none are stored for other runs, where the user may be a customer.
    uses_workspace = any(call.role in ("shell", "edit") for call in calls)
    for index, (start, end) in enumerate(pairwise([*starts, len(calls)])):
        keywords = _get_keywords(transcript, calls[start:end], episodes[index]) if uses_workspace else []
        yield _build_episode_fact(index, calls[start:end], episodes[index], keywords)


def _find_episode_starts(transcript: Transcript) -> list[int]:
    calls, starts = transcript.calls, [0]
    # With a known outcome and no shell, a run is one conversation about one request.
    if transcript.run.outcome != "unknown" and not any(call.role == "shell" for call in calls):
        return starts
    has_acted = False
    for previous, call in pairwise(calls):
        has_acted = has_acted or previous.role in ("shell", "edit") or get_effect(previous.tool) == "change"
        events = transcript.run.events[previous.event_index + 1 : call.event_index]
        if call.turn != previous.turn and _has_new_request(events, has_acted):
            starts.append(call.index)
            has_acted = False
    return starts


def _has_new_request(events: Sequence[Event], has_acted: bool) -> bool:
    """Return True if a user turn in `events` is not an acknowledgement or, unless `has_acted`, an answer."""
    is_answer = False
    for event in events:
        if type(event) is AssistantTurn:
            is_answer = "?" in event.text[-200:] and not has_acted
        elif type(event) is UserTurn and not (is_answer or is_acknowledgement(event.text)):
            return True
    return False


def _build_episode_fact(index: int, calls: list[Call], actions: list[Action], keywords: list[str]) -> EpisodeFact:
    checks = {
        action.purpose: action.status == "ok"
        for action in actions
        if action.purpose in CHECKS and action.status != "unknown"
    }
    kind, signature = _classify_episode(actions) if calls else ("no calls", [])
    return EpisodeFact(
        index,
        calls[0].line if calls else 0,
        calls[0].index if calls else 0,
        len(calls),
        sum(call.cause is not None for call in calls),
        kind,
        signature,
        ("passed" if all(checks.values()) else "failed") if checks else None,
        keywords,
    )


def _classify_episode(actions: list[Action]) -> tuple[str, list[str]]:
    """Return the kind of the episode with `actions`, and its signature: the goal steps, most important first."""
    goals = {action.step: goal for action in actions if (goal := _get_goal(action))}
    if not goals:
        steps = {action.purpose: action.step for action in actions}
        if "handover" in steps or "lookup" in steps:
            return ("handover", [steps["handover"]]) if "handover" in steps else ("look-up", [steps["lookup"]])
        return "generic", ["edit files" if "edit" in steps else "read and explore"]
    # Among steps with the same goal, the last one is the most likely purpose of the request.
    signature = list(reversed(goals))
    signature.sort(key=lambda step: _GOALS.index(goals[step]))
    return goals[signature[0]], signature[:_MAX_STEPS]


def _get_goal(action: Action) -> str | None:
    if action.call.role == "other":
        return "action" if action.purpose == "change" else None
    program, _, subcommand = action.step.partition(" ")
    if action.purpose in GENERIC:
        # A query to a remote system counts as a goal; a read of the working tree does not.
        is_remote = action.purpose == "read" and subcommand and program in WITH_SUBCOMMANDS and program != "git"
        return "run" if is_remote else None
    if action.purpose in CHECKS:
        return "checks"
    if subcommand in ("pr create", "mr create", "commit"):
        return "commit" if subcommand == "commit" else "pull request"
    return action.purpose if action.purpose in _GOALS else "run"


def _get_keywords(transcript: Transcript, calls: list[Call], actions: list[Action]) -> list[str]:
    start = transcript.calls[calls[0].index - 1].event_index if calls[0].index else 0
    messages = [event.text for event in transcript.run.events[start : calls[0].event_index] if type(event) is UserTurn]
    request = next((text for text in messages if not is_acknowledgement(text)), None)
    if not request:
        return []
    arguments = " ".join(str(value) for call in calls if call.role == "other" for value in call.arguments.values())
    step_words = {word for step in {action.step for action in actions} for word in split_identifier(step)}
    values = set(split_identifier(arguments.replace("\\n", " ").lower()))
    return extract_keywords(request, values, step_words, transcript.redact)
