"""Derives the step name and purpose of a shell command, independently of launchers such as `uv run`."""

import re
from collections.abc import Sequence
from functools import lru_cache

from msgspec import Struct

from curator_batch.parsing import programs
from curator_batch.parsing.identifiers import split_identifier, to_word_set
from curator_batch.parsing.programs import CHECKS, GENERIC, Purpose
from curator_batch.parsing.shell import Command, get_program_name


class Step(Struct, frozen=True, cache_hash=True, gc=False):
    name: str  # the program with its subcommand or task: `pytest`, `npm test`, `gh pr create`. Not redacted
    purpose: Purpose
    length: int = 0  # the number of arguments that belong to the launcher and the name
    program_index: int = 0  # the number of words of the launcher, such as 2 for `uv run pytest`


MAX_WORDS = 16
MAX_WORD_CHARS = 200
_NAME = re.compile(r"[A-Za-z:][\w:.+@-]{0,40}")
_SCRIPT = re.compile(r"[\w./\\-]{1,200}")
_VERSIONED_PROGRAM = re.compile(r"(python|pip|pypy|php|ruby)[\d.]+")
_INLINE_CODE_FLAGS = to_word_set("-c -e -p -r - -pe -ne")
_GRAPHQL_FIELD = re.compile(r"\b([a-z][A-Za-z]{2,40})\s*\((?:input|first|last):")
_WORD_RANKS = {word: rank for rank, word in enumerate(programs.WORDS)}
_GENERIC_STEPS = {name: Step(name, purpose) for name, purpose in programs.PROGRAMS.items() if purpose in GENERIC}
_DEVELOPMENT_TOOLS = programs.KNOWN - _GENERIC_STEPS.keys()
_PROXIED = (_DEVELOPMENT_TOOLS - programs.AMBIGUOUS_PROGRAMS - programs.WORDS.keys()) | to_word_set("""
    npx pytest jest vitest mypy tsc eslint prettier rubocop ls cat grep rg find diff tree head tail wc""")


def get_step(command: Command) -> Step:
    """Return the step of `command` without its launcher: `uv run pytest -x` and `python3 -m pytest` give `pytest`."""
    if step := _GENERIC_STEPS.get(command.program):
        is_in_place = command.program == "sed" and any(arg.startswith(("-i", "--in-place")) for arg in command.args)
        return Step(step.name, "edit") if command.writes or is_in_place else step
    return _get_step_of_words(command.program, command.args[:MAX_WORDS])


def is_known_step(step: str) -> bool:
    """Return True if `step` is a known program with only short alphabetic words, so it cannot be part of a secret."""
    program, *words = step.split()
    return program in programs.KNOWN and all(word.isalpha() and len(word) < 8 for word in words)


def find_graphql_field(query: str) -> str | None:
    """Return the first mutation or connection that the GraphQL `query` names."""
    return match[1] if (match := _GRAPHQL_FIELD.search(query)) else None


@lru_cache(maxsize=8192)
def _get_step_of_words(first_word: str, args: tuple[str, ...]) -> Step:
    words = (first_word, *[arg[:MAX_WORD_CHARS] for arg in args])
    start = _find_program_index(words)
    program = _get_canonical_program(words[start])
    if program in programs.INTERPRETERS and words[start + 1 : start + 2] != ("--run",):
        return Step(program, "adhoc", start, start)
    if not _SCRIPT.fullmatch(program):
        return Step("<program>", "adhoc", start, start)
    indexes = _find_subcommand_indexes(program, words, start)
    tasks = [words[index] for index in indexes]
    if program in programs.PACKAGE_MANAGERS and tasks[1:] and tasks[0] in ("run", "run-script"):
        del tasks[0]
    name, length = " ".join((program, *tasks)), indexes[-1] if indexes else start
    for flag, action in programs.ACTION_FLAGS.get(name, {}).items():
        name = action if flag in words else name
    purpose = "read" if "--help" in words or "--version" in words else _get_purpose(name, program, tasks)
    if name == "git tag" and all(word.startswith("-") for word in words[length + 1 :]):  # it names no tag
        purpose = "read"
    if tasks == ["api"]:
        name = f"{name} {_get_endpoint_name(words, length)}".strip()
    return Step(name, purpose, length, start)


def _get_endpoint_name(words: Sequence[str], start: int) -> str:
    """Return the API resource, such as `pulls/comments`, that `words` request after the index `start`."""
    route = next((word for word in words[start + 1 :] if "/" in word or word == "graphql"), "").partition("?")[0]
    if route == "graphql":
        return next(filter(None, map(find_graphql_field, words)), route)
    segments = route.strip("/").split("/")
    return "/".join(segment for segment in segments[3 * (segments[0] == "repos") :][:5] if segment.isalpha())


