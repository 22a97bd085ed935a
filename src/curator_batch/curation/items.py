"""Groups observations into the evidence items that a pack shows and an answer cites."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, takewhile
from typing import Literal

from curator_batch.cluster.text_similarity import group_similar_texts
from curator_batch.curation.edits import find_recurring_edits
from curator_batch.curation.grounding import is_injection
from curator_batch.curation.observations import Action, Observation, count_occurrences
from curator_batch.distill.requests import is_acknowledgement
from curator_batch.evidence.masking import truncate_text
from curator_batch.keys import hash_key

type Section = Literal["message", "failure", "command", "sequence", "edit"]

_MIN_SIMILARITY = 0.65
_MAX_LISTED_SESSIONS = 4
_MAX_MESSAGE_CHARS, _MESSAGE_HEAD_CHARS, _MESSAGE_TAIL_CHARS, _MAX_COMMAND_CHARS = 420, 160, 600, 200
_EXAMPLE_COUNT, _FORM_COUNT, _FOLLOWING_STEP_COUNT, _SEARCHED_CALL_COUNT = 3, 4, 12, 25
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_NEGATION = re.compile(r"(?i)\b(?:not|never|don'?t|no|stop|without)\b|不|别|ない")
_DIRECTIVE = re.compile(
    r"(?i)\b(?:never|always|do not|don'?t|should(?:n'?t)?|must|instead|make sure|ensure|prefer|remember|forgot|again"
    r"|why did|we use|no need)\b|(?:^|[.,;] ?|\b(?:and|then|please|let'?s) )(?:use|run|add|update|create|commit|push"
    r"|keep|check|open|merge|remove|follow|write|verify|review|wait)\b|不要|必须|请|ください|ないで"
)
_PATH_LIST = re.compile(r"( [\w.-]+/\S+)(?: [\w.-]+/\S+)+")
_VARIABLE_PART = re.compile(r'"[^"]*"|\b[0-9a-f]{7,40}\b|\d+|(?<= )[^\s=-][^\s=]*[/.][^\s=]+')


@dataclass(eq=False)
class EvidenceItem:
    section: Section
    key: Hashable  # derived only from the evidence, so that ids are stable between `--prepare` and `--submit`
    observations: list[Observation]  # oldest first
    text: str
    priority: float
    detail: str = ""  # shown if the pack has room
    item_id: str = ""
    sessions: Sequence[int] = ()  # the numbers of its independent occurrences

    def format_lines(self, *, with_detail: bool) -> str:
        head = f"[{self.item_id}] {len(self.sessions)}x {self.observations[-1].run.started_at:%F}"
        is_under_session_heading = len(self.sessions) == 1 and self.section == "message"
        if len(self.sessions) <= _MAX_LISTED_SESSIONS and not is_under_session_heading:
            head += f" (session {', '.join(map(str, self.sessions))})"
        return f"{head} {self.text}{self.detail * with_detail}"


def build_items(observations: Sequence[Observation], pack_name: str) -> dict[str, EvidenceItem]:
    """Group `observations` into items, by id. Ids depend on `pack_name`, so another pack's ids do not match."""
    calls = [observation for observation in observations if observation.actions]
    messages = [observation for observation in observations if not observation.actions]
    items: dict[str, EvidenceItem] = {}
    occurrence_keys = dict.fromkeys(observation.run.occurrence_key for observation in observations)
    sessions = {key: number for number, key in enumerate(occurrence_keys, start=1)}
    edits = [
        EvidenceItem("edit", path, path_edits, text, math.log(count_occurrences(path_edits)))
        for path, path_edits, text in find_recurring_edits(calls)
    ]
    call_items = (*_group_failures(calls), *_group_steps(calls), *_group_sequences(calls), *edits)
    for item in (*_group_messages(messages), *call_items):
        number = hash_key(pack_name, item.section, item.key) % 900_000 + 100_000
        while (item_id := f"e{number}") in items:
            number += 1
        item.item_id, items[item_id] = item_id, item
        item.sessions = sorted({sessions[observation.run.occurrence_key] for observation in item.observations})
    return items


