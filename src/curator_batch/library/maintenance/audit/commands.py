"""Compares the commands that instructions name with their outcomes in the logs."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from curator_batch.cards import EffectTarget
from curator_batch.claims import Key, StaleInstruction, Trial
from curator_batch.library.maintenance.audit.mentions import Finding, Mention
from curator_batch.parsing.normalization import normalize_command
from curator_batch.parsing.programs import CHECKS, GENERIC
from curator_batch.parsing.shell import parse_script
from curator_batch.parsing.steps import Step, get_step
from curator_batch.scope import Scope

MIN_PREFERENCE = 4  # minimum ratio of alternative to documented uses for the status "not followed"
_PLACEHOLDER = re.compile(r"<[\w -]+>")


class Action(NamedTuple):
    version_key: int
    call_index: int
    line: int
    occurrence_key: int
    tool: str
    step: str
    purpose: str
    command: str
    directory: str | None
    is_success: bool
    signature: str | None
    fix_command: str | None  # of a failure: the next different command with the same purpose
    fix_directory: str | None


class DocumentedCommand(NamedTuple):
    mention: Mention
    step: Step
    command: str  # normalized like `Action.command`
    directory: str


class _Rewrite(NamedTuple):
    old: str
    new: str
    is_prefix: bool  # `old` and `new` end with the step's name, and any arguments follow
    directory: str | None


def parse_commands(mention: Mention, redact: Callable[[str], str]) -> Iterator[DocumentedCommand]:
    activation = ""
    for command in parse_script(_PLACEHOLDER.sub("_", mention.text)):
        step = get_step(command)
        if command.program in ("source", ".") and command.args:
            activation = f"source {command.args[0]} && "
        elif step.purpose not in GENERIC or "/" in command.path:
            directory = posixpath.normpath(posixpath.join(mention.directory, command.directory))
            words = [word for part in normalize_command(command, None, directory, redact) for word in part]
            yield DocumentedCommand(mention, step, activation + " ".join(words), directory)


def audit_commands(
    scope: Scope, documented: Sequence[DocumentedCommand], actions: Sequence[Action], threshold: int
) -> Iterator[Finding]:
    by_step, by_purpose = defaultdict(list), defaultdict(list)
    for action in actions:
        by_step[action.step].append(action)
        by_purpose[action.purpose].append(action)
    documented_prefixes = {_get_command_prefix(command.command) for command in documented}
    used_steps = [command.step for command in documented if by_step[command.step.name]]
    claims: dict[_Rewrite, StaleInstruction] = {}
    for command in documented:
        mention = command.mention
        uses = [action for action in by_step[command.step.name] if _matches_documented_command(action, command)]
        local_uses = [action for action in uses if action.directory == command.directory] or uses
        failures = [action for action in local_uses if not action.is_success]
        counts = _count_occurrences(use for use in local_uses if use.is_success), _count_occurrences(failures)
        if counts[1] > counts[0] and (rewrite := _select_rewrite(command, failures)):
            new_text = _apply_rewrite(rewrite, command)
            claim = claims.setdefault(rewrite, _build_claim(scope, rewrite, command.directory, failures, actions))
            claim.add_line(mention.file.relative_path, mention.line, mention.replace_text(new_text))
            yield Finding(mention, "failing", *counts, new_text, claim)
        elif counts[1] > max(counts[0], 1):
            yield Finding(mention, "failing", *counts)
        elif mention.is_in_block or " " in mention.text:  # a single word in prose may be just a name
            alternatives = by_step[command.step.name] or _list_alternative_actions(command.step, by_purpose, used_steps)
            prefix, count = _find_most_common_prefix(alternatives, documented_prefixes)
            if count >= max(threshold, MIN_PREFERENCE * counts[0]):
                yield Finding(mention, "not followed", *counts, prefix)
            elif uses or command.step.purpose != "adhoc":
                yield Finding(mention, "followed" if counts[0] else "no evidence", *counts)


def _list_alternative_actions(
    step: Step, by_purpose: dict[str, list[Action]], used_steps: Sequence[Step]
) -> list[Action]:
    """Return the actions in `by_purpose` that runs use instead of the check `step`.

    Actions with the same task name are preferred. Without any, the result is empty if one of `used_steps` has the
    purpose of `step`.
    """
    actions, task = by_purpose[step.purpose] if step.purpose in CHECKS else [], step.name.partition(" ")[2]
    # For example `npm test` and `yarn test`.
    same_task = [action for action in actions if task and action.step.partition(" ")[2] == task]
    return same_task or ([] if any(other.purpose == step.purpose for other in used_steps) else actions)


def _matches_documented_command(action: Action, documented: DocumentedCommand) -> bool:
    """Return True if `action` has the command prefix of `documented` and all of its options."""
    options = {word for word in documented.command.split() if word.startswith("-")}
    has_same_prefix = _get_command_prefix(action.command) == _get_command_prefix(documented.command)
    return has_same_prefix and options <= set(action.command.split())


def _select_rewrite(documented: DocumentedCommand, failures: Sequence[Action]) -> _Rewrite | None:
    """Return the rewrite that most often fixed `failures` among those applicable to `documented`, or None."""
    counts = Counter(rewrite for rewrite, _ in {(_get_rewrite(action), action.occurrence_key) for action in failures})
    mention = documented.mention
    if not mention.is_in_block and " " not in mention.text and not re.search(r"(?i)\b(?:run|with)\b|:", mention.line):
        return None  # a name in prose
    applicable = [
        rewrite
        for rewrite in counts
        if rewrite
        and "<" not in rewrite.new
        and (f" {rewrite.old} " in f" {mention.text} " if rewrite.is_prefix else rewrite.old == mention.text)
        and (rewrite.directory is None or (documented.directory == "." and rewrite.directory not in mention.line))
    ]
    return min(applicable, key=lambda rewrite: (-counts[rewrite], len(rewrite.new), str(rewrite)), default=None)


def _get_rewrite(failure: Action) -> _Rewrite | None:
    if failure.fix_command is None:
        return None
    directory = failure.fix_directory if failure.fix_directory != failure.directory else None
    old_prefix, new_prefix = _get_command_prefix(failure.command), _get_command_prefix(failure.fix_command)
    if old_prefix != new_prefix or directory:
        return _Rewrite(old_prefix, new_prefix, True, directory)
    return _Rewrite(failure.command, failure.fix_command, False, None)


def _apply_rewrite(rewrite: _Rewrite, documented: DocumentedCommand) -> str:
    text = f" {documented.mention.text} ".replace(f" {rewrite.old} ", f" {rewrite.new} ", 1).strip()
    return f"(cd {rewrite.directory} && {text})" if rewrite.directory else text


def _build_claim(
    scope: Scope, rewrite: _Rewrite, directory: str, failures: Sequence[Action], actions: Sequence[Action]
) -> StaleInstruction:
    trials = []
    for action in actions:
        form = _get_command_prefix(action.command) if rewrite.is_prefix else action.command
        is_compliant = form == rewrite.new and rewrite.directory in (None, action.directory)
        if is_compliant or (form == rewrite.old and action.directory in (directory, failures[0].directory)):
            trials.append(Trial(action.version_key, action.call_index, action.line, is_compliant, action.is_success))
    new_command = f"cd {rewrite.directory} && {rewrite.new}" if rewrite.directory else rewrite.new
    return StaleInstruction(
        scope=scope,
        keys=[Key(None, rewrite.old, new_command)],
        trials=trials,
        basis="recovery",
        is_necessary=True,
        commands=[new_command],
        watch=EffectTarget(
            tools=sorted({action.tool for action in failures}),
            signatures=sorted({action.signature for action in failures if action.signature}),
        ),
        replacements={rewrite.old: new_command},
    )


@lru_cache(maxsize=1 << 14)
def _get_command_prefix(command: str) -> str:
    """Return the normalized `command` without its step's arguments: `uv run pytest` for `uv run pytest -x`."""
    words, parsed = command.split(), parse_script(_PLACEHOLDER.sub("_", command))
    argument_count = len(parsed[-1].args) - get_step(parsed[-1]).length if parsed else 0
    return " ".join(words[: len(words) - max(argument_count, 0)])


def _find_most_common_prefix(actions: Iterable[Action], excluded: set[str]) -> tuple[str | None, int]:
    """Return the prefix outside `excluded` that succeeded in the most occurrences of `actions`, and their count."""
    uses = {(_get_command_prefix(action.command), action.occurrence_key) for action in actions if action.is_success}
    counts = Counter(prefix for prefix, _ in uses if prefix not in excluded)
    return max(sorted(counts.items()), key=lambda item: item[1], default=(None, 0))


def _count_occurrences(actions: Iterable[Action]) -> int:
    return len({action.occurrence_key for action in actions})