def _get_canonical_program(word: str) -> str:
    program = get_program_name(word)
    match = _VERSIONED_PROGRAM.fullmatch(program)
    return match[1] if match else program.partition("@")[0]


def _find_program_index(words: Sequence[str]) -> int:
    """Return the index in `words` of the program that follows any launchers, such as 2 for `uv run pytest`."""
    index = 0
    while operands := _find_operand_indexes(words, index):
        program, first = _get_canonical_program(words[index]), operands[0]
        if program in programs.INTERPRETERS:
            flags = words[index + 1 : first]
            if "--run" in flags or not _INLINE_CODE_FLAGS.isdisjoint(flags) or not _SCRIPT.fullmatch(words[first]):
                break
            index = first
        elif _is_launcher_of(program, words[first]):
            index = first
        elif words[first] in programs.RUNNERS.get(program, ()) and operands[1:] and not _is_task(words[operands[1]]):
            index = operands[1]
        elif program in programs.CONTAINERS and not {"exec", "run"}.isdisjoint(words[at] for at in operands[:2]):
            tools = [at for at in operands[2:] if _get_canonical_program(words[at]) in _DEVELOPMENT_TOOLS]
            if not tools:
                break
            index = tools[0]
        else:
            break
    return index


def _is_launcher_of(program: str, word: str) -> bool:
    if program in programs.PROJECT_SHELLS:
        return word.partition("@")[0] in _DEVELOPMENT_TOOLS
    if program in programs.KNOWN or program in programs.RUNNERS:
        is_tool = programs.PROGRAMS.get(word) in CHECKS or programs.WITH_SUBCOMMANDS.get(word) in ("lint", "migrate")
        return program in ("pnpm", "yarn", "bun") and (is_tool or word == "node") and word != "build"
    # Proxies that shorten output or supply secrets are too many to list.
    return program in programs.PLAIN_RUNNERS or word in _PROXIED


def _is_task(word: str) -> bool:
    """Return True if `word` names a task of the project, such as `test` or `lint:all`, and not a program."""
    is_program = programs.PROGRAMS.get(word, "glue") != "glue" or word == "coverage"
    return word.partition(":")[0] in programs.WORDS and not is_program


def _find_operand_indexes(words: Sequence[str], start: int) -> list[int]:
    return [
        index
        for index in range(start + 1, len(words))
        if not words[index].startswith(("-", "+")) and words[index - 1] not in programs.FLAGS_WITH_VALUE
    ]


def _find_subcommand_indexes(program: str, words: Sequence[str], start: int) -> list[int]:
    operands = [] if program in programs.PROGRAMS else _find_operand_indexes(words, start)
    if program in programs.TASK_RUNNERS or program in programs.INTERPRETERS:
        tasks = [index for index in operands if _NAME.fullmatch(words[index])]
        return tasks[:1] + [index for index in tasks[1:3] if _infer_purpose([words[index]])]
    if program not in programs.WITH_SUBCOMMANDS:  # its first operand may be data, unless it is a known verb
        is_verb = start + 1 in operands and _NAME.fullmatch(words[start + 1]) and _infer_purpose([words[start + 1]])
        return [start + 1] if is_verb else []
    indexes: list[int] = []
    for index in operands[:3]:
        if not _continues_subcommand(program, words[indexes[-1]] if indexes else "", words[index]):
            break
        indexes.append(index)
    return indexes


def _continues_subcommand(program: str, group: str, word: str) -> bool:
    if group == "run" and program == "go":
        return bool(_SCRIPT.fullmatch(word)) and not word.startswith("/")
    if group == "run" and program in programs.RUN_TAKES_ARGUMENTS:
        return False
    if group == "migrate":
        return word in programs.MIGRATE_COMMANDS
    return (not group or group in programs.GROUPS) and bool(_NAME.fullmatch(word))


def _get_purpose(name: str, program: str, tasks: list[str]) -> Purpose:
    if purpose := programs.STEPS.get(name) or programs.PROGRAMS.get(program):
        return purpose
    default = programs.WITH_SUBCOMMANDS.get(program)
    inferred = _infer_purpose(tasks if default or program in programs.TASK_RUNNERS else [program, *tasks])
    if default in ("vcs", "install") and inferred != "read":
        return default
    if inferred == "read" and not default:  # a script or task called `get_data` may have side effects
        return "run"
    if inferred == "generate" and "." in program and not set(split_identifier(program)[:-1]) <= programs.WORDS.keys():
        return "run"  # `generate_report.py` generates no code
    return inferred or default or "run"


def _infer_purpose(tasks: list[str]) -> Purpose | None:
    words = [word for task in tasks for word in (task, *split_identifier(task)) if word in _WORD_RANKS]
    decisive = [word for word in words if programs.WORDS[word] != "read" or word in tasks] or words
    return programs.WORDS[min(decisive, key=_WORD_RANKS.__getitem__)] if decisive else None
