"""Builds candidates from agents' memory notes. Shared notes must recur; a personal note is proposed to its owner."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import pyarrow as pa

from curator_batch.cards import Card, Rationale
from curator_batch.claims import CallReference, Key
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.detectors.card_entries import format_headline
from curator_batch.distill.statements import Statement, normalize_statement
from curator_batch.markdown import format_block, format_inline
from curator_batch.scope import Scope

_MAX_BODY_CHARS = 4000  # the analyst tables keep the whole text
_MAX_KEYS, _MAX_SOURCES = 200, 1000


class _NoteVariant(NamedTuple):
    scope_key: int
    project: str | None
    user_key: str | None
    text: str
    note_ids: list[str]
    evidence: list[CallReference]
    occurrences: list[int]


def detect_notes(history: History) -> list[Candidate]:
    groups: dict[tuple[int, str | None, str | None, Statement], list[_NoteVariant]] = {}
    for row in history.db.fetch_records(_NoteVariant, "notes/wordings"):
        groups.setdefault((row.scope_key, row.project, row.user_key, normalize_statement(row.text)), []).append(row)
    candidates = []
    group_numbers: dict[str, int] = {}
    for group_no, ((scope_key, project, user_key, _), wordings) in enumerate(groups.items()):
        support = len({occurrence for row in wordings for occurrence in row.occurrences})
        if not user_key:
            group_numbers |= {note_id: group_no for row in wordings for note_id in row.note_ids}
        if support >= (1 if user_key else 2):
            scope = replace(history.scopes[scope_key], project=project, user=user_key)
            candidates.append(
                _build_candidate(scope, wordings, support, 1 if user_key else history.get_threshold(scope_key))
            )
    history.db.register("merged_notes", pa.table({"note_id": [*group_numbers], "group_no": [*group_numbers.values()]}))
    history.db.run("notes/note_groups")
    return candidates


def normalize_key_text(text: str) -> str:
    """Return `text` case-folded, with whitespace collapsed and without trailing `.` or `!`."""
    return " ".join(text.casefold().split()).rstrip(".!")


def format_quotation(text: str) -> str:
    """Return `text` as a Markdown block, truncated to `_MAX_BODY_CHARS` at a line break if there is one."""
    if len(text) > _MAX_BODY_CHARS:
        text = (text[:_MAX_BODY_CHARS].rpartition("\n")[0] or text[:_MAX_BODY_CHARS]) + "\n…"
    return format_block(text)


def _build_candidate(scope: Scope, wordings: Sequence[_NoteVariant], support: int, threshold: int) -> Candidate:
    text = wordings[0].text
    note_ids = [note_id for row in wordings for note_id in row.note_ids]
    below_threshold = f"below the threshold: {support} of {threshold} independent occurrences"
    return Candidate(
        detector="notes",
        origin="memory",
        scope=scope,
        keys=list(dict.fromkeys(Key(None, normalize_key_text(row.text)) for row in wordings[:_MAX_KEYS])),
        card=Card(
            kind="knowledge",
            title=format_inline(format_headline(text)),
            body=format_quotation(text),
            metadata={"namespace": "learning"},
        ),
        evidence=[reference for row in wordings for reference in row.evidence],
        why=Rationale(findings=[f"Notes that say this: {len(note_ids)}."], source_ids=note_ids[:_MAX_SOURCES]),
        confidence=0.7,
        held_back_reason=below_threshold if support < threshold else None,
    )
