"""Selects the steps that a procedure needs, and their order, from a sample of its episodes."""

import re
from collections import Counter, defaultdict
from itertools import combinations, pairwise
from typing import NamedTuple

from curator_batch.claims import ProcedureStep
from curator_batch.detectors.consensus import select_command
from curator_batch.detectors.states import Fields, find_required_state
from curator_batch.features import FILE_EDIT, NOWHERE, Feature
from curator_batch.parsing.programs import DEFAULT_GIT_STEPS, PREPARATORY_STEPS, TEAM_PURPOSES, VERSION_CONTROL
from curator_batch.parsing.risks import find_risks
from curator_batch.settings.tailoring import RULE_OF_THREE
from curator_batch.statistics import compute_lower_bound

_MIN_SHARE, _MIN_CORE_SHARE = 0.6, 0.4  # of the episodes that must contain a step, or a core step
_MIN_ORDER_AGREEMENT = 0.8
# The lower bound of the share of calls that took a value from a step. An ordinary word also matches by chance.
_MIN_ID_LINK, _MIN_WORD_LINK = 0.35, 0.7
_ID_ARGUMENT = re.compile(r"(?i)(?:ids?|key|number|sku)$")
_OUTPUT_OPTION = re.compile(r" (?:--json|--jq|-q|--limit|-L|--template|--format|-o|--output) <\w+>")


class SampledStep(NamedTuple):
    workflow_no: int
    sample_no: int
    step: str
    purpose: str
    command: str | None
    directory: str | None
    features: list[dict[str, str]]
    approval_count: int  # in the run so far


class Sample:
    """Episodes of one workflow, each with its steps in order of first occurrence."""

    def __init__(self, core: list[str], episodes: list[dict[str, SampledStep]]) -> None:
        self.core, self.episodes = core, episodes
        uses = defaultdict(list)
        for episode in episodes:
            for step in episode.values():
                uses[step.step].append(step)
        # The purpose of a read-only workflow is the changes that some of its episodes then make.
        self.is_read_only = all(uses[name][0].purpose == "read" for name in core if name in uses)
        self.uses = {}
        for name, step_uses in uses.items():
            is_core_step = (name in core and name not in DEFAULT_GIT_STEPS) or (
                self.is_read_only and step_uses[0].purpose != "read"
            )
            if len(step_uses) >= max(RULE_OF_THREE, (_MIN_CORE_SHARE if is_core_step else _MIN_SHARE) * len(episodes)):
                self.uses[name] = step_uses
        self.is_delegated = any(step_uses[0].purpose == "delegate" for step_uses in self.uses.values())
        self._precedences = Counter(
            pair for episode in episodes for pair in combinations([name for name in episode if name in self.uses], 2)
        )

    def sort_steps(self, names: list[str]) -> list[str]:
        return sorted(names, key=lambda name: (-sum(self._get_precedence(name, other) for other in names), name))

    def get_order_agreement(self, name: str, names: list[str]) -> float:
        """Return the mean share of episodes that order `name` and each of `names` in the majority order.

        Pairs of read steps are ignored, since they may come in any order.
        """
        is_read = self.uses[name][0].purpose == "read"
        others = [other for other in names if other != name and not (is_read and self.uses[other][0].purpose == "read")]
        shares = [self._get_precedence(name, other) for other in others]
        return sum(max(share, 1 - share) for share in shares) / len(shares) if shares else 1

    def is_approved_between(self, previous: str, name: str) -> bool:
        pairs = [(episode[previous], episode[name]) for episode in self.episodes if {previous, name} <= episode.keys()]
        return sum(second.approval_count > first.approval_count for first, second in pairs) > len(pairs) / 2

    def _get_precedence(self, name: str, other: str) -> float:
        count = self._precedences[name, other] + self._precedences[other, name]
        return self._precedences[name, other] / count if count else 0.5


