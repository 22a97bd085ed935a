"""Formats existing cards and instructions for a pack, so that the model does not duplicate them."""

from collections.abc import Sequence

from sqlalchemy import select

from curator_batch.curation.grounding import is_injection
from curator_batch.curation.pack import select_fitting_lines
from curator_batch.evidence.masking import truncate_text
from curator_batch.library.loading.entries import SkillLibrary
from curator_batch.markdown import collapse_whitespace
from curator_batch.prices import estimate_token_count
from curator_batch.redaction import Redactor
from curator_batch.review import queries
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.models import Proposal
from curator_batch.review.storage.audit import WITH_REASONS
from curator_batch.review.storage.rows import select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import decisions, reasons
from curator_batch.scope import Scope

_MAX_BODY_CHARS = 700
_STATUS_GROUPS = {"Rejected": ("rejected", "retired"), "Pending": ("pending", "snoozed"), "Approved": ("approved",)}


def find_shared_proposals(store: Store, scope: Scope) -> list[Proposal]:
    """Return the non-private proposals of `scope`'s department that apply to its project or agent."""
    query = queries.ProposalFilter(company=scope.company or "", department=scope.department or "")
    return [
        proposal
        for proposal in queries.find_proposals(store, SYSTEM, query, ranked=False)
        if not proposal.scope.user
        and proposal.scope.project in (None, scope.project)
        and (scope.project or proposal.scope.agent in (None, scope.agent))
    ]


def describe_context(store: Store, library: SkillLibrary, scope: Scope, redact: Redactor, max_tokens: int) -> str:
    proposals = find_shared_proposals(store, scope)
    rejection_reasons = _fetch_rejection_reasons(store, [card for card in proposals if card.status == "rejected"])
    sections = {
        f"{heading} cards": [
            _describe_proposal(proposal, scope, rejection_reasons.get(proposal.proposal_id), redact)
            for proposal in proposals
            if proposal.status in statuses and not is_injection(proposal.card.body)
        ]
        for heading, statuses in _STATUS_GROUPS.items()
    }
    entries = [entry for entry in library.get_entries([]) if entry.applies_to(scope) and not entry.proposal_id]
    texts = [f"Skill {entry.name}: {entry.description}" if entry.name else entry.text for entry in entries]
    lines = (collapse_whitespace(line) for text in texts for line in redact(text).splitlines())
    sections["The team's instructions"] = [f"> {line}" for line in lines if line]
    parts, remaining = [], max_tokens
    for index, (heading, section_lines) in enumerate(filled := [pair for pair in sections.items() if pair[1]]):
        shown = select_fitting_lines(section_lines, remaining if index == len(filled) - 1 else remaining * 2 // 3)
        omitted = [f"({count} more lines did not fit.)"] if (count := len(section_lines) - len(shown)) else []
        parts.append("\n".join([f"## {heading}\n", *shown, *omitted]))
        remaining -= estimate_token_count(parts[-1])
    return "\n\n".join(parts)


def _describe_proposal(proposal: Proposal, scope: Scope, reason: str | None, redact: Redactor) -> str:
    card = proposal.card
    body = truncate_text(collapse_whitespace(redact(card.body)), _MAX_BODY_CHARS)
    note = "" if proposal.scope.project == scope.project else ", shared by several projects: not yours to replace"
    line = f"- {proposal.proposal_id} ({card.kind}, {proposal.support}x{note}) {redact(card.title)}: {body}"
    return collapse_whitespace(f"{line} REVIEWER: {redact(reason)}" if reason else line)


def _fetch_rejection_reasons(store: Store, proposals: Sequence[Proposal]) -> dict[str, str]:
    query = select(reasons).select_from(WITH_REASONS).where(decisions.c.action == "reject")
    with store.begin_read() as connection:
        proposal_ids = [proposal.proposal_id for proposal in proposals]
        rows = select_where_in(connection, query.order_by(decisions.c.decision_id), reasons.c.proposal_id, proposal_ids)
    return {row["proposal_id"]: row["reason"] for row in rows}
