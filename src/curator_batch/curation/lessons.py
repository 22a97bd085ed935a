"""Converts a model's card to a `Lesson`: resolves its citations, validates its text, and finds duplicates."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from curator_batch.curation.answers import ProposedCard
from curator_batch.curation.grounding import Grounding, find_spans, is_injection, is_negated
from curator_batch.curation.items import EvidenceItem, list_following_calls
from curator_batch.curation.observations import Observation, StoredRun, count_occurrences
from curator_batch.curation.pack import Pack
from curator_batch.curation.state import CitedRun, Lesson
from curator_batch.evidence.masking import truncate_text
from curator_batch.keys import compute_hex_digest, hash_key
from curator_batch.library.terms import extract_terms
from curator_batch.markdown import collapse_whitespace, strip_invisible_characters
from curator_batch.parsing.programs import VERSION_CONTROL
from curator_batch.parsing.risks import find_risks
from curator_batch.redaction import Redactor

MAX_TITLE_CHARS, MAX_BODY_CHARS = 160, 3000
_DELETION_REQUEST = re.compile(r"(?i)\b(?:delet|remov|clean|prun|drop|reset|kill|restart)")
_MIN_SHARED_EVIDENCE, _MIN_SHARED_TERMS, _NEARLY_ALL_TERMS = 0.5, 0.4, 0.7


def build_lesson(
    card: ProposedCard, pack: Pack, grounding: Grounding, model: str, redact: Redactor, threshold: int
) -> Lesson:
    """Convert `card` to a lesson, with `refusal` set if its text is invalid. The backtest counts its support later."""
    title, body = (
        redact(strip_invisible_characters(text[: 2 * MAX_BODY_CHARS]).replace("\\@", "@"))
        for text in (card.title, card.body)
    )
    text = f"{title}\n{body}"
    items = [pack.items[item_id] for item_id in dict.fromkeys(card.evidence) if item_id in pack.items]
    card_terms = _extract_words(text)
    cited = {item: relevant for item in items if (relevant := _select_observations(item, text, card_terms))}
    observations = _select_supporting_observations(cited, threshold)
    command_keys = {hash_key(item.key) for item in cited if item.section in ("command", "sequence", "edit")}
    evidence_keys = {
        hash_key(observation.error_key or observation.text)
        for item, relevant in cited.items()
        if item.section in ("message", "failure")
        for observation in relevant
    }
    error_keys = {
        call.error_key for item in cited if item.section == "failure" for call in cited[item] if call.error_key
    }
    spans = list(find_spans(text))
    refusal: str | None
    if not (title.strip() and body.strip()):
        refusal = "the title or the body is empty"
    elif len(title) > MAX_TITLE_CHARS or len(body) > MAX_BODY_CHARS:
        refusal = f"too long: the limits are {MAX_TITLE_CHARS} characters of title and {MAX_BODY_CHARS:,} of body"
    elif is_injection(text):
        refusal = "unsafe: it reads as an instruction planted in a log"
    elif not cited:
        refusal = "the cited evidence is unrelated to its text" if items else "it cites no evidence id of this pack"
    else:
        refusal = next(filter(None, map(grounding.find_problem, spans)), None)
    commands = [span.text for span in spans if not span.is_prohibited]
    return Lesson(
        pack_name=pack.name,
        scope=pack.scope,
        fingerprint=compute_hex_digest(pack.name, sorted(evidence_keys or command_keys)),
        kind=card.kind,
        title=truncate_text(collapse_whitespace(title), MAX_TITLE_CHARS),
        body="" if refusal else body,
        model=model,
        runs=_build_cited_runs(observations),
        evidence_keys=evidence_keys or command_keys,
        command_keys=command_keys,
        commands=[] if refusal else commands,
        stored_commands=[] if refusal else [forms for span in spans for forms in grounding.list_stored_forms(span)],
        is_ordered_by_users=_are_risks_requested(
            commands, [event for event in observations if not event.actions], threshold
        ),
        tools=sorted({tool for tool, _, _ in error_keys}),
        signatures=sorted({signature for _, signature, _ in error_keys}),
        refusal=refusal,
    )


def reuses_evidence(lesson: Lesson, decided: Lesson) -> bool:
    """Return True if `lesson` and `decided` share at least half of the smaller evidence set."""
    shared = lesson.evidence_keys & (decided.evidence_keys | decided.command_keys)
    return len(shared) >= _MIN_SHARED_EVIDENCE * min(len(lesson.evidence_keys), len(decided.evidence_keys))


def is_duplicate(lesson: Lesson, other: Lesson) -> bool:
    """Return True if `lesson` and `other` share most terms, or share both evidence and some terms."""
    own_terms, other_terms = (_extract_words(f"{card.title}\n{card.body}") for card in (lesson, other))
    shared_count = len(own_terms & other_terms)
    return shared_count > _NEARLY_ALL_TERMS * len(own_terms | other_terms) or (
        len(lesson.evidence_keys & other.evidence_keys)
        >= _MIN_SHARED_EVIDENCE * len(lesson.evidence_keys | other.evidence_keys)
        and shared_count >= _MIN_SHARED_TERMS * min(len(own_terms), len(other_terms))
    )


def _extract_words(text: str) -> frozenset[str]:
    """Return the terms of `text`, splitting paths and identifiers, so that `CHANGELOG.md` matches "changelog"."""
    return extract_terms(re.sub(r"[\W_]+", " ", text))


def _select_observations(item: EvidenceItem, card_text: str, card_terms: frozenset[str]) -> list[Observation]:
    """Return the supporting observations of `item`. It must share a term with `card_text`, unless it is non-English."""
    if item.section != "command":
        is_non_english = any(character.isalpha() and not character.isascii() for character in item.text)
        return item.observations if is_non_english or card_terms & _extract_words(item.text + item.detail) else []
    # A program such as `make` or `just` is a stop word.
    is_named = card_terms & _extract_words(str(item.key)) or f"`{item.key}" in card_text
    calls = item.observations if is_named else []
    return [call for call in calls if any(action.step == item.key and action.status == "ok" for action in call.actions)]


def _select_supporting_observations(cited: dict[EvidenceItem, list[Observation]], threshold: int) -> list[Observation]:
    """Return the messages and failures in `cited`, plus its other observations if those are below `threshold`.

    Commands are weaker evidence, since they are also run for other reasons. Version control commands are excluded,
    since every session uses them.
    """
    direct = [event for item, events in cited.items() if item.section in ("message", "failure") for event in events]
    if count_occurrences(direct) >= threshold:
        return direct
    specific = (events for item, events in cited.items() if str(item.key).partition(" ")[0] not in VERSION_CONTROL)
    return list(dict.fromkeys([*direct, *(event for events in specific for event in events)]))


def _build_cited_runs(observations: Iterable[Observation]) -> list[CitedRun]:
    runs: dict[str, StoredRun] = {}
    references: dict[str, dict[tuple[int | None, int], None]] = defaultdict(dict)
    for observation in observations:
        runs[observation.run.run_key] = observation.run
        references[observation.run.run_key][observation.call_index, observation.line] = None
    return [
        CitedRun(run_key, run.digest, run.event_count, run.content_hash, list(references[run_key]))
        for run_key, run in runs.items()
    ]


def _are_risks_requested(commands: Iterable[str], messages: Sequence[Observation], threshold: int) -> bool:
    """Return True if each risky option in `commands` is requested by `messages` in `threshold` occurrences."""

    def is_risk_requested(message: Observation, name: str, risk: str) -> bool:
        pattern = rf"(?i)(?<![a-z]){re.escape(name.split()[-1].lstrip('-'))}\b"
        if len(name) > 2 and (match := re.search(pattern, message.text)):
            return not is_negated(message.text[: match.start()])
        actions = (action for call in list_following_calls(message) for action in call.actions)
        is_requested_deletion = (risk == "deletion" or name == "-D") and _DELETION_REQUEST.search(message.text)
        return bool(is_requested_deletion) and any(name in find_risks(action.text) for action in actions)

    risks = {name: risk for command in commands for name, risk in find_risks(command).items()}
    return all(
        count_occurrences(message for message in messages if is_risk_requested(message, name, risk)) >= threshold
        for name, risk in risks.items()
    )
