"""Proposes a warning for a skill whose runs repeatedly fail with one error."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from curator_batch.cards import Card, Change, EffectTarget, Rationale
from curator_batch.claims import CallReference, Key
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.library.loading.entries import LibraryEntry
from curator_batch.library.search.skills import SkillIndex
from curator_batch.library.terms import extract_terms, split_passages
from curator_batch.markdown import format_code

DETECTOR = "pitfall"
MIN_SHARE = 0.1  # of the skill's occurrences; in many runs, even a rare error reaches a fixed count


class _SkillError(NamedTuple):
    scope_key: int
    skill: str
    tool: str | None
    signature: str
    subject: str | None
    program: str | None
    cause: str
    project: str | None
    agent: str | None
    occurrence_count: int
    skill_count: int
    evidence: list[CallReference]


def propose_skill_warnings(history: History, skills: Sequence[LibraryEntry]) -> Iterator[Candidate]:
    index, seen = SkillIndex(skills), set()
    for row in history.db.fetch_records(_SkillError, "library/pitfalls", min_share=MIN_SHARE):
        error = (row.scope_key, row.tool, row.signature, row.subject)
        scope = replace(history.scopes[row.scope_key], project=row.project, agent=row.agent)
        skill = index.find_skill(row.skill, scope)
        if skill and error not in seen and row.occurrence_count >= history.get_threshold(row.scope_key):
            seen.add(error)
            yield _build_candidate(history, row, skill)


def _build_candidate(history: History, row: _SkillError, skill: LibraryEntry) -> Candidate:
    subject = format_code(row.program or row.tool) if row.tool else "the run"
    message = format_code(row.cause)
    body = f"While following this skill, {subject} often fails with {message}. Rule that out before you go on."
    card = Card(kind="rule", title=f"Pitfall of {format_code(row.skill)}: {message}", body=body)
    cause = extract_terms(row.cause)
    is_known = any(cause <= extract_terms(text) for text in split_passages(skill.body))
    findings = [
        f"{row.occurrence_count} of the {row.skill_count} occurrences that loaded the skill failed this way.",
        "The logs show no consistent remedy: add the one that you know before approving.",
    ]
    tools, subjects = [row.tool] if row.tool else [], [row.subject] if row.subject else []
    return Candidate(
        detector=DETECTOR,
        origin="upkeep",
        scope=replace(history.scopes[row.scope_key], project=skill.scope.project, agent=skill.scope.agent),
        keys=[Key(row.tool, row.signature, row.subject)],
        card=skill.attach_change(card, Change(action="patch")),
        evidence=row.evidence,
        why=Rationale(findings=findings),
        watch=EffectTarget(tools=tools, signatures=[row.signature], subjects=subjects, skill=row.skill),
        confidence=0.45,
        held_back_reason=f"covered by {skill.label}" if is_known else None,
    )
