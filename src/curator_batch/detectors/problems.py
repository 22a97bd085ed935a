"""Loads recurring failures, with the feature changes in their recoveries and the failure counts per feature."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from curator_batch.detectors.consensus import SAMPLE_SIZE
from curator_batch.features import ABSENT
from curator_batch.warehouse.database import Warehouse

type Slot = tuple[str, str, str]  # the kind, name and key of a feature

SUBJECT_FAMILIES = [
    *("missing-program", "missing-module", "missing-package", "missing-script", "missing-file", "unknown-tool"),
    *("tool-not-permitted", "sandbox-denied", "unknown-option", "invalid-argument", "lint-rule"),
]
_MAX_OUTAGE_DAYS = 3


class Vote(NamedTuple):
    problem_no: int
    kind: str
    name: str
    key: str
    value: str
    vote_count: int
    commands: list[str]


class Counts(NamedTuple):
    """The numbers of failed and successful actions. The `selection_` counts exclude the held-out occurrences."""

    failure_count: int = 0
    success_count: int = 0
    selection_failure_count: int = 0
    selection_success_count: int = 0

    @property
    def failure_rate(self) -> float:
        return self.failure_count / max(self.failure_count + self.success_count, 1)


class _Contrast(NamedTuple):
    problem_no: int
    kind: str
    name: str
    key: str
    value: str
    failure_count: int
    success_count: int
    selection_failure_count: int
    selection_success_count: int


class Problem(NamedTuple):
    problem_no: int
    scope_key: int
    project: str | None
    tool: str | None  # None for the failure of a whole run
    subject: str | None
    name: str  # of its error type
    family: str | None
    signatures: list[str]
    steps: list[str]
    recurring_steps: list[str]  # those that failed in more than one occurrence
    is_shell: bool
    is_routine: bool
    is_transient: bool
    is_outage: bool
    support: int
    recovered_count: int
    messages: list[str]
    commands: list[str]


@dataclass
class Findings:
    total: Counts = field(default_factory=Counts)
    votes: dict[Slot, list[Vote]] = field(default_factory=dict)  # the most voted value first
    contrasts: dict[Slot, dict[str, Counts]] = field(default_factory=dict)  # by value, ABSENT included


def sum_counts(counts: list[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def load_problems(db: Warehouse) -> list[tuple[Problem, Findings]]:
    """Return each problem with its votes and contrasts, and create the temporary table `problem_failures`."""
    db.run("verification/held_out")
    parameters = {"subject_families": SUBJECT_FAMILIES, "outage_days": _MAX_OUTAGE_DAYS, "sample_size": SAMPLE_SIZE}
    problems = db.fetch_records(Problem, "failures/problems", **parameters)
    findings: dict[int, Findings] = defaultdict(Findings)
    for vote in db.fetch_records(Vote, "failures/votes", sample_size=SAMPLE_SIZE):
        findings[vote.problem_no].votes.setdefault(vote[1:4], []).append(vote)
    for row in db.fetch_records(_Contrast, "failures/contrasts"):
        if row.kind:
            findings[row.problem_no].contrasts.setdefault(row[1:4], {})[row.value] = Counts(*row[5:])
        else:
            findings[row.problem_no].total = Counts(*row[5:])
    for problem_findings in findings.values():
        for values in problem_findings.contrasts.values():
            present = sum_counts(list(values.values()))
            values[ABSENT] = Counts(
                *(total - count for total, count in zip(problem_findings.total, present, strict=True))
            )
    return [(problem, findings[problem.problem_no]) for problem in problems]
