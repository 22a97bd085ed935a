"""Detects standing instructions that the users of one project repeat in nearly identical wording."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from curator_batch.claims import InstructionClaim, Key, Trial
from curator_batch.detectors.candidate import History
from curator_batch.distill.instructions import is_persistent_instruction
from curator_batch.distill.statements import Statement, get_affirmed_clauses, normalize_statement
from curator_batch.settings.tailoring import RULE_OF_THREE

_MIN_SHARED_TERMS = 3
_QUALIFIERS = frozenset(normalize_statement("unless except if when only without before after until").affirmed)


class _Mention(NamedTuple):
    scope_key: int
    project: str | None
    sentence: str
    version_key: int
    line: int
    occurrence_key: int
    started_at: datetime


type _Groups = dict[Statement, list[_Mention]]


def detect_instructions(history: History) -> Iterator[InstructionClaim]:
    rows = history.db.fetch_records(_Mention, "instructions/mentions")
    for (scope_key, project), mentions in groupby(rows, lambda row: (row.scope_key, row.project)):
        groups = _group_mentions(mentions)
        recurring = {statement: group for statement, group in groups.items() if _is_recurring(group)}
        by_first_term: dict[str, list[Statement]] = {}
        for statement in groups:
            for term in {*statement.affirmed[:1], *statement.denied[:1]}:
                by_first_term.setdefault(term, []).append(statement)
        for statement, group in recurring.items():
            first_at, last_at = min(row.started_at for row in group), max(row.started_at for row in group)
            related = {other for terms in statement if terms for other in by_first_term[terms[0]]} - {statement}
            opposite = [row for other in related if _are_opposite_statements(statement, other) for row in groups[other]]
            variants = [
                recurring[other] for other in related & recurring.keys() if _are_variant_statements(statement, other)
            ]
            is_superseded = any(row.started_at >= last_at for row in opposite) or any(
                all(row.started_at > last_at for row in variant) for variant in variants
            )
            yield InstructionClaim(
                scope=replace(history.scopes[scope_key], project=project),
                keys=[Key(None, " ".join(statement.affirmed), " ".join(statement.denied))],
                sentence=group[0].sentence,
                trials=[Trial(row.version_key, None, row.line) for row in group]
                + [
                    Trial(row.version_key, None, row.line, True, False)
                    for row in opposite
                    if row.started_at >= first_at
                ],
                commands=get_affirmed_clauses(group[0].sentence),
                held_back_reason="superseded: users have since given a different instruction"
                if is_superseded
                else None,
            )


def _group_mentions(mentions: Iterator[_Mention]) -> _Groups:
    """Group `mentions` by normalized statement. A rare one joins a shorter one that it extends, which is quoted."""
    exact: _Groups = {}
    for mention in mentions:
        if is_persistent_instruction(mention.sentence):  # stored sentences may come from a less strict release
            exact.setdefault(normalize_statement(mention.sentence), []).append(mention)
    groups: _Groups = {}
    for statement in sorted(exact, key=lambda statement: len(statement.affirmed + statement.denied)):
        shorter = () if _is_recurring(exact[statement]) else _generate_shorter_statements(statement)
        groups.setdefault(next(filter(groups.__contains__, shorter), statement), []).extend(exact[statement])
    return groups


def _generate_shorter_statements(statement: Statement) -> Iterator[Statement]:
    """Yield `statement` without its `denied` terms, and without one or two final words not in `_QUALIFIERS`."""
    affirmed, denied = statement
    if affirmed and denied:
        yield Statement(affirmed, ())
    terms = denied or affirmed
    for count in range(1, min(2, len(terms) - _MIN_SHARED_TERMS) + 1):
        if all(term.isascii() and term.isalpha() and term not in _QUALIFIERS for term in terms[-count:]):
            yield Statement(affirmed, terms[:-count]) if denied else Statement(terms[:-count], ())


def _is_recurring(mentions: Collection[_Mention]) -> bool:
    return len({mention.occurrence_key for mention in mentions}) >= RULE_OF_THREE


def _are_opposite_statements(first: Statement, second: Statement) -> bool:
    return _is_either_a_prefix(first.affirmed, second.denied) or _is_either_a_prefix(first.denied, second.affirmed)


def _is_either_a_prefix(first: Sequence[str], second: Sequence[str]) -> bool:
    return bool(first and second) and all(map(str.__eq__, first, second, strict=False))


def _are_variant_statements(first: Statement, second: Statement) -> bool:
    """Return True if the affirmed terms of `first` and `second` differ in exactly one term, such as a branch name."""
    is_comparable = len(first.affirmed) == len(second.affirmed) > 2
    return is_comparable and sum(map(str.__ne__, first.affirmed, second.affirmed, strict=True)) == 1
