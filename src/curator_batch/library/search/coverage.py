"""Finds the library passage that already states a lesson, by the commands, names and words that they share.

A false match suppresses a new lesson and costs more than a duplicate, so a passage must contain the whole advice.
"""

import re
from collections.abc import Iterator, Sequence

from curator_batch.cards import Draft
from curator_batch.claims import InstructionClaim
from curator_batch.library.loading.entries import LibraryEntry
from curator_batch.library.search.index import Passage, PassageIndex
from curator_batch.library.search.skills import get_custom_tool_terms, matches_card_topic
from curator_batch.library.terms import (
    Terms,
    compute_overlap,
    extract_code_terms,
    extract_negated_terms,
    extract_span_terms,
    extract_steps,
    extract_terms,
    has_negation,
    split_passages,
)
from curator_batch.review.matching import compute_scoped_fingerprint
from curator_batch.scope import Scope

MIN_COPY_OVERLAP, MIN_PARAPHRASE_OVERLAP = 0.85, 0.75  # shares of a card's terms
MIN_MESSAGE_TERMS = 2  # a code span with fewer terms of its own is a name, not an error message
MIN_FACT_NAMES = 4  # this many matching code terms identify a fact, regardless of the other words
_SERIES_SEPARATOR = re.compile(r"`(?:,| and| or) `")
_INCIDENTAL_WORD = re.compile(r"<\w+>|-q|--quiet|-v|--verbose")


