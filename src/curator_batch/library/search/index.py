"""An inverted index of library passages, partitioned by company and department."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import product
from typing import NamedTuple

from curator_batch.library.loading.entries import LibraryEntry
from curator_batch.library.terms import Terms, extract_terms
from curator_batch.scope import Scope

_EVERY_COMPANY = object()


class Passage(NamedTuple):
    entry: LibraryEntry
    text: str
    terms: Terms


class PassageIndex:
    def __init__(self, texts: Iterable[tuple[LibraryEntry, str]]) -> None:
        self._postings: dict[tuple[object, str | None, str], list[Passage]] = defaultdict(list)
        for entry, text in texts:
            passage = Passage(entry, text, extract_terms(text))
            company = _EVERY_COMPANY if entry.is_for_every_company else entry.scope.company
            for term in passage.terms:
                self._postings[company, entry.scope.department, term].append(passage)

    def find_passages(self, terms: Terms, scope: Scope) -> list[Passage]:
        """Return the passages that apply to `scope` and contain all of `terms`; none if `terms` is empty."""
        tenants = dict.fromkeys(product((scope.company, _EVERY_COMPANY), (scope.department, None)))
        return [
            passage
            for tenant in tenants
            for passage in min((self._postings.get((*tenant, term), []) for term in terms), key=len, default=[])
            if terms <= passage.terms and passage.entry.applies_to(scope)
        ]
