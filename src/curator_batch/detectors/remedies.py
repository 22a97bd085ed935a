"""Selects the remedy for a problem from its error message, the changes in its recoveries, and failure rates."""

import re
from dataclasses import dataclass, replace

from curator_batch.claims import Basis, Condition
from curator_batch.detectors.problems import Counts, Findings, Problem, Slot, Vote, sum_counts
from curator_batch.distill.causes.keywords import CHOICE_LIST_PREFIX
from curator_batch.features import ABSENT, FILE_EDIT, NOWHERE, PRESENT
from curator_batch.parsing.identifiers import split_identifier
from curator_batch.settings.tailoring import RULE_OF_THREE
from curator_batch.statistics import compute_p_value

_MIN_FAILING_RATE = 0.6  # of a value that is said to cause failures; also the share of them that a remedy must explain
_MAX_WORKING_RATE = 0.2
_MAX_POOLED_P_VALUE = 0.1
_NECESSARY_RATE = 0.9  # from here a card says "fails" instead of "can fail", and later successes contradict it
# The kinds of feature that can be a remedy. Of two that fit the logs equally well, the earlier explains more.
_KINDS = (
    *("setting", "glob", "env", "launch", "wrapper", "type", "choice", "field", "lengths", "source", "form"),
    *("folder", "flag", "operand", "case", "before", "instead", "omitted", "shortened", "retry"),
)
_SEQUENCE_KINDS = ("before", "instead", "omitted", "shortened", "retry")
_RIVAL_KINDS = ("flag", "launch", "folder", "instead", "setting")
_CONTRAST_KINDS = ("field", "lengths", "type")  # for which failure rates alone can show the cause
_OPTIONAL_KINDS = ("type", "flag", "operand", "wrapper", "glob", "env", "setting")  # for which ABSENT is a choice
# Anything else would teach agents to bypass a denial, to avoid a tool that works, or to silence a check.
_KINDS_BY_FAMILY = {
    "sandbox-denied": ("setting", "env"),
    "tool-not-permitted": (),
    "unauthorized": ("before",),
    "lint-rule": ("before", "retry"),
    "format-check": ("before", "retry"),
    "no-results": ("words", "type", "form", "case", "choice", "instead", "omitted", "shortened"),
    "missing-program": ("launch", "wrapper", "before", "instead"),
    "missing-module": ("launch", "env", "before"),
    "unknown-tool": ("instead",),
}
_UNAVAILABLE_FAMILIES = ("tool-not-permitted", "unknown-tool", "missing-program", "missing-module", "sandbox-denied")


@dataclass(frozen=True)
class Remedy:
    condition: Condition
    basis: Basis
    is_necessary: bool
    fit: float = 0  # the share of the failures that it explains, less the share of the successes that it forbids
    vote_count: int = 0
    commands: tuple[str, ...] = ()  # of the recoveries, one for each occurrence
    hypothesis_count: int = 1


def select_remedies(problem: Problem, findings: Findings, message: str) -> list[Remedy]:
    """Return the best remedy for `problem`, plus those that give other arguments the same type or format."""
    if remedy := _propose_listed_choices(problem, findings, message):
        return [remedy]
    kinds = _KINDS_BY_FAMILY.get(problem.family or "", _KINDS)
    if problem.is_routine or problem.is_transient:
        kinds = ("env",) if problem.is_routine else ("env", "setting")
    slots = [slot for slot in findings.contrasts | findings.votes if slot[0] in kinds]
    remedies = [remedy for slot in slots if (remedy := _propose_remedy(problem, findings, slot, message))]
    if not remedies:
        return _propose_skipping_step(problem, findings)
    best = min(remedies, key=_get_remedy_sort_key)
    kind, working_values = best.condition.kind, best.condition.working_values
    if best.basis == "contrast" and not best.vote_count:
        # Where two features fit equally well, the logs cannot tell which of them is the cause.
        competing_conditions = [
            other.condition for other in remedies if other.fit >= best.fit and other.condition.kind == kind
        ]
        is_ambiguous = any(
            (other.key or other.name) != (best.condition.key or best.condition.name) for other in competing_conditions
        )
        hypothesis_count = 1 + sum(slot[0] in _CONTRAST_KINDS for slot in slots)
        return [] if is_ambiguous else [replace(best, hypothesis_count=hypothesis_count)]
    if kind in ("flag", "env") and best.basis != "error":  # it may only accompany the real change
        others = [vote for slot, votes in findings.votes.items() for vote in votes if slot != best.condition[1:4]]
        if any(vote.kind in _RIVAL_KINDS and vote.vote_count >= best.vote_count for vote in others):
            return []
    if kind not in ("type", "form"):
        return [best]
    similar_remedies = [other for other in remedies if other.condition[1::4] == (kind, working_values)]
    return [other for other in similar_remedies if other.fit >= _MIN_FAILING_RATE * best.fit]


