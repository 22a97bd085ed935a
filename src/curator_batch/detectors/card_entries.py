"""Helpers for cards that quote or list several entries."""

from collections.abc import Callable, Iterable

from curator_batch.claims import Key
from curator_batch.detectors.candidate import History
from curator_batch.scope import Scope


def partition_entries[T](
    history: History, detector: str, scope: Scope, entries: Iterable[T], get_keys: Callable[[T], Iterable[Key]]
) -> dict[str | None, list[T]]:
    """Group `entries` by the id of the decided proposal that owns one of their keys, or by None if there is none.

    An approved card is immutable and a rejected card is not proposed again, so a later entry needs a new card.
    """
    groups: dict[str | None, list[T]] = {}
    for entry in entries:
        owners = (history.find_decided_proposal(detector, scope, key) for key in get_keys(entry))
        groups.setdefault(next(filter(None, owners), None), []).append(entry)
    return groups


def format_headline(text: str, max_chars: int = 90) -> str:
    """Return the first line of `text`, cut to `max_chars` between words. Joining lines could merge two commands."""
    first_line, _, rest = text.strip().partition("\n")
    line = " ".join(first_line.split())
    if len(line) > max_chars:
        return (line[:max_chars].rpartition(" ")[0] or line[:max_chars]) + " …"
    return line + " …" * bool(rest)
