"""Checks the names and commands in a model's card against the evidence."""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from curator_batch.cards import Card
from curator_batch.curation.observations import Action, Observation
from curator_batch.library.risks import find_warnings
from curator_batch.parsing.programs import KNOWN
from curator_batch.parsing.shell import parse_script

_NEWEST_COUNT = 3
_WILDCARD = "PLACEHOLDER"
_INJECTION_WARNINGS = ("Reads as an instruction planted", "Runs what it downloads")
_FENCED_BLOCK = re.compile(r"^ *(?:```|~~~)[^\n`]*\n(.*?)(?:^ *(?:```|~~~)|\Z)", re.S | re.M)
_SPAN = re.compile(r"`+([^`\n]+)`+|(https?://[^\s)>]*[\w/]|(?<![\w-])--[a-z][\w-]+)")
_CLAUSE_END = re.compile(r"[.;:!?](?:\s|$)|\n|\s[—–-]\s|,\s(?=(?:but|so|then|use|run|call)\b)|\band (?=use|run)")
_NEGATION = re.compile(r"(?i)\b(?:not|never|no|instead of|rather than|avoid|without)\b|n['’]t\b")
_FALSE_NEGATION = re.compile(r"(?i)\b(?:forget|skip|omit|fail) to\b|\bwithout (?:first )?running\b|\bonly\b")
_FAILURE = re.compile(
    r"(?i)\b(?:fail|error|refus|reject|missing|denied|block|break|abort|exits?\b|not\b|no\b)|n['’]t\b"
)
_CONDITION = re.compile(r"(?i)^\W*(?:if|when|otherwise|plain|bare|a bare)\b[^,]*$")
_IMPERATIVE = re.compile(r"(?i)\b(?:run|rerun|use|call|execute|invoke)\s*$")
_PLACEHOLDER = re.compile(r"<[\w][\w ./|-]*>|…|\.\.\.(?!\w)(?<!/\.\.\.)")
_NOT_A_PROGRAM = re.compile(r"cd|export|-.*|/[\w:-]+")  # the last is an agent's slash command
_NAME = re.compile(r"[\w@$~.-][\w@$~./-]*")


class Span(NamedTuple):
    text: str
    is_prohibited: bool  # the card advises against it
    is_said_to_fail: bool
    follows_imperative: bool


def is_injection(text: str) -> bool:
    """Return True if `text` matches a prompt injection pattern."""
    warnings = find_warnings(Card(kind="rule", title="", body=text))
    return any(warning.startswith(_INJECTION_WARNINGS) for warning in warnings)


def is_negated(preceding_text: str) -> bool:
    """Return True if the last clause of `preceding_text` contains a negation that prohibits the text after it."""
    clause = _CLAUSE_END.split(preceding_text)[-1]
    if re.match(r"(?i)\W*(?:if|when)\b", clause):  # in "if it is not installed, run X" the condition is negated
        clause = clause.partition(",")[2]
    return bool(_NEGATION.search(clause)) and not _FALSE_NEGATION.search(clause)


def find_spans(markdown: str) -> Iterator[Span]:
    """Yield each code span and code block line in `markdown`, and each URL or long option in its prose."""
    text = _FENCED_BLOCK.sub(lambda block: "".join(f"run `{line}`\n" for line in block[1].splitlines()), markdown)
    prose = _SPAN.sub(lambda match: "_" * len(match[0]), text)
    for match in _SPAN.finditer(text):
        before, after = _CLAUSE_END.split(prose[: match.start()])[-1], _CLAUSE_END.split(prose[match.end() :])[0]
        is_condition, is_imperative = bool(_CONDITION.search(before)), bool(_IMPERATIVE.search(before))
        is_said_to_fail = not is_imperative and bool(is_condition or _FAILURE.search(f"{before} {after}"))
        if span := (match[1] or match[2]).strip():
            yield Span(span, is_negated(before), is_said_to_fail, is_imperative)


class Grounding:
    def __init__(self, observations: Sequence[Observation], context: str) -> None:
        self._observations, self._context = observations, context
        self._uses = [(call, action) for call in observations for action in call.actions]
        self._programs = {action.step.partition(" ")[0] for _, action in self._uses} | set(KNOWN)

    @cached_property
    def _trusted_text(self) -> str:
        """The evidence text without error messages, which are untrusted tool output."""
        texts = {observation.edited_path or observation.text for observation in self._observations}
        texts |= {action.text for _, action in self._uses}
        return "\n".join([*texts, self._context]).casefold()

    @cached_property
    def _all_text(self) -> str:
        errors = {observation.error for observation in self._observations}
        return "\n".join([self._trusted_text, *errors]).casefold()

    def find_problem(self, span: Span) -> str | None:
        """Return the reason to reject a card that contains `span`, or None if the evidence supports it."""
        known_text = self._trusted_text if "://" in span.text else self._all_text
        names = (name.strip("./") for name in _NAME.findall(_PLACEHOLDER.sub(" ", span.text).casefold()))
        if unknown := next((name for name in names if name not in known_text), None):
            return f"not in the evidence: `{unknown}`"
        for words in self._split_commands(span):
            uses = self._find_uses(words)
            tests = [(call, action) for call, action in uses if call.error_family != "sandbox-denied"] or uses
            statuses = {call.run.occurrence_key: action.status for call, action in tests}
            newest = list(statuses.values())[-_NEWEST_COUNT:]
            if not statuses:
                return f"not in the evidence: no run used `{' '.join(words)}`"
            if not any(action.status == "ok" for _, action in uses):
                return f"contradicted: `{' '.join(words)}` never succeeded"
            if 2 * newest.count("failed") > len(newest):
                return f"contradicted: `{' '.join(words)}` fails in the newest runs"
        return None

    def list_stored_forms(self, span: Span) -> Iterator[list[str]]:
        for words in self._split_commands(span):
            yield sorted({action.stored_command for _, action in self._find_uses(words) if action.stored_command})

    def _find_uses(self, words: Sequence[str]) -> list[tuple[Observation, Action]]:
        """Return the actions that have all of `words`, oldest first. A placeholder matches any text."""
        literals = [part for word in words for part in word.split(_WILDCARD) if part]
        patterns = [_compile_word_pattern(word) for word in words]
        return [
            (call, action)
            for call, action in self._uses
            if all(part in action.text for part in literals)
            and all(pattern.search(action.text) for pattern in patterns)
        ]

    def _split_commands(self, span: Span) -> Iterator[list[str]]:
        """Yield the words of each command that `span` advises."""
        is_advised = not (span.is_prohibited or span.is_said_to_fail)
        for command in parse_script(_PLACEHOLDER.sub(_WILDCARD, span.text)) if is_advised else ():
            words = [*command.env, *command.wrappers, command.path or command.program, *command.args]
            is_known = command.program in self._programs
            has_option = command.program[:1].isalpha() and any(word.startswith("-") for word in command.args)
            has_command_form = (is_known or has_option) and command.args
            is_command = has_command_form or (span.follows_imperative and (is_known or command.args))
            if is_command and not _NOT_A_PROGRAM.fullmatch(command.path):
                yield [word for word in words if word != _WILDCARD and " " not in word]


def _compile_word_pattern(word: str) -> re.Pattern[str]:
    body = ".*".join(map(re.escape, word.split(_WILDCARD, 3)))
    return re.compile(rf"(?<![\w-]){body}(?![\w-])")
