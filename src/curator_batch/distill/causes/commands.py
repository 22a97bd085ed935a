"""Classifies the commands of a shell call, and finds the one that failed."""

import re
from collections.abc import Callable, Sequence

from curator_batch.distill.transcript import Call
from curator_batch.parsing.identifiers import to_word_set
from curator_batch.parsing.programs import GENERIC
from curator_batch.parsing.shell import Command
from curator_batch.parsing.steps import MAX_WORDS, Step, get_step

# For these, exit code 1 is a negative result and not an error.
_PROBES = to_word_set("""grep egrep fgrep zgrep rg ag ack findstr diff cmp test [ [[ which type command where whereis
    hash pgrep pkill pidof lsof fuser printenv false""")
_GIT_PROBES = to_word_set("grep diff diff-index check-ignore merge-base show-ref config")
# These print files, pages, logs or this package's own proposals.
_READERS = to_word_set("""grep egrep fgrep zgrep rg ag ack findstr diff cat bat head tail less more sed awk nl jq yq
    strings zcat cut sort curl wget journalctl dmesg man gh glab tmux xxd find get-content select-string curator""")
_READER_SUBCOMMANDS = to_word_set("log logs show diff blame grep cat-file curator curator_batch")
_TRIVIAL_PROGRAMS = to_word_set("cd echo printf export set source . sleep pwd true ls wc mkdir")
PURPOSES_BY_CHECK_FAMILY = {
    "test-failure": ("test",),
    "lint-rule": ("lint",),
    "format-check": ("format", "lint"),
    "compile-error": ("build", "typecheck", "lint", "test"),
}
_WORD = re.compile(r"[^\s'\"`:,]+")
_MAX_COMMANDS = 40


def is_probe(command: Command) -> bool:
    return not _GIT_PROBES.isdisjoint(command.args[:3]) if command.program == "git" else command.program in _PROBES


def prints_external_text(command: Command) -> bool:
    """Return True if `command` prints files, pages or logs, so an error in its output may be quoted text."""
    is_writing = command.program in ("cat", "sed") and (not command.args or "-i" in command.args)
    if is_writing or command.operator in ("|", "$("):
        return False
    return command.program.lower() in _READERS or not _READER_SUBCOMMANDS.isdisjoint(command.args[:3])


def is_read_only(command: Command) -> bool:
    is_filter = command.operator in ("|", "$(") and get_step(command).purpose == "read"
    return is_filter or command.program in _TRIVIAL_PROGRAMS or prints_external_text(command) or is_probe(command)


def find_failed_command_index(
    commands: Sequence[Command], line: str, family: str | None, step_name: str | None, calls: Sequence[Call]
) -> int | None:
    """Return the index in `commands` of the command that caused the error `line`, or None if that is ambiguous.

    `family` and `step_name` describe the error, and `calls` are nearby calls of the same run. Each filter narrows the
    candidates unless it matches none.
    """
    if len(commands) < 2:
        return 0 if commands else None
    steps, words = list(map(get_step, commands[:_MAX_COMMANDS])), set(_WORD.findall(line))
    prefix = "git" if line.startswith("fatal: ") else line.partition(":")[0].rpartition("/")[2]
    purposes = PURPOSES_BY_CHECK_FAMILY.get(family or "", ())
    is_denial = family == "tool-not-permitted"
    permitted = {get_step(other).name for call in calls if is_denial and not call.is_error for other in call.commands}

    def has_named_argument(command: Command) -> bool:
        arguments = (_WORD.findall(text) for text in command.args[:MAX_WORDS] if len(text) > 3 and " " not in text)
        return any(not words.isdisjoint(parts) for parts in arguments)

    filters: tuple[Callable[[Command, Step], object], ...] = (
        lambda command, _: family == "missing-program" and words & {command.path, *command.wrappers},
        lambda command, _: "no matches found" in line and command.has_glob,
        lambda _, step: step.name == step_name,
        lambda command, _: command.program == prefix,
        lambda command, _: command.program == "cd" and "cd:" in line,
        lambda _, step: is_denial and words.issuperset(step.name.split()),
        lambda command, _: is_denial and command.program in words,
        lambda _, step: is_denial and step.name not in permitted,
        lambda _, step: step.purpose in purposes,
        lambda _, step: purposes and step.name == "git commit",  # through its hooks
        lambda command, _: family in ("exception", "missing-module") and command.program.startswith(("python", "node")),
        lambda command, _: not purposes and has_named_argument(command),
        lambda command, _: command.operator not in ("|", "$("),
        lambda command, _: command.program not in _TRIVIAL_PROGRAMS,
        lambda _, step: step.purpose not in (("read",) if is_denial else ("read", "edit")),
    )
    candidates = list(range(len(steps)))
    for is_match in filters:
        candidates = [index for index in candidates if is_match(commands[index], steps[index])] or candidates
    first = candidates[0]  # a chain stops at its first error, if all candidates would fail alike
    is_named = is_denial and commands[first].program in words
    fail_alike = is_named or family == "sandbox-denied" or steps[first].purpose in purposes
    return first if fail_alike or len({steps[index].name for index in candidates}) == 1 else None


def infer_failed_command_index(call: Call) -> int:
    """Return the index of the failed command in `call` if it is known, or else of its last significant command."""
    if call.cause and call.cause.culprit is not None:
        return call.cause.culprit
    ranks = [(get_step(command).purpose not in GENERIC, not command.is_piped) for command in call.commands]
    return max(range(len(ranks)), key=lambda index: (ranks[index], index))
