"""Prints proposals in a terminal."""

import textwrap
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from curator_batch.cli.output import print_result, print_table
from curator_batch.library.risks import get_proposal_warnings
from curator_batch.library.submission.editing import render_diff
from curator_batch.markdown import collapse_whitespace
from curator_batch.review import formatting
from curator_batch.review.auth.access import Actor
from curator_batch.review.history import AuditEntry, list_entries
from curator_batch.review.models import Proposal
from curator_batch.review.queries import get_titles
from curator_batch.review.storage.store import Store

if TYPE_CHECKING:
    from curator_batch.publish.occurrences import EvidencePage, Occurrence

_DIFF_MARKS = {"same": "{}", "removed": "[-{}-]", "added": "{{+{}+}}"}


def print_queue(proposals: Sequence[Proposal]) -> None:
    rows = []
    for item in proposals:
        status, scope = _format_status(item), formatting.format_short_scope(item.scope)
        rows.append((item.proposal_id, item.rank, status, item.card.kind, scope, item.support, item.card.title))
    print_table(("id", "rank", "status", "kind", "scope", "support", "title"), rows)


def print_batch(store: Store, actor: Actor, batch_id: str) -> None:
    """Print one line for each audit entry of `batch_id`."""
    entries = list_entries(store, actor, batch_id=batch_id)
    titles = get_titles(store, actor, (entry.proposal_id or "" for entry in entries))
    for entry in reversed(entries):
        title = collapse_whitespace(titles[entry.proposal_id or ""])
        print_result(f"{formatting.ACTION_LABELS[entry.action]} {entry.proposal_id}: {title}")


def print_preview(proposals: Sequence[Proposal], *, with_texts: bool) -> None:
    if not with_texts:
        print_queue(proposals)
        return
    for proposal in proposals:
        _print_proposal_text(proposal)
        print_result()


def _print_proposal_text(proposal: Proposal) -> None:
    card = proposal.card
    print_result(f"{proposal.proposal_id}  {card.kind}: {' '.join(card.title.split())}")
    origin = formatting.ORIGIN_LABELS[proposal.origin]
    print_result(f"{_format_status(proposal)}; {origin}; text hash {proposal.text_hash}")
    print_result(" ".join(formatting.format_scope(proposal.scope).split()))
    _print_section("Warnings", filter(None, [proposal.flag, *get_proposal_warnings(proposal)]))
    front_matter = {"name": card.name, "description": card.description, **card.metadata}
    heading = "What the agent would read"
    if card.target_skill:
        heading = f"Change to the skill {card.target_skill} ({card.change.action})"
    front = "".join(f"{key}: {value}\n" for key, value in front_matter.items() if value)
    _print_quoted_text(heading, front + (render_diff(card) or card.body))
    _print_section("Approval retires", card.change.supersedes)


def print_card(proposal: Proposal) -> None:
    why = proposal.why
    _print_proposal_text(proposal)
    if why.template:
        _print_quoted_text(
            f"Worded by {why.worded_by}, from this template", f"{why.template.title}\n{why.template.body}"
        )
    _print_section(f"Why: {formatting.format_support(proposal)}{_format_period(proposal)}", why.findings, always=True)
    backtest = formatting.format_backtest(why.backtest) if why.backtest else {}
    _print_section("Backtest", map(": ".join, backtest.items()))
    contrasts = (
        f"{item.feature}: {formatting.format_fraction(item.failed_with, item.calls_with)} calls failed with it, "
        f"{formatting.format_fraction(item.failed_without, item.calls_without)} without"
        for item in why.contrasts
    )
    _print_section("Contrast", contrasts)
    _print_section("Against", why.counter_evidence)
    _print_section("Examples", (f"run {item.run_id}: {item.source_file}:{item.source_line}" for item in why.examples))
    if why.examples:
        print_result(f"  All of them, with their calls: curator review evidence {proposal.proposal_id}")
    _print_section("Sources, handled" if proposal.decided_at else "Sources", why.source_ids)
    budget = map(": ".join, formatting.format_budget(proposal.budget).items())
    _print_section("Budget", filter(None, [*budget, proposal.budget.budget_basis]))


def print_evidence(proposal: Proposal, evidence: EvidencePage) -> None:
    print_result(f"{proposal.proposal_id}  {proposal.card.kind}: {' '.join(proposal.card.title.split())}")
    for heading, occurrences, total in (
        ("For", evidence.supporting, evidence.supporting_count),
        ("Against", evidence.counterexamples, evidence.counterexample_count),
    ):
        shown = f", of which the newest {len(occurrences):,}" if len(occurrences) < total else ""
        print_result(f"\n{heading}: {formatting.pluralize(total, 'run')}{shown}")
        for occurrence in occurrences:
            day = f"{occurrence.started_at:%Y-%m-%d} " if occurrence.started_at else ""
            location = f"{day}run {occurrence.run_id}: {occurrence.source_file}:{occurrence.source_line}"
            print_result(f"\n  {' '.join(location.split())}")
            for label, text in _list_excerpt_lines(occurrence):
                print_result(f"    {label:10} {' '.join(text.split())}")


def _list_excerpt_lines(occurrence: Occurrence) -> Iterator[tuple[str, str]]:
    yield from ((label, text) for label in ("note", "request") if (text := getattr(occurrence, label)))
    for call in filter(None, (occurrence.call, *occurrence.following, occurrence.recovery)):
        yield call.outcome, call.text or call.tool
        if call.error:
            yield "  error", call.error
    if any(part.change != "same" for part in occurrence.difference):
        yield "difference", "".join(_DIFF_MARKS[part.change].format(part.text) for part in occurrence.difference)


def print_history(entries: Sequence[AuditEntry]) -> None:
    rows = []
    for entry in entries:
        timestamp, actor = f"{entry.decided_at:%Y-%m-%d %H:%M:%S}", f"{entry.actor} ({entry.role})"
        action = f"{entry.action} (undone)" if entry.is_undone else entry.action
        rows.append((timestamp, actor, action, entry.proposal_id or entry.subject, entry.text_hash, entry.reason))
    print_table(("when (UTC)", "who", "action", "on", "text hash", "reason"), rows)


def _format_status(proposal: Proposal) -> str:
    return formatting.format_status(proposal) + (", flagged" if proposal.flag else "")


def _format_period(proposal: Proposal) -> str:
    first, last = proposal.first_seen_at, proposal.last_seen_at
    days = dict.fromkeys(f"{timestamp:%Y-%m-%d}" for timestamp in (first, last) if timestamp)
    return f", {' to '.join(days)}" if days else ""


def _print_quoted_text(heading: str, text: str) -> None:
    """Print `heading`, then `text` with `|` before each line so that it cannot imitate a section of the card."""
    print_result(f"\n{heading}\n" + textwrap.indent(text, "  | ", lambda _: True))


def _print_section(heading: str, lines: Iterable[str], *, always: bool = False) -> None:
    items = [f"  - {' '.join(line.split())}" for line in lines]
    if items or always:
        print_result("\n".join(["", heading, *items]))
