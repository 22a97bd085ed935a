"""The commands of reviewers and operators with 10,000 proposals, against the same with 100. A tenth are approved."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.long_queue import create_home
from benchmarks.timing import Ratio, time_curator
from curator_batch.review import queries
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.store import open_store

DEPARTMENT = ("--department", "d0")
COMMANDS = {
    "`review list`": ("review", "list"),
    "`review list --limit 20`": ("review", "list", "--limit", "20"),
    "`review show`": ("review", "show", "{id}"),
    "`review edit`": ("review", "edit", "{id}", "--body", "Another text."),
    "`review approve`": ("review", "approve", "{id}"),
    "`review promote`": ("review", "promote", "{id}"),
    "`review bulk snooze` of half the queue": ("review", "bulk", "snooze", *DEPARTMENT, "--yes"),
    "`review undo` of that": ("review", "undo"),
    "`review history`": ("review", "history"),
    "`propose`": ("propose", "--kind", "rule", "--text", "Ask first.", *DEPARTMENT),
    "`export`": ("export", "{home}-export", *DEPARTMENT),
    "`export` again": ("export", "{home}-export", *DEPARTMENT),
    "`recipes export`": ("recipes", "export", *DEPARTMENT),
    "`token create`": ("token", "create", "lead", "--role", "admin"),
    "`budget`": ("budget",),
    "`effects`": ("effects",),
    "`query`": ("query", "select count(*) from proposals"),
    "`publish`": ("publish",),
    "`enable`": ("enable", "--yes"),
    "`sweep` after decisions, with its digests": ("sweep",),
    "`backup`": ("backup", "{home}-backup"),
    "`restore`": ("--home", "{home}-restored", "--config", "/dev/null", "restore", "{home}-backup"),
    "`forget`": ("forget", "--run", "r-0", "--yes"),
}


def measure(scratch: Path) -> Iterator[Ratio]:
    """Most of them change the store, so each is run once."""
    small_timings, large_timings = (list(_time_commands(scratch / f"commands-{size}", size)) for size in (100, 10_000))
    for name, small, large in zip(COMMANDS, small_timings, large_timings, strict=True):
        yield Ratio(f"{name}, 10,000 proposals", large, "100", small)


def _time_commands(home: Path, size: int) -> Iterator[float]:
    with create_home(home, size, size // 10) as settings:
        with open_store(settings) as store:
            [middle] = queries.find_proposals(
                store, get_operator(), queries.ProposalFilter("pending"), limit=1, offset=size // 2
            )
        for arguments in COMMANDS.values():
            yield time_curator(home, *(word.format(id=middle.proposal_id, home=home) for word in arguments)).seconds
