"""Templates for the claims about failures."""

from collections import defaultdict
from collections.abc import Sequence

from curator_batch.cards import Card
from curator_batch.claims import ArgumentConstraint, EnvironmentFact, FailureClaim, Precondition, Substitution
from curator_batch.features import ABSENT, FILE_EDIT, USER
from curator_batch.markdown import format_code, format_inline
from curator_batch.parsing.shell import get_program_name
from curator_batch.rendering.lists import abbreviate_code, join_code, join_phrases

_TYPES = {"array": "a list", "integer": "an integer", "object": "an object", "null": "null", "empty": "an empty value"}
_FORMS = {
    "digits": "digits only",
    "email": "an email address",
    "url": "a URL",
    "uuid": "a UUID",
    "absolute": "an absolute path",
    "json": "JSON text",
    "code": "an id",
    "plain": "a name",
    "wildcard": "`*`",
    "layout": "{}",
    "prefix": "an id that starts with {}",
    "symbol": "a value with a leading {}",
}
_STATES = {"tool-not-permitted": "not permitted", "unknown-tool": "not available"}


def render_failure(claim: FailureClaim) -> Card:
    title = f"{abbreviate_code(claim.steps) or 'Runs'}: {format_code(claim.errors[0])}"
    return Card(kind="rule", title=title, body=title)


def render_argument_constraint(claim: ArgumentConstraint) -> Card:
    _, kind, _, key, failing_values, working = claim.conditions[0]
    names = join_code(condition.name for condition in claim.conditions)
    failing = [value for value in failing_values if value != ABSENT][:3]
    mistake = ""
    match kind:
        case "listed" | "choice":
            action, mistake = f"set {names} to {join_code(working, 'or')}", join_code(failing, "or")
        case "type" if working[0] == ABSENT:
            action = f"leave out {names}"
        case "type" if not failing:
            action = f"always pass {names}"
        case "type" if failing == ["empty"]:
            action = f"do not leave {names} empty"
        case "type":
            action = f"pass {names} as {_describe_type(working[0])}"
            mistake = join_phrases(map(_describe_type, failing), "or")
        case "form" if all(value.startswith("symbol:") for value in failing):
            action = f"give {names} as a name without a leading {join_code((value[-1] for value in failing), 'or')}"
        case "form" if failing == ["wildcard"]:
            action, mistake = f"address each recipient by name in {names}, one call each", "`*`"
        case "form":
            action, mistake = f"give {names} as {_describe_forms(working[:3])}", _describe_forms(failing)
        case "case":
            action = f"write {names} in {working[0]} case"
        case "words":
            action = f"give {names} {'one keyword, not a phrase' if working[0] == 'one' else 'several words'}"
        case "lengths":
            action = f"give {names} and {format_code(key)} the same number of items"
        case _:
            tools = [value for value in working if value != USER][:3]
            action = f"copy {names} exactly from {join_code(tools, 'or') if tools else 'the user'}"
            mistake = "a guess"
    return _build_rule(claim, action, f"When calling {_format_steps(claim)}, {action}{mistake and f', not {mistake}'}.")


def render_precondition(claim: Precondition) -> Card:
    _, kind, name, key, failing, working = claim.conditions[0]
    steps = _format_steps(claim)
    if kind == "field":
        tool, _, field = map(format_code, key.rpartition("."))
        bad_states = join_code((state for value in failing for state in value.split("+") if state not in working), "or")
        check = f"Before calling {steps}, check {field} in the {tool} result for {format_code(name)}."
        if not claim.errors:
            rule = f"Do not call it when that is {bad_states}: the call succeeds, but the task fails."
            return _build_rule(claim, f"not when {field} is {bad_states}", f"{check} {rule}")
        state = f"only when {field} is {join_code(working, 'or')}"
        return _build_rule(claim, state, f"{check} Call it {state}, not {bad_states}.")
    if kind == "folder":
        directory = "the repository root" if working[0] == "." else format_code(f"{working[0]}/")
        others = join_code((f"{v}/" for c in claim.conditions for v in c.failing_values if v[0] not in ".<"), "or")
        reason = others and f" If an earlier `cd` left the shell in {others}, change directory first."
        return _build_rule(claim, f"run it from {directory}", f"Run {steps} from {directory}.{reason}")
    if name == FILE_EDIT:
        findings = "".join(f"\n- {format_code(error)}" for error in claim.errors)
        body = f"{steps} keeps failing on these lint rules. Follow them as you write:\n{findings}"
        return Card(kind="rule", title=f"Follow the lint rules {abbreviate_code(claim.subjects)}", body=body)
    if kind == "retry":
        action = f"run the same {'command line' if claim.is_shell else 'call'} again"
        if claim.family in ("lint-rule", "format-check"):  # it passed without an edit, so it fixed the files itself
            action = "it has rewritten the files itself: stage them again with `git add`, and repeat the command"
        return _build_conditional_rule(claim, f"retry after {format_code(claim.errors[0])}", action)
    step = f"run {format_code(claim.commands[0])}" if claim.commands else f"call {format_code(name)}"
    return _build_conditional_rule(claim, f"{step} first", f"{step} and try again")