def select_commands(sample: Sample) -> list[ProcedureStep]:
    """Return, in order, the shell steps of `sample` that are file edits, are in `sample.core` or are not reads."""
    steps = {}
    for name, uses in sample.uses.items():
        if name.startswith(FILE_EDIT):
            steps[name] = ProcedureStep(FILE_EDIT, name.removeprefix(FILE_EDIT).strip() or None)
        elif uses[0].command and (name in sample.core or uses[0].purpose != "read"):
            steps[name] = _build_command_step(name, uses)
    if any(step.name == FILE_EDIT and step.command for step in steps.values()):
        steps.pop(FILE_EDIT, None)
    # A step that has no usual position is incidental.
    names = sorted(steps)
    while len(names) > 2:
        agreement, name = min((sample.get_order_agreement(name, names), name) for name in names)
        if agreement >= _MIN_ORDER_AGREEMENT:
            break
        names.remove(name)
    names = sample.sort_steps(names)
    if FILE_EDIT in names and "git add" in names[: names.index(FILE_EDIT)]:  # a shell command made the first edit
        names.insert(names.index("git add"), names.pop(names.index(FILE_EDIT)))
    # Steps after the last core step belong to the next request, unless the workflow delivers work or only reads.
    is_open_ended = sample.is_read_only or any(sample.uses[name][0].purpose in TEAM_PURPOSES for name in names)
    while names and not is_open_ended and (names[-1] not in sample.core or names[-1] in PREPARATORY_STEPS):
        names.pop()
    approved = {name for previous, name in pairwise(names) if sample.is_approved_between(previous, name)}
    names = names[names[:1] == [FILE_EDIT] :]
    return [steps[name]._replace(is_confirmed=name in approved) for name in names]


def _build_command_step(name: str, uses: list[SampledStep]) -> ProcedureStep:
    directory = Counter(use.directory for use in uses).most_common(1)[0][0] or "."
    if name.partition(" ")[0] in VERSION_CONTROL and name != "git add":  # it works from any directory
        directory = "."
    commands = [use.command for use in uses if use.command and directory in (".", use.directory)]
    commands = [command for command in commands if set(find_risks(command).values()) <= {"deletion"}]
    if len(commands) < max(RULE_OF_THREE, len(uses) / 2):
        words = select_command([use.command or "" for use in uses]).split()
        operands = [word for word in words if word[0] == "<"]
        return ProcedureStep(name, " ".join([name, *operands]), directory, is_usually_forced=True)
    command = select_command(commands, name.split())
    return ProcedureStep(name, _OUTPUT_OPTION.sub("", command) if uses[0].purpose == "read" else command, directory)


def select_tools(sample: Sample, fields: Fields) -> list[ProcedureStep]:
    """Return, in order, the core tool steps of `sample` and those that look up their records or supply arguments."""
    steps: dict[str, ProcedureStep] = {}
    pending = [name for name in sample.core if name in sample.uses]
    while pending:
        uses = sample.uses[name := pending.pop()]
        counts = Counter(Feature(**feature) for use in uses for feature in use.features)  # type: ignore[arg-type]
        frequent_features = [
            feature
            for feature, count in sorted(counts.items())
            if compute_lower_bound(count, len(uses))
            >= (_MIN_ID_LINK if is_id_argument(feature.name) else _MIN_WORD_LINK)
            and count > len(uses) / 2
        ]
        argument_counts = Counter(feature.name for feature in sorted(counts.elements()) if feature.kind == "type")
        sources = {
            argument: "" for argument, count in argument_counts.items() if count == len(uses) and "." not in argument
        }
        sources |= {f.name: f.value for f in frequent_features if f.kind == "source" and f.value != NOWHERE}
        holders = {feature.key for feature in frequent_features if feature.kind == "field" and name in sample.core}
        state = next(filter(None, (find_required_state(fields.get((name, key), [])) for key in sorted(holders))), None)
        steps[name] = ProcedureStep(
            name,
            sources=list(sources.items()),
            state=state and (state.key, state.value),
            is_confirmed=name in sample.core and counts[Feature("confirmed")] >= _MIN_SHARE * len(uses),
        )
        # Where a state decides whether the change is made, the other look-ups of its record are not needed for it.
        lookups = [key.rpartition(".")[0] for key in ([state.key] if state else holders)]
        needed = {tool for tool in lookups if tool in sample.uses and sample.uses[tool][0].purpose == "lookup"}
        needed |= {
            t for t in sources.values() if t in sample.uses and sample.uses[t][0].purpose in ("lookup", "unknown")
        }
        pending += sorted(needed - {*steps, *pending})
    return [steps[name] for name in sample.sort_steps(list(steps))]


def is_id_argument(argument: str) -> bool:
    return bool(_ID_ARGUMENT.search(argument))
