"""Templates for procedures and for a project's checks."""

import re
from collections import defaultdict

from curator_batch.cards import MAX_NAME_CHARS, Card
from curator_batch.claims import Check, Procedure, ProcedureStep, ProjectChecks
from curator_batch.features import FILE_EDIT, USER
from curator_batch.markdown import collapse_whitespace, format_code
from curator_batch.parsing.identifiers import split_identifier
from curator_batch.parsing.programs import CHECKS
from curator_batch.rendering.lists import join_code, join_phrases

_GRAPHQL_FIELD = re.compile(r"(?<=query=<)(?!text>|value>|query>)\w+(?=>)")
_PURPOSES = {
    "generate": "Regenerate code",
    "run": "Run",
    "format": "Format",
    "lint": "Lint",
    "typecheck": "Check types",
    "build": "Build",
    "test": "Test",
}


def render_procedure(claim: Procedure) -> Card:
    job = claim.job or (f"run {claim.goal}" if claim.is_shell else " ".join(split_identifier(claim.goal)))
    phrases = join_phrases((f'"{keyword}"' for keyword in claim.keywords), "or")
    occasion = f"asked to {job}" + (phrases and f" (requests say {phrases})")
    numbers = {step.name: number for number, step in enumerate(claim.steps, 1)}
    describe_step = _describe_command if claim.is_shell else lambda step: _describe_call(step, numbers)
    lines = [f"{number}. {describe_step(step)}" for number, step in enumerate(claim.steps, 1)]
    name = "-".join(word for word in split_identifier(job) if word.isascii())[:MAX_NAME_CHARS].strip("-")
    return Card(
        kind="skill",
        title=job[0].upper() + job[1:],
        name=name or "procedure",
        description=collapse_whitespace(f"The steps to {job}. Use when {occasion}."),
        body="\n".join([f"When {occasion}:", ""] * claim.is_shell + lines),
    )


def render_checks(claim: ProjectChecks) -> Card:
    checks = sorted(claim.checks, key=lambda check: (check.directory, list(_PURPOSES).index(check.purpose)))
    # In a repository with several toolchains, a check's area tells which of them a change needs.
    tests = [check for check in checks if check.directory == "." and check.purpose == "test" and check.area]
    areas = {check.command.split()[0]: check.area for check in tests}
    lines = [_describe_check(check, areas if len(set(areas.values())) > 1 else {}) for check in checks]
    introduction = "After a code change, and before you commit it, run the checks that cover it:"
    commands = [check.command for check in claim.checks]
    purposes = list(dict.fromkeys(check.purpose for check in claim.checks if check.purpose in CHECKS))
    summary = (
        join_code(commands) if len(commands) < 3 or not purposes else f"the {join_phrases(purposes, 'and')} commands"
    )
    title = f"Verify changes with {summary}"
    return Card(kind="knowledge", title=title, body="\n".join([introduction, "", *lines]))


def _describe_check(check: Check, areas: dict[str, str | None]) -> str:
    area = check.area if check.purpose in ("generate", "run") else areas.get(check.command.split()[0])
    condition = f" after changing {format_code(area)}" if area else ""
    if check.purpose == "generate" and not area:
        condition = " after changing its source"
    location = f" in {format_code(f'{check.directory}/')}" if check.directory != "." else ""
    return f"- {_PURPOSES[check.purpose]}{location}{condition}: {_format_command(check.command, check.directory)}"


def _describe_command(step: ProcedureStep) -> str:
    if not step.command:
        return "Make the changes that this calls for."
    caution = " Runs here usually had to force this, so first make sure that nothing is lost." * step.is_usually_forced
    action = f"edit {format_code(step.command)}"
    if step.name != FILE_EDIT:
        action = f"run {_format_command(_GRAPHQL_FIELD.sub('query', step.command), step.directory)}"
    if field := _GRAPHQL_FIELD.search(step.command):
        action += f", with a GraphQL query that uses {format_code(field[0])}"
    sentence = f"get the user's approval, then {action}" if step.is_confirmed else action
    return f"{sentence[0].upper()}{sentence[1:]}.{caution}"


def _describe_call(step: ProcedureStep, numbers: dict[str, int]) -> str:
    arguments = defaultdict(list)
    for argument, source in step.sources:
        is_earlier = numbers.get(source, len(numbers)) < numbers[step.name]
        origin = " from the user" if source == USER else f" from step {numbers[source]}" if is_earlier else ""
        arguments[origin].append(argument)
    sources = ", plus ".join(
        f"{join_code(names)}{origin}" for origin, names in sorted(arguments.items(), key=_get_source_sort_key)
    )
    condition = ""
    if step.state:
        tool, _, field = map(format_code, step.state[0].rpartition("."))
        condition = f", only if {field} in the {tool} result is {format_code(step.state[1])}"
    verb = "Once the user has confirmed, call" if step.is_confirmed else "Call"
    return f"{verb} {format_code(step.name)}{sources and f' with {sources}'}{condition}."


def _get_source_sort_key(item: tuple[str, list[str]]) -> tuple[bool, str]:
    return not item[0], item[0]


def _format_command(command: str, directory: str) -> str:
    """Format `command` as code, in a subshell unless `directory` is the root, so that `cd` affects no later step."""
    return format_code(command if directory == "." else f"(cd {directory} && {command})")