def render_substitution(claim: Substitution) -> Card:
    condition, steps, example = claim.conditions[0], _format_steps(claim), _format_example(claim)
    name = format_code(condition.name)
    match condition.kind:
        case "instead" if claim.is_necessary:
            return _build_rule(claim, f"use {name} instead", f"Use {name} instead of {steps}{example}.")
        case "instead":
            return _build_conditional_rule(claim, f"fall back to {name}", f"use {name} instead{example}")
        case "omitted" | "shortened":
            change = f"without {name}" if condition.kind == "omitted" else f"with fewer words in {name}"
            action = f"search again {change} before you conclude that there is no match"
            return _build_conditional_rule(claim, f"if nothing is found, search {change}", action)
        case "launch":
            pairs = {bad: c.working_values for c in reversed(claim.conditions) for bad in c.failing_values}
            advice = [
                f"Use {join_code((_format_launch_command(launcher, bad) for launcher in good), 'or')} "
                f"instead of bare {format_code(bad)}"
                for bad, good in reversed(pairs.items())
            ]
            return _build_rule(claim, "", ". ".join(advice) + ".").model_copy(update={"title": advice[0]})
        case "glob":
            body = (
                f"An unquoted glob that matches nothing aborts the command with {format_code(claim.errors[0])}. "
                "Look for files that may not exist with `find <directory> -name '<pattern>'`, "
                "and quote other arguments that contain `*`, `?` or `[`."
            )
            return Card(kind="rule", title="Do not use an unquoted glob that may match nothing", body=body)
        case _ if condition.working_values[0] == ABSENT:
            example = example if condition.kind == "flag" else ""
            return _build_rule(claim, f"leave out {name}", f"Leave {name} out of {steps}{example}.")
        case _:
            verb, preposition = ("set", "for") if condition.kind == "env" else ("add", "to")
            return _build_rule(claim, f"{verb} {name}", f"{verb.title()} {name} {preposition} {steps}{example}.")


def render_environment_fact(claim: EnvironmentFact) -> Card:
    condition = claim.conditions[0]
    if condition.kind == "setting":
        body = (
            f"The sandbox blocks {join_code(claim.steps)}, with {join_code(claim.errors[:2], 'or')}. "
            "Ask for approval to run such a command outside the sandbox, instead of trying it inside first."
        )
        return Card(kind="knowledge", title=f"The sandbox blocks {abbreviate_code(claim.steps)}", body=body)
    subjects = claim.subjects or claim.steps
    verb, pronoun = ("are", "them") if len(subjects) > 1 else ("is", "it")
    state = _STATES.get(claim.family or "", "not installed")
    fact = f"{join_code(subjects)} {verb} {'' if claim.is_necessary else 'often '}{state}"
    if condition.kind == "before":
        action = f"Check before use, and install what is missing{_format_example(claim)}."
    elif condition.kind == "wrapper":
        action = "Run commands without it."
    elif condition.working_values:
        action = f"Use the {'shell command' if claim.commands else 'tool'} {format_code(condition.name)} instead."
    elif claim.family == "tool-not-permitted":
        error = format_inline(claim.errors[0].rstrip(":."))
        action = f"Do not try {pronoun} or work around the refusal ({error}). If needed, ask the user."
    else:
        action = f"Do not call {pronoun}."
    return Card(kind="knowledge", title=fact, body=f"{fact}. {action}")


def _build_rule(claim: FailureClaim, summary: str, instruction: str) -> Card:
    # Changing a command that usually succeeds may change its behaviour, unless only its launcher changes.
    if claim.is_shell and claim.noncompliant_failure_rate < 0.5 and claim.conditions[0].kind != "launch":
        return _build_conditional_rule(claim, summary, instruction[0].lower() + instruction[1:-1])
    verb = "fails" if claim.is_necessary else "can fail"
    error = f" Otherwise it {verb} with {join_code(claim.errors[:2], 'or')}." if claim.errors else ""
    return Card(kind="rule", title=f"{abbreviate_code(claim.steps)}: {summary}", body=instruction + error)


def _build_conditional_rule(claim: FailureClaim, summary: str, action: str) -> Card:
    body = f"If {_format_steps(claim)} fails with {format_code(claim.errors[0])}, {action}."
    return Card(kind="rule", title=f"{abbreviate_code(claim.steps)}: {summary}", body=body)


def _format_launch_command(launcher: str, program: str) -> str:
    """Return the command that runs `program` with `launcher`: `uv run pytest`, `python3 -m pytest` or `bin/pytest`."""
    name, program = (get_program_name(text.split()[-1]) for text in (launcher, program))
    stem, program_stem = name.rstrip("0123456789."), program.rstrip("0123456789.")
    if stem == program_stem:
        return launcher
    return f"{launcher} -m {program}" if stem == "python" else f"{launcher} {program}"


def _format_steps(claim: FailureClaim) -> str:
    return join_code(claim.steps, "or")


def _format_example(claim: FailureClaim) -> str:
    return (
        f", as in {format_code(claim.commands[0])}"
        if claim.has_example and claim.commands[0] not in claim.steps
        else ""
    )


def _describe_type(json_type: str) -> str:
    return _TYPES.get(json_type, f"a {json_type}")


def _describe_forms(forms: Sequence[str]) -> str:
    details = defaultdict(list)
    for kind, _, detail in (form.partition(":") for form in forms):
        details[kind].append(detail)
    return join_phrases((_FORMS[kind].format(join_code(values, "or")) for kind, values in details.items()), "or")
