"""Detects the commands that test, lint and build a project's changes."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from curator_batch.cards import EffectTarget
from curator_batch.claims import Check, Key, ProjectChecks
from curator_batch.detectors.candidate import History
from curator_batch.detectors.card_entries import partition_entries
from curator_batch.detectors.consensus import has_unnamed_placeholder, select_command
from curator_batch.detectors.trials import attach_trials
from curator_batch.parsing.programs import CHECKS, PACKAGE_MANAGERS, TASK_RUNNERS
from curator_batch.parsing.risks import find_risks
from curator_batch.settings.tailoring import RULE_OF_THREE
from curator_batch.statistics import compute_p_value

_MIN_SHARE = 0.05  # of the occurrences that ran any check in the directory
_NEWEST_COUNT = 20  # the occurrences whose commands are compared, so that a replaced form is not advised
_PACKAGE = re.compile(r"(?:(?<=--filter )|(?<=--workspace )|(?<=--package ))(\S+)")
# An operand that selects a file or a nested directory, which is kept only if most occurrences have it.
_PART = re.compile(r" (?:\./)?(?:\w[\w.-]*/\w\S*|\w[\w.-]*[._](?:test|spec)\S*|test_\S+)(?<!/activate)(?= |$)")
_MIN_PARTIAL_SHARE = 0.7
_ABANDONED_P_VALUE = 0.001


class _CheckStep(NamedTuple):
    scope_key: int
    project: str
    directory: str
    step: str
    purpose: str
    support: int
    commands: list[list[str]]  # of each occurrence
    area: str | None
    occurrence_count: int  # that ran any check in the directory
    later_count: int  # of those occurrences, the ones after this step last passed


def detect_checks(history: History) -> list[ProjectChecks]:
    parameters = {
        "purposes": sorted({*CHECKS, "generate", "run"}),
        "task_runners": sorted(TASK_RUNNERS | PACKAGE_MANAGERS),
        "sample_size": _NEWEST_COUNT,
        "commands_per_occurrence": 20,
    }
    records = history.db.fetch_records(_CheckStep, "procedures/checks", **parameters)
    claims, rows = list[ProjectChecks](), []
    for (scope_key, project), project_steps in groupby(records, lambda record: record[:2]):
        scope = replace(history.scopes[scope_key], project=project)
        checks = _select_checks(filter(_is_step_in_use, project_steps))
        groups = partition_entries(history, "checks", scope, checks, lambda entry: [_get_key(entry[0])])
        for entries in groups.values():
            rows += [
                {"claim_no": len(claims), "scope_key": scope_key, "project": project, "directory": step.directory}
                | {"step": step.step, "launcher": check.command.split()[0]}
                for step, check in entries
            ]
            claim = ProjectChecks(
                scope=scope,
                keys=[_get_key(step) for step, _ in entries],
                commands=[check.command for _, check in entries],
                watch=EffectTarget(tools=["Bash"]),
                checks=[check for _, check in entries],
            )
            claims.append(claim)
    attach_trials(history.db, claims, "procedures/check_trials", checks=rows)
    return claims


def _select_checks(steps: Iterable[_CheckStep]) -> list[tuple[_CheckStep, Check]]:
    """Return the most used command per purpose and top-level directory. `steps` must be in order of support."""
    checks: dict[tuple[str, str], tuple[_CheckStep, Check]] = {}
    seen = set()
    for step in sorted(steps, key=lambda step: step.directory != "."):  # a check at the root covers more
        command = _select_check_command(step)
        if not command or (step.purpose == "run" and not step.area):
            continue
        if (step.purpose, step.directory) not in seen or (step.area and "<path>" not in command):
            part = (step.area or step.directory).partition("/")[0] if step.purpose in CHECKS else step.step
            checks.setdefault((step.purpose, part), (step, Check(step.purpose, command, step.directory, step.area)))
        seen.add((step.purpose, step.directory))
    return list(checks.values())


def _get_key(step: _CheckStep) -> Key:
    return Key(None, step.step, step.directory)


def _is_step_in_use(step: _CheckStep) -> bool:
    """Return False if `step` is rare, or if its absence since its last success is statistically significant."""
    p_value = compute_p_value(step.support, step.occurrence_count - step.later_count, 0, step.later_count)
    return step.support >= _MIN_SHARE * step.occurrence_count and p_value > _ABANDONED_P_VALUE


def _select_check_command(step: _CheckStep) -> str | None:
    """Return the form of `step` to advise, preferring a complete command that passed in three occurrences."""
    occurrences = [[command for command in commands if not find_risks(command)] for commands in step.commands]
    if len({match[1] for commands in occurrences for match in map(_PACKAGE.search, commands) if match}) > 1:
        occurrences = [sorted({_PACKAGE.sub("<package>", command) for command in forms}) for forms in occurrences]
    counts = Counter(
        command for forms in occurrences for command in forms if "<" not in command.replace("<package>", "")
    )
    shared = [
        command
        for command, count in counts.items()
        if count >= max(RULE_OF_THREE, _MIN_PARTIAL_SHARE * len(occurrences) if _PART.search(command) else 0)
    ]
    if shared:
        return min(shared, key=lambda command: (-counts[command], len(command), command))
    shortest = [_PART.sub(" <path>", min(commands, key=len)) for commands in occurrences if commands]
    command = select_command(shortest, step.step.split()) if len(shortest) >= RULE_OF_THREE else ""
    command = _PACKAGE.sub(lambda match: "<package>" if "<" in match[1] else match[1], command)
    command = command.replace("<value>", "<filter>") if step.purpose == "test" else command
    return command if command and not has_unnamed_placeholder(command) else None