def _get_remedy_sort_key(remedy: Remedy) -> tuple[object, ...]:
    kind = remedy.condition.kind
    strength = remedy.vote_count if kind in _SEQUENCE_KINDS else round(remedy.fit * 4)  # similar fits rank equally
    order = _KINDS.index(kind) if kind in _KINDS else -1
    return kind in _SEQUENCE_KINDS, remedy.basis != "error", -strength, order, -remedy.fit, remedy.condition


def _propose_listed_choices(problem: Problem, findings: Findings, message: str) -> Remedy | None:
    """Return the remedy of passing one of the choices that `message` lists, or None."""
    prefix = CHOICE_LIST_PREFIX.search(message)
    listing = message[prefix.end() :] if prefix else ""
    choices = re.findall(r"""['"`]([^'"`]{1,60})['"`]""", listing) or re.split(r",|\bor\b|\|", listing.strip("[](). "))
    names = [name for kind, name, _ in findings.contrasts if kind == "type"]
    if len(names) > 1:
        names = [name for name in names if _is_named_in_error(name, problem, message)] or [
            name for kind, name, _ in findings.votes if kind == "change"
        ]
    if len(choices) < 2 or len(names) != 1 or "…" in listing or "<" in listing:
        return None
    working_values = tuple(filter(None, map(str.strip, choices)))
    return Remedy(Condition(tuple(problem.steps), "listed", names[0], "", (), working_values), "error", True)


def _propose_remedy(problem: Problem, findings: Findings, slot: Slot, message: str) -> Remedy | None:
    kind, name, _ = slot
    votes = [vote for vote in findings.votes.get(slot, ()) if vote.value not in ("failed", NOWHERE)]
    # Several launchers can each be right; any other slot uses only its most voted value.
    votes = [vote for vote in votes[: 2 if kind == "launch" else 1] if vote.vote_count >= min(2, problem.support)]
    vote_count = sum(vote.vote_count for vote in votes)
    # A feature is also checked against all other actions, so it needs a smaller share of the recoveries.
    if vote_count < problem.recovered_count / (2 if kind in _SEQUENCE_KINDS else 3):
        votes, vote_count = [], 0
    if kind in _SEQUENCE_KINDS:
        return _propose_sequence_remedy(problem, findings, votes[0]) if votes else None

    is_named = "glob" in problem.name if kind == "glob" else _is_named_in_error(name, problem, message)
    if not is_named and problem.family not in _KINDS_BY_FAMILY and 2 * vote_count < problem.recovered_count:
        votes, vote_count = [], 0
    values, total = findings.contrasts.get(slot, {}), findings.total
    if not (votes or kind in _CONTRAST_KINDS or (is_named and kind != "case")):
        return None
    failing, working = _partition_values_by_outcome(kind, values, [vote.value for vote in votes], problem.is_routine)
    if not (failing and working and _is_actionable_change(kind, working, is_named)):
        return None
    if kind == "type" and failing == [ABSENT] and vote_count < RULE_OF_THREE:  # the card would only restate the error
        return None
    if kind == "type" and not (votes or is_named) and not {ABSENT, "null"}.isdisjoint(failing + working):
        return None  # the runs that give an optional argument may be doing a different task
    failing_counts, working_counts = (
        sum_counts([values.get(value, Counts()) for value in side]) for side in (failing, working)
    )
    if failing_counts.failure_count < _MIN_FAILING_RATE * total.failure_count or not _has_lower_failure_rate(
        failing_counts, working_counts, problem
    ):
        return None

    if kind in ("field", "form"):
        is_named |= any(
            _is_named_in_error(value.rpartition(":")[2].strip("_-"), problem, message) for value in failing + working
        )
    is_explained = is_named or problem.family in _UNAVAILABLE_FAMILIES
    basis: Basis = "error" if is_explained else "recovery" if vote_count >= RULE_OF_THREE else "contrast"
    start = 2 if basis == "contrast" and not votes else 0  # which selects on the counts without held-out occurrences
    fit = failing_counts[start] / max(total[start], 1) - failing_counts[start + 1] / max(total[start + 1], 1)
    condition = Condition(tuple(problem.steps), *slot, tuple(sorted(failing)), tuple(working))
    commands = tuple(votes[0].commands) if votes else ()
    is_necessary = failing_counts.failure_rate >= _NECESSARY_RATE
    return Remedy(condition, basis, is_necessary, fit, vote_count, commands, len(findings.votes) or 1)


