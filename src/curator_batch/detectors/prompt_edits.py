"""Builds one personal skill for each user and agent from the user's latest edits to that agent's prompt."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from curator_batch.cards import Card, Rationale
from curator_batch.claims import CallReference, Key
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.detectors.card_entries import format_headline
from curator_batch.markdown import format_code, format_inline, sanitize_markdown
from curator_batch.scope import Scope


class _PromptEdit(NamedTuple):
    scope_key: int
    user_key: str
    agent: str | None
    field: str
    text: str
    evidence: list[CallReference]


def detect_prompt_edits(history: History) -> Iterator[Candidate]:
    try:
        rows = (
            history.db.fetch_records(_PromptEdit, "notes/prompt_edits") if history.settings.capture_prompt_edits else []
        )
        for (scope_key, user, agent), edits in groupby(rows, lambda row: (row.scope_key, row.user_key, row.agent)):
            scope = replace(history.scopes[scope_key], user=user, agent=agent)
            yield _build_candidate(scope, list(edits), history.settings.max_skill_chars)
    except Exception as error:  # an optional personal feature must not fail the company's sweep
        logging.getLogger(__name__).warning("prompt edits were left out of this sweep: %s", type(error).__name__)


def _build_candidate(scope: Scope, edits: Sequence[_PromptEdit], max_chars: int) -> Candidate:
    agent = format_headline(scope.agent or "the agent", 60)
    introduction = f"Follow these preferences of the user in place of the defaults of {format_code(agent)}."
    sections = [f"## {format_inline(edit.field or 'Prompt')}\n\n{sanitize_markdown(edit.text)}" for edit in edits]
    body = "\n\n".join([introduction, *sections])
    title = f"My preferences for {format_inline(agent)}"  # it also names the skill's directory, so it never changes
    fields = ", ".join(format_code(edit.field or "the prompt") for edit in edits)
    return Candidate(
        detector="prompt_edits",
        origin="prompt_edit",
        scope=scope,
        keys=[Key(None, "personal skill", scope.agent)],
        card=Card(
            kind="skill",
            title=title,
            description=f"How this user wants {format_inline(agent)} to work. Use whenever it works for them.",
            body=body,
            metadata={"display_name": title, "based_on": scope.agent or "the default prompt"},
        ),
        evidence=[reference for edit in edits for reference in edit.evidence],
        why=Rationale(findings=[f"You changed {fields} in successful runs."]),
        confidence=0.8,
        held_back_reason="the edits are longer than a skill may be" if len(body) > max_chars else None,
    )