def _group_by[T, K](values: Iterable[T], get_key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for value in values:
        groups[get_key(value)].append(value)
    return groups


def _group_messages(messages: Sequence[Observation]) -> Iterator[EvidenceItem]:
    text_messages = (message for message in messages if re.search(r"[^\W\d]{2}", message.text))
    requests = (
        message for message in text_messages if not (is_acknowledgement(message.text) or is_injection(message.text))
    )
    by_text = _group_by(requests, lambda message: _shorten_message(message.text))
    texts = list(by_text)
    # A phrase that recurs in other sessions marks a single message as a likely part of a lesson.
    phrases = {text: set(pairwise(re.findall(r"\w{3,}", text.lower()))) for text in texts}
    pairs = {
        (phrase, message.run.occurrence_key) for text in texts for phrase in phrases[text] for message in by_text[text]
    }
    phrase_counts = Counter(phrase for phrase, _ in pairs)
    for indices in group_similar_texts(texts, _MIN_SIMILARITY):
        similar_texts = (texts[index] for index in indices)
        for variants in _group_by(similar_texts, lambda text: bool(_NEGATION.search(text))).values():
            members = sorted(
                (message for text in variants for message in by_text[text]), key=lambda message: message.run.started_at
            )
            text, count = variants[-1], count_occurrences(members)
            recurrence = sum(phrase_counts[phrase] >= 3 for phrase in phrases[text]) / (len(phrases[text]) + 3)
            priority = count + bool(_DIRECTIVE.search(text)) + recurrence - len(text) / _MAX_MESSAGE_CHARS / 2
            others = "".join(f"\n  also: {truncate_text(other, _MESSAGE_HEAD_CHARS)}" for other in variants[:-1][:2])
            steps = _describe_following_steps(members, count)
            ending = _format_message_tail(by_text[text][-1])
            if count > 1:
                yield EvidenceItem("message", variants[0], members, text + others + steps, priority, ending)
            else:
                yield EvidenceItem("message", variants[0], members, text, priority, ending + steps)


def _shorten_message(text: str) -> str:
    """Truncate a long `text` to its prefix plus its directive sentences, or its suffix if it has none."""
    if len(text) <= _MAX_MESSAGE_CHARS:
        return text
    sentences = _SENTENCE_END.split(text[_MESSAGE_HEAD_CHARS:])
    directives = [sentence for sentence in sentences if len(sentence) <= 250 and _DIRECTIVE.search(sentence)]
    parts = [text[:_MESSAGE_HEAD_CHARS], *(directives or [text[-80:]])]
    return truncate_text(" … ".join(parts), _MAX_MESSAGE_CHARS)


def _format_message_tail(message: Observation) -> str:
    """Format the end of a long `message`, where a plan usually says how to verify and deliver the work."""
    if len(message.text) <= _MAX_MESSAGE_CHARS:
        return ""
    return f"\n  ends: …{message.text[_MESSAGE_HEAD_CHARS:][-_MESSAGE_TAIL_CHARS:]}"


def list_following_calls(message: Observation) -> list[Observation]:
    """Return the calls between `message` and the next user request. A confirmation is not a new request."""
    later = takewhile(
        lambda event: event.actions or is_acknowledgement(event.text), message.timeline[message.position + 1 :]
    )
    return [event for event in later if event.actions]


def _describe_following_steps(messages: Sequence[Observation], count: int) -> str:
    """Format the commands that followed `messages` in more than half of their `count` occurrences."""
    actions: dict[str, Action] = {}
    occurrences = defaultdict(set)
    for message in reversed(messages):
        commands = [
            action for call in list_following_calls(message) for action in call.actions if action.role == "command"
        ]
        for step, uses in _group_by(commands, lambda action: action.step).items():
            actions.setdefault(step, uses[-1])
            occurrences[step].add(message.run.occurrence_key)
    shown = [action for step, action in actions.items() if 2 * len(occurrences[step]) > count]
    texts = (f"{_summarize_action(action)} ({action.status})" for action in shown[:_FOLLOWING_STEP_COUNT])
    return f"\n  then: {'; '.join(texts)}" if shown else ""


def _group_failures(calls: Sequence[Observation]) -> Iterator[EvidenceItem]:
    errors = {call.error_key: (call.error, call.error_key[2]) for call in reversed(calls) if call.error_key}
    # One error can have several signatures, one for each program that reports it.
    failed_calls = (call for call in calls if call.error_key)
    for key, failures in _group_by(failed_calls, lambda call: call.error_key and errors[call.error_key]).items():
        count, error = count_occurrences(failures), failures[-1].error
        is_routine = failures[-1].is_routine_failure
        is_lookup_or_edit = all(action.role != "command" for call in failures for action in call.actions)
        if count < (2 if is_routine or is_lookup_or_edit else 1) or failures[-1].error_family == "harness-precondition":
            continue
        if any(map(is_injection, {call.error for call in failures})):
            continue
        first_failures = [group[0] for group in _group_by(failures, lambda call: call.run.occurrence_key).values()]
        newest = first_failures[::-1][: 3 * _EXAMPLE_COUNT]
        examples = list(dict.fromkeys(_describe_recovery(failure, error) for failure in newest))
        shown_count = 1 if is_routine or count < 3 else _EXAMPLE_COUNT
        text = truncate_text(error, 220) + "".join(examples[:shown_count])
        detail = "".join(examples[shown_count : _EXAMPLE_COUNT + 1])
        yield EvidenceItem("failure", key, failures, text, count / 4 if is_routine else count - 0.5, detail)


def _describe_recovery(failure: Observation, shown_error: str) -> str:
    """Format `failure`, its first retry, its first successful retry, and the last change before that."""
    window = failure.timeline[failure.position + 1 : failure.position + 1 + _SEARCHED_CALL_COUNT]
    later = [call for call in window if call.actions]
    steps = {action.step for action in failure.actions if action.status in ("failed", "red")}
    retries = [call for call in later if any(action.step in steps for action in call.actions)]
    success = next((call for call in retries if not call.error_key), None)
    between = later[: later.index(success)] if success else later
    changes = [call for call in between if any(action.role != "lookup" for action in call.actions)]
    shown = {*retries[:1], success, *(changes[-1:] if success else changes[:2])}
    lines = [f"\n  call: {_summarize_call(failure, steps)}"]
    if failure.error != shown_error:
        lines.append(f" => {truncate_text(failure.error, 90)}")
    for gap, call in enumerate(later, start=1):
        if call in shown:
            error = "same error" if call.error_key == failure.error_key else truncate_text(call.error, 90)
            outcome = f"FAILED: {'…' if is_injection(error) else error}" if call.error_key else call.actions[0].status
            distance = f" ({gap} calls later)" if gap > 3 else ""
            lines.append(f"\n    then{distance}: {_summarize_call(call, steps)} => {outcome}")
    return "".join(lines)


def _summarize_call(call: Observation, steps: Collection[str]) -> str:
    """Format the actions of `call`, omitting lookup commands that are not in `steps`."""
    actions = [action for action in call.actions if action.role != "lookup" or action.step in steps]
    text = "; ".join(dict.fromkeys(map(_summarize_action, actions or call.actions)))
    return truncate_text(text, 2 * _MAX_COMMAND_CHARS)


def _summarize_action(action: Action) -> str:
    text = _PATH_LIST.sub(r"\1 …", action.text)
    is_whole = len(text) <= _MAX_COMMAND_CHARS or text.startswith(f"{action.step}(")
    return text if is_whole else f"{text[: _MAX_COMMAND_CHARS - 50]}…{text[-49:]}"


def _group_steps(calls: Sequence[Observation]) -> Iterator[EvidenceItem]:
    uses = ((call, action) for call in calls for action in call.actions if action.role == "command")
    for step, step_uses in _group_by(uses, lambda use: use[1].step).items():
        members = list(dict.fromkeys(call for call, _ in step_uses))
        if (count := count_occurrences(members)) < 2:
            continue
        forms = _group_by(step_uses, lambda use: re.sub("_( _)+", "_", _VARIABLE_PART.sub("_", use[1].text))).values()
        ranked = sorted(forms, key=lambda form: -count_occurrences(call for call, _ in form))
        lines = [f"\n  {_summarize_action(form[-1][1])} | {_format_use_counts(form)}" for form in ranked]
        outcomes = _format_outcome_counts(members)
        shown_count = max(1, sum(count_occurrences(call for call, _ in form) > 1 for form in ranked[:_FORM_COUNT]))
        text, detail = f"{step}{outcomes}{''.join(lines[:shown_count])}", "".join(lines[shown_count : _FORM_COUNT + 2])
        yield EvidenceItem("command", step, members, text, math.log(count), detail)


def _format_use_counts(uses: Sequence[tuple[Observation, Action]]) -> str:
    counts = ", ".join(f"{count} {status}" for status, count in Counter(use[1].status for use in uses).most_common())
    last_call, last_action = uses[-1]
    occurrence_count = count_occurrences(call for call, _ in uses)
    return f"{occurrence_count}x: {counts}; last {last_call.run.started_at:%F} {last_action.status}"


def _format_outcome_counts(observations: Sequence[Observation]) -> str:
    outcomes = Counter({call.run.run_key: call.run.outcome for call in observations}.values())
    has_outcomes = outcomes["success"] or outcomes["failure"]
    return f" (runs: {outcomes['success']} succeeded, {outcomes['failure']} failed)" if has_outcomes else ""


def _group_sequences(calls: Sequence[Observation]) -> Iterator[EvidenceItem]:
    """Yield an item for each recurring tool sequence in the non-coding `calls`, which is a candidate procedure."""
    runs = _group_by((call for call in calls if not call.is_coding), lambda call: call.run.run_key).values()

    def list_steps(run: list[Observation]) -> tuple[str, ...]:
        return tuple(step for step, _ in groupby(call.actions[0].step for call in run))

    for steps, group in _group_by(runs, list_steps).items():
        members = [run[-1] for run in group]
        if len(steps) > 1 and (count := count_occurrences(members)) > 1:
            yield EvidenceItem(
                "sequence", steps, members, " > ".join(steps[:30]) + _format_outcome_counts(members), count
            )