def _has_lower_failure_rate(failing: Counts, working: Counts, problem: Problem) -> bool:
    """Return True if `working` has a much lower failure rate than `failing` for `problem`, before any pooling."""
    if problem.is_routine or problem.family in _UNAVAILABLE_FAMILIES:
        return working.failure_rate <= failing.failure_rate / 2
    p_value = compute_p_value(failing.failure_count, sum(failing[:2]), working.failure_count, sum(working[:2]))
    return working.failure_rate <= failing.failure_rate / 3 and p_value <= _MAX_POOLED_P_VALUE


def _partition_values_by_outcome(
    kind: str, values: dict[str, Counts], voted: list[str], is_routine: bool
) -> tuple[list[str], list[str]]:
    """Split `values` into those with which actions fail and those with which they succeed, `voted` ones first."""
    if kind == "glob":  # it fails only when it matches nothing
        return [PRESENT], [ABSENT]
    if is_routine:  # failed checks are not contrasted, since most are a normal part of development
        return [ABSENT], voted
    known = {value: counts for value, counts in values.items() if value != ABSENT or kind in _OPTIONAL_KINDS}
    reliable = [
        value
        for value, counts in sorted(known.items(), key=lambda item: -item[1].success_count)
        if counts.success_count >= RULE_OF_THREE and counts.failure_rate <= _MAX_WORKING_RATE and value != NOWHERE
    ]
    if kind == "source":  # a rare source held the value by chance
        reliable = [value for value in reliable if 2 * known[value].success_count >= known[reliable[0]].success_count]
    if not voted:
        return [value for value, counts in known.items() if counts.failure_rate >= _MIN_FAILING_RATE], reliable
    working = list(dict.fromkeys(voted + reliable * (kind in ("form", "field", "choice", "source"))))
    failing = {value: counts.failure_count for value, counts in known.items() if value not in working}
    failing = {value: count for value, count in failing.items() if kind != "launch" or "<" not in value}
    min_count = max(1, sum(failing.values()) / 4) if kind == "launch" else 1  # a launcher is named on the card
    return [value for value, count in failing.items() if count >= min_count], working


def _is_actionable_change(kind: str, working: list[str], is_named: bool) -> bool:
    if working[0] == ABSENT:  # any check passes without `--check`, so the error must name the omitted option
        return kind in _OPTIONAL_KINDS and (is_named or kind not in ("flag", "operand"))
    return kind != "operand"  # an added operand makes it a different task


def _propose_sequence_remedy(problem: Problem, findings: Findings, vote: Vote) -> Remedy | None:
    # An edit fixes any finding; it is a lesson only where the error names the repeatedly violated rule.
    is_named_rule = problem.family == "lint-rule" and (problem.subject or problem.name) not in problem.name
    if vote.name == FILE_EDIT and not is_named_rule:
        return None
    # Some step follows every failure, so a few recoveries among many failures agree by chance.
    if vote.vote_count < max(2 if problem.family in _UNAVAILABLE_FAMILIES else RULE_OF_THREE, problem.support / 3):
        return None
    steps = tuple(problem.steps)
    condition = Condition(steps, vote.kind, vote.name, "", (ABSENT,), (PRESENT,))
    if vote.kind == "instead":
        condition = Condition((*steps, vote.name), "instead", vote.name, "", steps, (vote.name,))
    is_necessary = vote.kind == "instead" and findings.total.failure_rate >= _NECESSARY_RATE
    return Remedy(condition, "recovery", is_necessary, 0, vote.vote_count, tuple(vote.commands))


def _propose_skipping_step(problem: Problem, findings: Findings) -> list[Remedy]:
    """Return a remedy that avoids the step of `problem` if it is forbidden or nearly always missing, or else []."""
    is_missing = (
        problem.family in ("missing-program", "unknown-tool") and findings.total.failure_rate >= _NECESSARY_RATE
    )
    if not (is_missing or problem.family == "tool-not-permitted") or problem.support < RULE_OF_THREE:
        return []
    steps = tuple(step for step in problem.steps if step == problem.subject)
    return [Remedy(Condition(steps, "instead", "", "", steps, ()), "error", True)] if steps else []


def _is_named_in_error(name: str, problem: Problem, message: str) -> bool:
    """Return True if the error of `problem` names the argument, flag, operand or value `name`."""
    if not name.lstrip("-") or name.lstrip("-") == (problem.subject or "").lstrip("-"):
        return bool(name.lstrip("-"))
    if problem.is_shell:
        return len(name) > 2 and re.search(rf"(?<![\w/.-]){re.escape(name)}(?![\w/-])", message) is not None
    if len(name) < 4:  # as a bare word it may be a preposition
        return re.search(rf"""['"`]{re.escape(name)}['"`]|\b{re.escape(name)}[:=]""", message) is not None
    return f" {' '.join(split_identifier(name.rpartition('.')[2]))} " in f" {' '.join(split_identifier(message))} "
