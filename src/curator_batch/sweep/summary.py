"""Formats a sweep's report as text."""

from curator_batch.review.formatting import pluralize
from curator_batch.sweep.report import Report

MAX_SHOWN_LINES = 5


def format_summary(report: Report) -> str:
    return "\n".join(
        [
            *format_read_summary(report),
            *format_result_summary(report),
            *([report.curation, *_truncate_lines(report.curated_packs)] if report.curation else []),
            *_format_warnings(report),
            *_format_next_steps(report),
        ]
    )


def format_read_summary(report: Report) -> list[str]:
    count = report.files_forgotten
    forgotten = [f"  {pluralize(count, 'file')} left unread after `curator forget`"] if count else []
    if not report.files_read:
        return [f"Nothing new: {pluralize(report.files_unchanged, 'file')} unchanged.", *forgotten]
    formats = f" ({', '.join(report.formats)})" if report.formats else ""
    logs = pluralize(report.files_read - report.files_skipped, "file")
    other_counts = (
        (report.files_unchanged, "file", "unchanged"),
        (report.files_skipped, "file", "skipped as empty or no log"),
        (report.runs_replaced, "record", "replaced by another of the same id"),
        (report.rejects, "record", "rejected"),
    )
    parts = [f"Read {pluralize(report.runs_read, 'run')} from {logs}{formats}"]
    parts += [f"{pluralize(number, noun)} {outcome}" for number, noun, outcome in other_counts if number]
    notes = list(report.unread)
    if report.calls_without_results:
        notes.append(
            f"{pluralize(report.calls_without_results, 'call')} came without results, so their errors cannot be read; "
            "have the agent's tracing record content"
        )
    return ["; ".join(parts) + ".", *(f"  {line}" for line in notes), *forgotten]


def format_result_summary(report: Report) -> list[str]:
    older = report.all_runs - report.window_runs
    counts = {"run": report.window_runs, "call": report.calls, "failure": report.failures}
    window = ", ".join(pluralize(count, noun) for noun, count in counts.items())
    verb = "would be new" if report.is_dry_run else "new"
    withdrawn = f", {report.withdrawn:,} withdrawn" if report.withdrawn else ""
    outside = f" ({older:,} outside it; see window_days)" if older else ""
    return [
        f"On those days: {window}." if report.is_backfill else f"In the window: {window}{outside}.",
        f"Found {pluralize(report.patterns, 'recurring pattern')}, and held back {report.held_back:,}.",
        f"Proposals: {report.new_proposals:,} {verb}{withdrawn}, {report.pending:,} pending.",
        *_truncate_lines(report.best_new),
    ]


def _format_warnings(report: Report) -> list[str]:
    for_operator = ["For the operator:", *_truncate_lines(report.for_operator)] if report.for_operator else []
    return [*for_operator, *(f"Warning: {line}" for line in report.drift)]


def _format_next_steps(report: Report) -> list[str]:
    if report.is_dry_run:
        return ["This was a dry run: nothing was stored."]
    steps = (
        (report.pending, "curator review list"),
        (
            report.runs_read and not (report.curation or report.is_backfill),
            "curator curate --prepare DIR  # have a model find the lessons in what people typed",
        ),
        (
            report.held_back,
            'curator query "select title, held_back_reason from patterns where held_back_reason is not null"',
        ),
        (
            report.all_runs > 2 * report.window_runs and not report.is_backfill,
            "curator backfill --from DAY --to DAY  # most runs are outside the window",
        ),
        (report.rejects, 'curator query "from rejects"'),
        (
            report.files_skipped,
            'curator query "select source_file, skipped_reason from files where skipped_reason is not null"',
        ),
    )
    return ["Next:", *([f"  {command}" for number, command in steps if number] or ["  curator status"])]


def _truncate_lines(lines: list[str]) -> list[str]:
    more = [f"  and {len(lines) - MAX_SHOWN_LINES:,} more"] if len(lines) > MAX_SHOWN_LINES else []
    return [*(f"  {line}" for line in lines[:MAX_SHOWN_LINES]), *more]
