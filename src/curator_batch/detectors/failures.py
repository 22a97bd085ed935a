"""Claims about recurring failures: argument constraints, preconditions, substitutions and environment facts."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from curator_batch.cards import EffectTarget
from curator_batch.claims import (
    ArgumentConstraint,
    Condition,
    EnvironmentFact,
    FailureClaim,
    Key,
    Precondition,
    Substitution,
)
from curator_batch.detectors.candidate import History
from curator_batch.detectors.consensus import has_unnamed_placeholder, select_command, select_message, select_quote
from curator_batch.detectors.problems import Problem, load_problems
from curator_batch.detectors.remedies import Remedy, select_remedies
from curator_batch.detectors.trials import attach_trials
from curator_batch.features import ABSENT, FILE_EDIT
from curator_batch.parsing.programs import GENERIC, PROGRAMS
from curator_batch.scope import Scope
from curator_batch.settings.tailoring import RULE_OF_THREE

type Lesson = list[tuple[Problem, Remedy]]

_NO_REMEDY = Remedy(Condition((), "retry", "<none>", "", (), ()), "recovery", is_necessary=False)
_ARGUMENT_KINDS = ("type", "form", "case", "words", "choice", "lengths", "source", "listed")
_ENVIRONMENT_FAMILIES = ("missing-program", "missing-module", "unknown-tool", "tool-not-permitted", "sandbox-denied")
_MACHINE_FAMILIES = ("missing-program", "missing-module", "sandbox-denied")
_OPERATOR_FAMILIES = ("environment", "dependency", "resources", "crash")


def detect_failure_claims(history: History) -> list[FailureClaim]:
    lessons: dict[tuple[object, ...], Lesson] = defaultdict(list)
    for problem, findings in load_problems(history.db):
        remedies = [] if problem.is_outage else select_remedies(problem, findings, select_message(problem.messages))
        for remedy in remedies or [_NO_REMEDY]:
            scope = _get_scope(history, problem)
            # Approved text never changes, so a problem that joins a decided lesson later needs a new card.
            key = Key(problem.tool, problem.signatures[0], problem.subject)
            owner = history.find_decided_proposal(_get_claim_type(problem, remedy).claim_type, scope, key)
            lessons[scope, owner, _get_lesson_key(problem, remedy)].append((problem, remedy))
    recurring = [lesson for lesson in lessons.values() if sum(pair[0].support for pair in lesson) >= RULE_OF_THREE]
    claims = [_build_claim(history, lesson) for lesson in recurring]
    conditions = [
        {"claim_no": claim_no, "problem_no": problem.problem_no, "scope_key": problem.scope_key}
        | {"project": problem.project, **remedy.condition._asdict()}
        for claim_no, lesson in enumerate(recurring)
        for problem, remedy in lesson
    ]
    attach_trials(history.db, claims, "failures/trials", conditions=conditions)
    return claims


def _get_scope(history: History, problem: Problem) -> Scope:
    return replace(history.scopes[problem.scope_key], project=problem.project)


def _get_lesson_key(problem: Problem, remedy: Remedy) -> tuple[object, ...]:
    """Return the grouping key of `problem`: problems that the same `remedy` fixes share one card."""
    _, kind, name, _, failing_values, working_values = remedy.condition
    if kind == "type" and (ABSENT,) in (failing_values, working_values):
        return kind, name, working_values[0]
    if kind in ("type", "form", "folder", "setting", "glob", "words"):
        return kind, working_values[0]
    if kind == "launch":
        return (kind,)
    if kind in ("env", "flag", "source"):
        return kind, name, working_values[0]
    if kind == "before" or (not working_values and problem.family == "missing-program"):
        return kind, name, problem.name
    return (problem.problem_no,)


def _get_claim_type(problem: Problem, remedy: Remedy) -> type[FailureClaim]:
    kind = remedy.condition.kind
    if remedy is _NO_REMEDY:
        return FailureClaim
    if kind in _ARGUMENT_KINDS:
        return ArgumentConstraint
    if problem.family in _ENVIRONMENT_FAMILIES and kind in ("instead", "before", "setting", "wrapper"):
        return EnvironmentFact
    return Precondition if kind in ("field", "before", "folder", "retry") else Substitution


def _build_claim(history: History, lesson: Lesson) -> FailureClaim:
    lesson = sorted(lesson, key=lambda pair: -pair[0].support)
    problem, remedy = lesson[0]
    problems = list({problem.problem_no: problem for problem, _ in lesson}.values())
    subjects = sorted({problem.subject for problem in problems if problem.subject})
    conditions = list(dict.fromkeys(remedy.condition for _, remedy in lesson))
    names = " ".join(text for c in conditions for text in (*c.steps, c.name, *c.working_values)).split()
    command = select_command([command for _, remedy in lesson for command in remedy.commands], {*subjects, *names})
    # A command with a generic placeholder cannot be run, so it is neither an example nor a prerequisite step.
    is_vague = has_unnamed_placeholder(command)
    reason = _get_no_remedy_reason(problem) if remedy is _NO_REMEDY else None
    if is_vague and remedy.condition.kind == "before" and remedy.condition.name != FILE_EDIT:
        reason = f"cannot be obeyed: the runs do not agree on the arguments of {command}"
    errors = [select_quote(problem.messages) for problem in problems if problem.support >= RULE_OF_THREE]
    is_voted = sum({problem.problem_no: remedy.vote_count for problem, remedy in lesson}.values()) >= RULE_OF_THREE
    return _get_claim_type(problem, remedy)(
        scope=_get_scope(history, problem),
        keys=[Key(p.tool, signature, p.subject) for p in problems for signature in p.signatures],
        basis="recovery" if remedy.basis == "contrast" and is_voted else remedy.basis,
        is_necessary=all(remedy.is_necessary for _, remedy in lesson),
        has_alternative=bool(remedy.condition.working_values) or remedy is _NO_REMEDY,
        hypothesis_count=remedy.hypothesis_count,
        commands=[command] if command and remedy.condition.name != FILE_EDIT else [],
        options=[] if problem.is_shell else _list_options(conditions),
        watch=EffectTarget(
            tools=sorted({p.tool for p in problems if p.tool}),
            signatures=sorted({signature for p in problems for signature in p.signatures}),
            subjects=subjects if all(p.subject for p in problems) else [],
            is_machine_specific=_is_machine_specific(problem),
        ),
        held_back_reason=reason,
        is_for_operator=remedy is _NO_REMEDY and (problem.is_outage or problem.family in _OPERATOR_FAMILIES),
        conditions=[] if remedy is _NO_REMEDY else conditions,
        steps=_list_recurring_steps(problems),
        errors=list(dict.fromkeys(error for error in errors if error.strip("… "))) or [problem.name],
        subjects=subjects,
        family=problem.family,
        is_shell=problem.is_shell,
        has_example=bool(command) and not is_vague,
    )


def _is_machine_specific(problem: Problem) -> bool:
    """Return True if `problem` depends on the shell, the sandbox, installed software or a utility's options."""
    is_utility_option = problem.family == "unknown-option" and all(PROGRAMS.get(s) in GENERIC for s in problem.steps)
    return problem.is_shell and (problem.family in _MACHINE_FAMILIES or "glob" in problem.name or is_utility_option)


def _list_recurring_steps(problems: Sequence[Problem]) -> list[str]:
    """Return the steps of `problems` that failed in several occurrences or share a program, or else all steps."""
    steps = [step for problem in problems for step in problem.recurring_steps]
    all_steps = [step for problem in problems for step in problem.steps]
    programs = Counter(step.partition(" ")[0] for step in all_steps)
    steps += [step for step in all_steps if len(problems) > 1 and programs[step.partition(" ")[0]] > 1]
    return list(dict.fromkeys(steps or all_steps))


def _list_options(conditions: Sequence[Condition]) -> list[tuple[str, str]]:
    return [
        (condition.name, value if condition.kind == "choice" else "")
        for condition in conditions
        for value in condition.working_values
        if condition.kind in ("choice", "before", "instead") or (condition.kind, value) == ("type", "boolean")
    ]


def _get_no_remedy_reason(problem: Problem) -> str:
    if problem.is_outage:
        return "outage: for the operator"
    if problem.family in _OPERATOR_FAMILIES:
        return "broken environment: for the operator"
    return "ordinary work: an edit fixes it" if problem.is_routine else "no remedy: the logs show no consistent fix"
