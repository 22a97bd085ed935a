"""Reads a proposal's evidence: references from the analyst tables, and excerpts from the logs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from difflib import SequenceMatcher
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, Field

from curator_batch.evidence.excerpts import CallExcerpt, Excerpt, Location, read_excerpts
from curator_batch.library.analyst_tables import has_current_format, open_analyst_tables
from curator_batch.propose.card_names import CardNames, normalize_name
from curator_batch.review.models import Proposal
from curator_batch.settings import Settings

MAX_EPISODE_CALLS = 15
_TOKEN = re.compile(r"""[^\s"'(),=]+|\s+|.""")
_NO_EXCERPT = "Only the reference to this run is stored."


class Segment(BaseModel):
    text: str
    change: Literal["same", "removed", "added"]


class Occurrence(BaseModel):
    """One run that supports or contradicts a proposal. All text is redacted, and no call's result is included."""

    is_counterexample: bool = False
    run_id: str
    project: str | None = None
    started_at: datetime | None = None
    source_file: str
    source_line: int
    call_index: int | None = None
    note: str | None = Field(None, description="Why there is no excerpt.")
    request: str | None = Field(None, description="The user's message, unless the user is a customer.")
    call: CallExcerpt | None = None
    following: list[CallExcerpt] = Field([], description="The next calls; for a procedure, its further steps.")
    recovery: CallExcerpt | None = Field(None, description="The later call that worked in place of `call`.")
    difference: list[Segment] = Field([], description="A word diff from `call` to `recovery`.")


class EvidencePage(NamedTuple):
    supporting: list[Occurrence]
    counterexamples: list[Occurrence]
    supporting_count: int
    counterexample_count: int


class _Reference(NamedTuple):
    is_counterexample: bool
    supporting_count: int
    counterexample_count: int
    run_key: str
    run_id: str
    project: str | None
    started_at: datetime | None
    source_file: str
    source_line: int
    call_index: int | None
    tool: str | None
    cause: str | None
    recovery: dict[str, Any] | None
    episode_calls: list[dict[str, Any]]


def read_evidence(settings: Settings, proposal: Proposal, limit: int | None = None, offset: int = 0) -> EvidencePage:
    """Return up to `limit` supporting and `limit` contradicting runs of `proposal` from `offset`, newest first.

    The caller must check that the user may read `proposal`.
    """
    scope = proposal.scope
    parameters: dict[str, object] = {
        "proposal_id": proposal.proposal_id,
        "company": scope.company,
        "department": scope.department,
    }
    parameters |= {"is_procedure": proposal.card.kind == "skill", "limit": limit, "offset": offset}
    with open_analyst_tables(settings) as db:
        has_evidence = has_current_format(db)
        references = db.fetch_records(_Reference, "evidence/occurrences", **parameters) if has_evidence else []
    if not references:  # private proposals have no rows in the analyst tables
        examples = [] if offset else proposal.why.examples[:limit]
        occurrences = [Occurrence(**dict(example), note=_NO_EXCERPT) for example in examples]
        return EvidencePage(occurrences, [], len(occurrences), 0)

    names = CardNames(proposal.card.title, proposal.card.body, scope.project).names
    groups = [list(_locate_calls(proposal, reference, names)) for reference in references]
    excerpts = iter(read_excerpts([location for group in groups for location in group], settings))
    occurrences = [
        _build_occurrence(reference, [next(excerpts) for _ in group])
        for reference, group in zip(references, groups, strict=True)
    ]
    return EvidencePage(
        [occurrence for occurrence in occurrences if not occurrence.is_counterexample],
        [occurrence for occurrence in occurrences if occurrence.is_counterexample],
        references[0].supporting_count,
        references[0].counterexample_count,
    )


def _locate_calls(proposal: Proposal, reference: _Reference, names: set[str]) -> Iterator[Location]:
    """Yield the location of the call in `reference`, then of its recovery or else of its episode's calls in `names`."""
    fields = {name: getattr(reference, name) for name in ("source_file", "source_line", "run_key", "call_index")}
    location = Location(**fields, company=proposal.scope.company, department=proposal.scope.department)
    yield replace(location, tool=reference.tool, cause=reference.cause)
    steps = [
        call
        for call in reference.episode_calls[1:]
        if names.intersection(map(normalize_name, (call["command"] or call["tool"]).split(" && ")))
    ]
    for call in [reference.recovery] if reference.recovery else steps[:MAX_EPISODE_CALLS]:
        yield replace(location, call_index=call["call_index"], source_line=call["line"], tool=call["tool"])


def _build_occurrence(reference: _Reference, excerpts: Sequence[Excerpt]) -> Occurrence:
    excerpt, *others = excerpts
    occurrence = Occurrence.model_validate(
        reference._asdict() | {"note": excerpt.note, "request": excerpt.request, "call": excerpt.call, "recovery": None}
    )
    calls = [other.call for other in others if other.call and other.status == "ok"]
    occurrence.following = excerpt.following
    if reference.recovery and calls and excerpt.call:
        occurrence.recovery = calls[0]
        occurrence.following = list(takewhile(lambda call: call != calls[0], excerpt.following))
        occurrence.difference = diff_words(excerpt.call.text, calls[0].text)
    elif reference.episode_calls:
        occurrence.following = calls
    return occurrence


def diff_words(old: str, new: str) -> list[Segment]:
    old_tokens, new_tokens = _TOKEN.findall(old), _TOKEN.findall(new)
    segments = []
    for tag, old_start, old_end, new_start, new_end in SequenceMatcher(
        str.isspace, old_tokens, new_tokens, autojunk=False
    ).get_opcodes():
        if old_text := "".join(old_tokens[old_start:old_end]):
            segments.append(Segment(text=old_text, change="same" if tag == "equal" else "removed"))
        if tag != "equal" and (new_text := "".join(new_tokens[new_start:new_end])):
            segments.append(Segment(text=new_text, change="added"))
    return segments
