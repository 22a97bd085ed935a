"""Compares two cards by the tools, commands and identifiers that they name, independently of their wording."""

import re
from functools import cached_property

from curator_batch.library.terms import extract_negated_terms, extract_span_terms, extract_terms, has_negation
from curator_batch.parsing.shell import parse_script
from curator_batch.parsing.steps import get_step

_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_NUMBERED_STEP = re.compile(r"^\d+\. [^`\n]*`([^`\n]+)`", re.MULTILINE)
_PLACEHOLDER = re.compile(r"<(\w+)>")


class CardNames:
    def __init__(self, title: str, body: str, project: str | None) -> None:
        self.title, self.body = title.replace(f"`{project}`", ""), body

    @cached_property
    def terms(self) -> frozenset[str]:
        return extract_terms(f"{self.title}\n{self.body}")

    @cached_property
    def names(self) -> set[str]:
        return set(map(normalize_name, _CODE_SPAN.findall(f"{self.title}\n{self.body}")))

    @cached_property
    def subjects(self) -> set[str]:
        """The names in `title`, or else in the last numbered step, since different procedures share first steps."""
        return set(map(normalize_name, _CODE_SPAN.findall(self.title) or _NUMBERED_STEP.findall(self.body)[-1:]))

    @cached_property
    def polarity(self) -> tuple[bool, frozenset[str]]:
        return has_negation(self.title), extract_negated_terms(self.title)

    def get_subject_share(self, other: CardNames) -> float:
        """Return the share of `subjects` that are in `other.names`."""
        return len(self.subjects & other.names) / (len(self.subjects) or 1)

    def get_span_share(self, other: CardNames) -> float:
        """Return the share of the code spans in `title` whose terms, including flags, are all in `other.terms`."""
        spans = set(extract_span_terms(self.title))
        return sum(span <= other.terms for span in spans) / len(spans) if spans else self.get_word_share(other)

    def get_word_share(self, other: CardNames) -> float:
        """Return the share of the terms of `title` that are in `other.terms`."""
        words = extract_terms(self.title)
        return len(words & other.terms) / (len(words) or 1)


def normalize_name(span: str) -> str:
    """Return `span` case-folded, with a command line reduced to its step name: `uv run pytest -q` gives `pytest`."""
    commands = parse_script(_PLACEHOLDER.sub(r"\1", span)) if " " in span else ()
    return (get_step(commands[-1]).name if commands else span).casefold()
