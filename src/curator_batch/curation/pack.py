"""Selects the evidence items that fit one request, and writes that request."""

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import accumulate, groupby
from string import Template

from curator_batch.cards import CURATION_REQUEST_HEADING
from curator_batch.curation.answers import Answer
from curator_batch.curation.items import EvidenceItem, Section
from curator_batch.curation.observations import Observation, StoredRun
from curator_batch.keys import compute_hex_digest
from curator_batch.prices import estimate_token_count
from curator_batch.scope import Scope

_SECTION_SHARES: dict[Section, float] = {"failure": 0.16, "command": 0.1, "sequence": 0.1, "edit": 0.07, "message": 1}
_HEADINGS: dict[Section, str] = {
    "message": "What people typed to the agent",
    "failure": "Failures, and the calls that followed",
    "command": "Recurring commands and tools, each with its most common forms",
    "sequence": "Recurring orders of tools",
    "edit": "Files that are edited again and again, with what is unusually common in the same sessions",
}
_LINE_OVERHEAD_TOKENS = 2  # a line break, escapes, and a share of the headings


@dataclass
class Pack:
    scope: Scope
    runs: Sequence[StoredRun]
    observations: Sequence[Observation]
    items: dict[str, EvidenceItem]  # all items that an answer may cite, including those not in `request`
    context: str  # the existing cards and the team's instructions
    shown_ids: Collection[str] = ()
    request: str = ""

    @property
    def name(self) -> str:
        return get_pack_name(self.scope)


def get_pack_name(scope: Scope) -> str:
    parts = (scope.company, scope.department, scope.project, scope.agent)
    label = re.sub(r"[^a-z0-9]+", "-", " ".join(filter(None, parts)).lower())[-60:].strip("-")
    return f"{label or 'runs'}-{compute_hex_digest(*parts)[-6:]}"


def set_request_text(pack: Pack, covered_ids: Collection[str], max_tokens: int, threshold: int) -> None:
    """Set `pack.request` and `pack.shown_ids`. Items outside `covered_ids` are selected first."""
    ranked = sorted(pack.items.values(), key=lambda item: (item.item_id in covered_ids, -item.priority))
    texts = _select_texts(ranked, max_tokens - estimate_token_count(pack.context))
    parts = [f"# Evidence pack\n\n{_describe_scope(pack)}"]
    for section, heading in _HEADINGS.items():
        if items := [item for item in texts if item.section == section]:
            lines = _format_messages(items, texts) if section == "message" else (texts[item] for item in items)
            parts.append("\n".join([f"## {heading}\n", *lines]))
    template = Template((files(__package__) / "instructions.md").read_text(encoding="utf-8"))
    instructions = template.substitute(threshold=threshold, schema=json.dumps(Answer.model_json_schema()))
    # Some agents replace `@path` in a prompt with that file's content.
    evidence = re.sub(r"\\*@", r"\\@", "\n\n".join(filter(None, [*parts, pack.context])))
    pack.shown_ids = {item.item_id for item in texts}
    pack.request = (
        f"{CURATION_REQUEST_HEADING}\n\n{instructions}\n{evidence}\n\n# End of the pack\n\nNow write the answer.\n"
    )


def select_fitting_lines(lines: Sequence[str], max_tokens: int) -> list[str]:
    totals = accumulate(estimate_token_count(line) + 1 for line in lines)
    return [line for line, total in zip(lines, totals, strict=True) if total <= max_tokens]


def _select_texts(ranked: Sequence[EvidenceItem], max_tokens: int) -> dict[EvidenceItem, str]:
    """Return the texts of the `ranked` items that fit `max_tokens`: each section's share, other items, then details."""
    texts: dict[EvidenceItem, str] = {}
    remaining = max_tokens

    def add_items(items: Iterable[EvidenceItem], budget: float, *, with_detail: bool = False) -> None:
        nonlocal remaining
        for item in items:
            text = item.format_lines(with_detail=with_detail)
            previous_size = estimate_token_count(texts[item]) if item in texts else -_LINE_OVERHEAD_TOKENS
            size = estimate_token_count(text) - previous_size
            if size <= min(budget, remaining):
                texts[item], budget, remaining = text, budget - size, remaining - size

    for section, share in _SECTION_SHARES.items():
        add_items((item for item in ranked if item.section == section), share * max_tokens)
    add_items((item for item in ranked if item not in texts), max_tokens)
    add_items((item for item in ranked if item in texts), max_tokens, with_detail=True)
    return {item: texts[item] for item in sorted(texts, key=lambda item: -item.priority)}


def _format_messages(items: Sequence[EvidenceItem], texts: dict[EvidenceItem, str]) -> Iterable[str]:
    """Yield the `texts` of recurring `items`, then the others by session, so that the model can count occurrences."""
    recurring = [texts[item] for item in items if len(item.sessions) > 1]
    yield from ["### In several sessions", *recurring] if recurring else ()
    singles = (item for item in items if len(item.sessions) == 1)
    ordered = sorted(singles, key=lambda item: (item.sessions, item.observations[0].position))
    for [number], session_items in groupby(ordered, key=lambda item: item.sessions):
        yield from (f"### Session {number}", *(texts[item] for item in session_items))


def _describe_scope(pack: Pack) -> str:
    scope, runs = pack.scope, pack.runs
    subject = f"Project {json.dumps(scope.project)}" if scope.project else f"Agent {json.dumps(scope.agent or 'any')}"
    occurrence_count = len({run.occurrence_key for run in runs})
    dates = f"{runs[0].started_at:%F} to {runs[-1].started_at:%F}"
    return f"{subject}: {len(runs):,} runs in {occurrence_count:,} independent occurrences, {dates}."
