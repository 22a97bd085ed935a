"""Formats lists of phrases or code spans for use in a sentence."""

from collections.abc import Iterable, Sequence

from curator_batch.markdown import format_code


def join_phrases(phrases: Iterable[str], conjunction: str = "and") -> str:
    *head, last = list(dict.fromkeys(phrases)) or [""]
    return f"{', '.join(head)} {conjunction} {last}" if head else last


def join_code(texts: Iterable[str], conjunction: str = "and") -> str:
    return join_phrases(map(format_code, texts), conjunction)


def abbreviate_code(texts: Sequence[str], max_count: int = 2) -> str:
    """Join `texts` as code spans, summarizing two or more beyond `max_count` as a count: "`a`, `b` and 4 more"."""
    other_count = len(texts) - max_count
    if other_count < 2:
        return join_code(texts)
    return join_phrases([*map(format_code, texts[:max_count]), f"{other_count} more"])
