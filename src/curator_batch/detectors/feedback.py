"""Builds a card from the open feedback of each project, source type and subject. No minimum support applies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from textwrap import indent
from typing import NamedTuple

from curator_batch.cards import Card, EffectTarget, Rationale
from curator_batch.claims import CallReference, Key
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.detectors.card_entries import format_headline, partition_entries
from curator_batch.detectors.notes import format_quotation, normalize_key_text
from curator_batch.markdown import format_code, format_inline
from curator_batch.scope import Scope

_SOURCE_TYPES = {  # the label in the title, the origin in the body, and the confidence
    "incident": ("Incident", "an incident", 0.8),
    "approval": ("Denied approval", "a denied approval", 0.7),
    "review": ("Review", "a review", 0.7),
    "flag": ("Flag", "a flag", 0.6),
    "job": ("Failing job", "a failing job", 0.5),
}
_SKILL_NAME = re.compile(r"[\w.:-]{1,64}")
_MAX_ITEMS = 20


class _Feedback(NamedTuple):
    scope_key: int
    project: str | None
    source_type: str
    subject: str | None
    text: str
    feedback_ids: list[str]
    evidence: list[CallReference]


def detect_feedback(history: History) -> Iterator[Candidate]:
    topics: dict[tuple[int, str | None, str, str], dict[Key, list[_Feedback]]] = {}
    for row in history.db.fetch_records(_Feedback, "notes/feedback"):
        text = normalize_key_text(row.text)
        topic = topics.setdefault((row.scope_key, row.project, row.source_type, row.subject or text), {})
        topic.setdefault(Key(None, f"{row.source_type} {text}", row.subject), []).append(row)
    for (scope_key, project, _, _), topic in topics.items():
        scope = replace(history.scopes[scope_key], project=project)
        for items in partition_entries(history, "feedback", scope, topic.items(), lambda item: item[:1]).values():
            yield _build_candidate(scope, items[:_MAX_ITEMS])
            if overflow := items[_MAX_ITEMS:]:
                yield _build_candidate(scope, overflow, "it waits until the earlier feedback on its subject is decided")


def _build_candidate(
    scope: Scope, items: Sequence[tuple[Key, list[_Feedback]]], held_back_reason: str | None = None
) -> Candidate:
    rows = [row for _, duplicates in items for row in duplicates]
    first = rows[0]
    label, origin, confidence = _SOURCE_TYPES[first.source_type]
    feedback_ids = [feedback_id for row in rows for feedback_id in row.feedback_ids]
    about = f" on {format_code(format_headline(first.subject))}" if first.subject else ""
    more = f" (and {len(items) - 1} more)" if len(items) > 1 else ""
    texts = [format_quotation(duplicates[0].text) for _, duplicates in items]
    # A fence opens a block only at the start of a line.
    bullets = ["-\n" + indent(text, "  ") if "\n" in text else f"- {text}" for text in texts]
    return Candidate(
        detector="feedback",
        origin="feedback",
        scope=scope,
        keys=[key for key, _ in items],
        card=Card(
            kind="knowledge",
            title=f"{label}{about}: {format_inline(format_headline(first.text))}{more}",
            body="\n".join([f"Heed this feedback{about}, from {origin}:", "", *bullets]),
        ),
        evidence=[reference for row in rows for reference in row.evidence],
        why=Rationale(
            findings=[f"Pieces of feedback behind it: {len(feedback_ids)}."],
            source_type=first.source_type,
            source_ids=feedback_ids,
        ),
        watch=EffectTarget(skill=first.subject if _SKILL_NAME.fullmatch(first.subject or "") else None),
        confidence=confidence,
        held_back_reason=held_back_reason,
    )