class CoverageIndex:
    def __init__(self, entries: Sequence[LibraryEntry]) -> None:
        self._by_fingerprint = {fingerprint: entry for entry in entries for fingerprint in entry.fingerprints}
        self._documents = PassageIndex((entry, f"{entry.description}\n\n{entry.body}") for entry in entries)
        handwritten = [entry for entry in entries if entry.is_handwritten]  # these may state a lesson in other words
        self._sections = PassageIndex((entry, text) for entry in handwritten for text in _split_sections(entry))
        self._passages = PassageIndex((entry, text) for entry in handwritten for text in split_passages(entry.body))

    def find_covering_entry(self, draft: Draft) -> LibraryEntry | None:
        for fingerprint in draft.fingerprints:
            if entry := self._by_fingerprint.get(compute_scoped_fingerprint(draft.scope, fingerprint)):
                return entry
        finders = [self._find_copies]
        if draft.detector == InstructionClaim.claim_type:
            finders.append(self._find_instruction_passages)
        elif draft.origin == "mined":  # only a template's title is known to hold its whole advice
            by_kind = {
                "skill": self._find_procedure_passages,
                "rule": self._find_rule_passages,
                "knowledge": self._find_fact_passages,
            }
            finders.append(by_kind[draft.card.kind])
        return next((passage.entry for find in finders for passage in find(draft)), None)

    def find_command(self, command: str, directory: str, scope: Scope) -> LibraryEntry | None:
        """Return a non-skill entry for `scope` with a passage that contains `command` and `directory`, or None."""
        words = " ".join(word for word in command.split() if not _INCIDENTAL_WORD.fullmatch(word))
        pattern = re.compile(rf"(?m)(?:^|[`$]|&& )\s*{re.escape(words)}(?![\w:./-])")
        for entry, text, _ in self._passages.find_passages(extract_terms(words), scope):
            is_advised = not extract_terms(words) & extract_negated_terms(text)
            if is_advised and not entry.name and directory.rstrip("/") in text and pattern.search(text):
                return entry
        return None

    def _find_copies(self, draft: Draft) -> Iterator[Passage]:
        """Yield the entries that contain a near-verbatim copy of every passage in the body of `draft`."""
        body = draft.card.body
        terms, required_terms = extract_terms(body), _extract_exact_terms(body)
        for document in self._documents.find_passages(required_terms or terms, draft.scope):
            # A mined skill is loaded only for its own task, whereas a rule applies to all tasks.
            is_conditional = draft.card.kind != "skill" and document.entry.name and not document.entry.is_handwritten
            if compute_overlap(terms, document.terms) >= MIN_COPY_OVERLAP and not is_conditional:
                passages, parts = split_passages(document.text), split_passages(body)
                if all(any(_is_restated(part, other, MIN_COPY_OVERLAP) for other in passages) for part in parts):
                    yield document

    def _find_instruction_passages(self, draft: Draft) -> Iterator[Passage]:
        for term in sorted(extract_terms(draft.card.body)):
            for passage in self._passages.find_passages(frozenset([term]), draft.scope):
                sentences = re.split(r"(?<=[.!?;])\**\s+", " ".join(passage.text.split()))
                if any(_is_restated(draft.card.body, sentence, MIN_PARAPHRASE_OVERLAP) for sentence in sentences):
                    yield passage

    def _find_procedure_passages(self, draft: Draft) -> Iterator[Passage]:
        steps = extract_steps(draft.card.body)
        sections = self._sections.find_passages(frozenset().union(*steps), draft.scope) if len(steps) > 1 else ()
        return (section for section in sections if matches_card_topic(draft.card, section))

    def _find_rule_passages(self, draft: Draft) -> Iterator[Passage]:
        """Yield the passages that contain all title terms of `draft`, or quote its error message and tool."""
        card, tool_terms = draft.card, get_custom_tool_terms(draft)
        code_terms = extract_code_terms(card.title)
        # A tool, an argument and its format identify the lesson, regardless of the other words.
        is_specific = tool_terms and len(set(extract_span_terms(_SERIES_SEPARATOR.sub(" ", card.title)))) >= 3
        terms = code_terms if is_specific else extract_terms(card.title)
        for passage in self._passages.find_passages(terms, draft.scope) if code_terms and len(terms) > 1 else ():
            # A code block lists commands without relating them.
            is_stated = tool_terms or terms <= extract_terms(passage.text.partition("```")[0])
            if is_stated and not _is_contradiction(f"{card.title}\n{card.body}", passage.text):
                yield passage
        for message in extract_span_terms(card.body) if tool_terms else ():
            if len(message - code_terms) >= MIN_MESSAGE_TERMS:
                yield from self._passages.find_passages(message | tool_terms, draft.scope)

    def _find_fact_passages(self, draft: Draft) -> Iterator[Passage]:
        card = draft.card
        code_terms, subjects = extract_code_terms(card.body), extract_terms(" ".join(draft.watch.subjects))
        if len(code_terms) >= MIN_FACT_NAMES:
            yield from self._sections.find_passages(code_terms, draft.scope)
        statement = extract_terms(card.title) - code_terms
        for passage in self._passages.find_passages(code_terms, draft.scope) if subjects else ():
            is_negated = subjects <= extract_negated_terms(passage.text)
            is_stated = statement and compute_overlap(statement, passage.terms) >= 0.5
            if (is_negated or is_stated) and not _is_contradiction(card.body, passage.text):
                yield passage


def _split_sections(entry: LibraryEntry) -> list[str]:
    """Return the sections of `entry`: one for a skill, or one per level 1 or 2 heading for other text."""
    return [f"{entry.description}\n{entry.body}"] if entry.name else re.split(r"\n(?=#{1,2} )", entry.body)


def _extract_exact_terms(text: str) -> Terms:
    """Return the code terms and numbers in `text`, which a paraphrase must contain unchanged."""
    return extract_code_terms(text) | {term for term in extract_terms(text) if term[0].isdigit()}


def _is_restated(text: str, other: str, min_overlap: float) -> bool:
    other = other if "```" in text else other.partition("```")[0]
    other_terms = extract_terms(other)
    has_exact_terms = _extract_exact_terms(text) <= other_terms
    is_similar = has_exact_terms and compute_overlap(extract_terms(text), other_terms) >= min_overlap
    return is_similar and has_negation(text) == has_negation(other) and not _is_contradiction(text, other)


def _is_contradiction(text: str, other: str) -> bool:
    """Return True if `text` and `other` negate different shared terms: "use A, not B" against "use B, not A"."""
    shared = extract_terms(text) & extract_terms(other)
    negated, other_negated = extract_negated_terms(text) & shared, extract_negated_terms(other) & shared
    return bool(negated and other_negated and not negated & other_negated)
