"""Converts a report to tables of text for the Markdown, HTML and overview renderers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import NamedTuple
from urllib.parse import urlencode

from curator_batch.cluster.costs import IDLE_TIMEOUT_MINUTES
from curator_batch.report.models import CardReference, DatedChange, ErrorType, Failure, Selection, Usage, UsageReport
from curator_batch.review.formatting import format_percent, format_usd, pluralize

DIMENSION_TITLES = {
    "project": "Repository",
    "model": "Model",
    "agent_version": "Agent version",
    "workflow": "Workflow",
    "error_type": "Error type",
}
METHOD = (
    "Spend is logged tokens at the list prices of each run's day; a run counts under its main model. "
    "Waste is failed calls, their retries, and calls repeated with the same input and result and no edit in between, "
    "each at the mean cost of one model request of its run. A routine failure, such as a red test, has no retry. "
    f"Time is model and tool time, with a call limited to {IDLE_TIMEOUT_MINUTES} minutes and longer pauses left out; "
    "sub-agents add their own."
)


class Text(NamedTuple):
    """Unescaped plain text with an optional link."""

    text: str
    url: str | None = None
    is_code: bool = False


type Cell = str | Sequence[Text]  # a string is a formatted number or a fixed label, and is not escaped


class Row(NamedTuple):
    cells: Sequence[Cell]
    examples: Sequence[Failure] = ()


class Table(NamedTuple):
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Row]


def format_duration(milliseconds: int | None) -> str:
    if milliseconds is None:
        return "unknown"
    seconds = milliseconds / 1000
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:,.1f} h"


def format_failure_rate(usage: Usage) -> str:
    known = usage.known_outcome_count
    return f"{usage.failed_count:,} of {known:,} known" if known else "unknown"


def describe_totals(report: UsageReport) -> str:
    total, coverage = report.total, report.coverage
    days = f" from {coverage.first_day} to {coverage.last_day}" if coverage.last_day else ""
    share = f" ({format_percent(total.waste_usd / total.cost_usd)})" if total.waste_usd and total.cost_usd else ""
    return (
        f"{pluralize(total.item_count, 'run')}{days}. Spend: {format_usd(total.cost_usd)}. "
        f"Time: {format_duration(total.active_ms)}. Waste: {format_usd(total.waste_usd)}{share} and "
        f"{format_duration(total.wasted_ms)}, in {coverage.wasted_call_count:,} of {coverage.call_count:,} calls. "
        f"Failed runs: {format_failure_rate(total)}."
    )


def describe_method(report: UsageReport) -> str:
    gaps = {
        "no cost": report.coverage.unpriced_run_count,
        "an estimated token count or price": report.coverage.estimated_run_count,
        "no time": report.coverage.untimed_run_count,
        "no date": report.coverage.undated_run_count,
    }
    return " ".join([METHOD, *(f"Runs with {gap}: {count:,}." for gap, count in gaps.items() if count)])


@dataclass(frozen=True)
class Layout:
    page_url: str  # the review page's origin; empty on the page itself
    selection: Selection
    has_log_text: bool = True  # False for copies that `forget` cannot reach: ids replace causes, workflows and titles

    def build_tables(self, report: UsageReport) -> list[Table]:
        return [
            self._build_error_table(report, report.error_types, "Costliest failures", "By error type, with retries."),
            self._build_error_table(
                report, report.uncovered, "Costly failures with no card", "Routine and transient ones are left out."
            ),
            self._build_change_table(report),
            *(self._build_usage_table(dimension, rows) for dimension, rows in report.usage.items()),
            *(self._build_audit_tables(report) if report.instruction_files and self.has_log_text else ()),
        ]

    def link_cards(self, cards: Iterable[CardReference]) -> list[Text]:
        return [
            Text(
                f"{card.title if self.has_log_text else card.proposal_id} ({card.status})",
                f"{self.page_url}/proposals/{card.proposal_id}",
            )
            for card in cards
        ]

    def _link_failures(self, text: str, dimension: str, key: str, project: str | None = None) -> Text:
        query = {"by": dimension, "key": key, "department": self.selection.department}
        query["project"] = project or self.selection.project
        parameters = urlencode({name: value for name, value in query.items() if value is not None})
        return Text(text, f"{self.page_url}/overview/failures?{parameters}")

    def _link_error_type(self, row: ErrorType | DatedChange, project: str | None = None) -> list[Text]:
        if row.error_type_id is None:
            return [Text("All others")]
        name = (row.name if self.has_log_text else row.family) or row.error_type_id
        link = self._link_failures(name, "error_type", row.error_type_id, project)
        return [Text(row.tool, is_code=True), link] if row.tool else [link]

    def _build_error_table(self, report: UsageReport, error_types: list[ErrorType], title: str, note: str) -> Table:
        columns = ["Error type", "Where", "Failures", "Occurrences", "Waste", "Time lost", "Cards"]
        width = len(columns) - (not any(row.cards for row in error_types))
        rows = []
        for row in error_types:
            suffix = f" and {len(row.projects) - 2} more" if len(row.projects) > 2 else ""
            cells: list[Cell] = [
                self._link_error_type(row) + [Text("(routine)")] * row.is_routine,
                [Text(", ".join(row.projects[:2]) + suffix or row.department or "")],
                f"{row.failure_count:,}",
                f"{row.occurrence_count:,}",
                format_usd(row.waste_usd),
                format_duration(row.wasted_ms),
                self.link_cards(row.cards),
            ]
            rows.append(Row(cells[:width], report.examples.get(row.error_type_id or "", ())))
        return Table(title, note, columns[:width], rows)

    def _build_change_table(self, report: UsageReport) -> Table:
        rows = []
        for change in report.changes:
            onset = filter(None, (change.since_day, change.since_model, change.since_agent_version))
            labels = [[Text(label)] for label in (change.project or "", change.trend, ", ".join(map(str, onset)))]
            previous = f"{change.previous_count:,} of {change.previous_total:,}"
            current = f"{change.current_count:,} of {change.current_total:,}"
            rows.append(Row([self._link_error_type(change, change.project), *labels, previous, current]))
        columns = ("Error type", "Repository", "Change", "Since", "Before", "Now")
        return Table("New, rising and gone", _describe_periods(report), columns, rows)

    def _build_usage_table(self, dimension: str, usages: list[Usage]) -> Table:
        title, is_workflow = DIMENSION_TITLES[dimension], dimension == "workflow"
        rows = []
        for usage in usages:
            name = (usage.key if is_workflow and not self.has_log_text else usage.name) or "Not logged"
            cells: list[Cell] = [
                [Text("All others") if usage.key is None else self._link_failures(name, dimension, usage.key)],
                f"{usage.item_count:,}",
                format_failure_rate(usage),
                format_usd(usage.cost_usd),
                format_duration(usage.active_ms),
                format_usd(usage.waste_usd),
                format_duration(usage.wasted_ms),
            ]
            rows.append(Row(cells))
        columns = (title, "Episodes" if is_workflow else "Runs", "Failed", "Spend", "Time", "Waste", "Time lost")
        return Table(f"By {title.lower()}", "", columns, rows)

    def _build_audit_tables(self, report: UsageReport) -> list[Table]:
        findings, files = [], []
        for finding in report.instructions:
            location = f"{finding.file}:{finding.line}" if finding.line else finding.file
            cells: list[Cell] = [
                [Text(finding.text, is_code=finding.line is not None)],
                [Text(finding.project or ""), Text(location)],
                [Text(finding.status)],
                f"{finding.failure_count or 0:,}",
                [Text(finding.alternative, is_code=True)] if finding.alternative else [],
                self.link_cards(finding.cards),
            ]
            findings.append(Row(cells))
        for row in report.instruction_files:
            cost = format_usd(row.est_weekly_cost_usd)
            files.append(Row([[Text(row.file)], [Text(row.project or "")], f"{row.est_tokens:,}", cost]))
        title, note = "Instructions that fail or are not followed", "Counts are independent occurrences."
        return [
            Table(title, note, ("Instruction", "Where", "Status", "Failed", "Runs use", "Cards"), findings),
            Table("Instruction files", "", ("File", "Repository", "Tokens", "Cost a week"), files),
        ]


def _describe_periods(report: UsageReport) -> str:
    if not (last_day := report.coverage.last_day):
        return "The runs have no dates."
    period = timedelta(report.period_days)
    summaries = []
    for end in (last_day, last_day - period):
        days = [day for day in report.days if end - period < day.day <= end]
        costs = [day.cost_usd for day in days if day.cost_usd is not None]
        waste = sum(day.waste_usd or 0 for day in days)
        amounts = f", {format_usd(sum(costs))} spent, {format_usd(waste)} wasted" if costs else ""
        summaries.append(pluralize(sum(day.run_count for day in days), "run") + amounts)
    return (
        f"The {pluralize(report.period_days, 'day')} to {last_day}: {summaries[0]}. The period before: {summaries[1]}. "
        "Counts are independent occurrences."
    )
