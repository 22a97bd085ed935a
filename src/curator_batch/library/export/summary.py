"""The pull-request description of an export. It has counts and dates, and no run ids, paths or log text."""

from collections.abc import Iterator, Sequence

from curator_batch.markdown import format_code, format_inline
from curator_batch.review.formatting import pluralize
from curator_batch.review.models import Proposal


def render_summary(added: Sequence[Proposal], removed_ids: Sequence[str], file_names: Sequence[str]) -> str:
    """Return a Markdown pull-request description of `added`, `removed_ids` and `file_names`, without private items."""
    sections = ["## Update agent instructions", "Each item was reviewed and approved in curator-batch."]
    if not file_names:
        sections[1] = "The instructions are up to date."
    for proposal in added:
        if not proposal.scope.user:
            evidence = "\n".join(f"- {line}" for line in _describe_evidence(proposal))
            sections += [f"### {format_inline(proposal.card.title)}", evidence]
    if removed_ids:
        sections += ["### Removed", ", ".join(map(format_code, removed_ids)) + ": no longer approved for this scope."]
    if file_names:
        sections.append("Files: " + ", ".join(map(format_code, file_names)))
    return "\n\n".join(sections) + "\n"


def _describe_evidence(proposal: Proposal) -> Iterator[str]:
    first, last, backtest = proposal.first_seen_at, proposal.last_seen_at, proposal.why.backtest
    if first and last:
        support = pluralize(proposal.support, "independent occurrence")
        yield f"Seen in {support}, from {first:%Y-%m-%d} to {last:%Y-%m-%d}."
    if backtest:
        yield f"Confirmations: {backtest.confirmation_count}. Counterexamples: {backtest.counterexample_count}."
    waste, cost = proposal.budget.est_weekly_waste_usd, proposal.budget.est_weekly_cost_usd
    if waste and cost is not None:
        yield f"The problem wastes about ${waste:.2f} a week; the text adds ${cost:.2f}."
    yield f"Origin: {proposal.origin}. Details: `curator review evidence {proposal.proposal_id}`."
