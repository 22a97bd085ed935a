"""Formats a proposal's scope, support and budget for the terminal and the review page."""

from curator_batch.cards import Backtest, Budget
from curator_batch.review.models import Proposal
from curator_batch.scope import Scope

ORIGIN_LABELS = {
    "mined": "mined from runs",
    "memory": "from agents' notes",
    "feedback": "from feedback",
    "prompt_edit": "from prompt edits",
    "submission": "submitted",
    "upkeep": "library upkeep",
    "digest": "knowledge digest",
    "recipe": "recipe",
}
ACTION_LABELS = {
    "approve": "approved",
    "reject": "rejected",
    "snooze": "snoozed",
    "edit": "edited",
    "merge": "merged",
    "retire": "retired",
    "promote": "promoted",
    "submit": "submitted",
    "undo": "undone",
    "withdraw": "withdrawn",
    "flag": "flagged",
    "wake": "back from snooze",
    "offer": "proposed anew",
    "erase": "erased",
    "rename": "moved to its project's new name",
    "unflag": "no longer flagged",
}


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_scope(scope: Scope) -> str:
    """Return a description of the users and agents that `scope` covers."""
    if scope.user:
        audience = "Private: only this user"
    elif scope.department:
        audience = f"Department {scope}"
    else:
        audience = f"Everyone in {scope.company}" if scope.company else "Everyone"
    restrictions = " and ".join(_list_restrictions(scope))
    return f"{audience}, limited to {restrictions}" if restrictions else audience


def format_short_scope(scope: Scope) -> str:
    """Return `scope` in a form that fits a table column."""
    restrictions = [*_list_restrictions(scope), *["private"] * bool(scope.user)]
    return ", ".join([str(scope), *restrictions] if scope.company or scope.department else restrictions) or str(scope)


def is_company_wide(scope: Scope) -> bool:
    return scope == Scope(scope.company)


def _list_restrictions(scope: Scope) -> list[str]:
    return [f"{name} {getattr(scope, name)}" for name in ("project", "agent") if getattr(scope, name)]


def format_support(proposal: Proposal) -> str:
    return pluralize(proposal.support, "independent occurrence" if proposal.origin == "mined" else "source")


def format_backtest(backtest: Backtest) -> dict[str, str]:
    """Return the formatted fields of `backtest`, keyed by label. Counts are independent occurrences."""
    last_confirmed_at = backtest.last_confirmed_at
    return {
        "Confirmations": f"{backtest.confirmation_count:,}",
        "Counterexamples": f"{backtest.counterexample_count:,}",
        "Last confirmed": f"{last_confirmed_at:%Y-%m-%d}" if last_confirmed_at else "no dated run",
        "Agreement, lower bound": f"{backtest.confidence:.0%}",
    }


def format_usd(amount: float | None) -> str:
    """Return `amount` in dollars. An unknown or very small amount is never shown as zero."""
    if amount is None:
        return "unknown"
    if 0 < amount < 0.0001:
        return "< $0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def format_percent(rate: float | None) -> str:
    return "?" if rate is None else f"{rate:.1%}" if 0 < rate < 0.1 else f"{rate:.0%}"


def format_budget(budget: Budget) -> dict[str, str]:
    return {
        "Size": "unknown" if budget.est_tokens is None else pluralize(budget.est_tokens, "token"),
        "Cost to carry, a week": format_usd(budget.est_weekly_cost_usd),
        "Most it can save, a week": format_usd(budget.est_weekly_waste_usd),
        "To have a model word it": format_usd(budget.est_draft_usd),
    }


def format_fraction(count: int, total: int) -> str:
    return f"{count:,} of {total:,}"


def format_status(proposal: Proposal) -> str:
    """Return the status of `proposal` with its snooze date, merge target or pending revision."""
    if proposal.status == "snoozed":
        return f"snoozed until {proposal.snoozed_until:%Y-%m-%d}"
    if proposal.status == "merged":
        return f"merged into {proposal.merged_into}"
    return "pending revision" if proposal.status == "pending" and proposal.approved_hash else proposal.status
