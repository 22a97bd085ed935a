"""Claim types: assertions about the logs by a detector or a model, which `rendering` converts to cards."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

from curator_batch.cards import Card, EffectTarget
from curator_batch.features import FILE_EDIT
from curator_batch.keys import compute_hex_digest
from curator_batch.scope import Scope

if TYPE_CHECKING:
    import pyarrow as pa

type CallReference = tuple[int, int | None, int]
"""`version_key`, `call_index` (None for a message or a whole run) and line (0 for the run's own line)."""

type Basis = Literal["observation", "recovery", "error", "contrast"]
"""Why the action is believed to matter.

observation: the claim describes what runs do or find, and asserts no cause.
recovery: the action is the difference between failures and their own recoveries.
error: the error message names the argument, value or resource.
contrast: failure rates alone, which must be significant and hold on held-out occurrences.
"""


class Key(NamedTuple):
    """A stable pattern identifier. It excludes cluster ids and learned templates, which change with the data."""

    tool: str | None
    signature: str
    subject: str | None = None

    def compute_fingerprint(self, detector: str) -> str:
        return compute_hex_digest(detector, *self)


class Trial(NamedTuple):
    """A call, episode or message that tests a claim."""

    version_key: int
    call_index: int | None
    line: int
    is_compliant: bool = True  # it followed the claim's advice
    is_success: bool = True


@dataclass(kw_only=True)
class Claim:
    """An assertion about the logs. A compliant trial confirms it by succeeding or is a counterexample by failing.

    Support is counted from the noncompliant failures, or from the confirmations if `basis` is `observation`.
    """

    claim_type: ClassVar[str]  # published as `proposals.detector`

    scope: Scope
    keys: Sequence[Key]
    trials: Sequence[Trial] | pa.Table = ()
    basis: Basis = "observation"
    is_necessary: bool = False  # noncompliant trials are said to fail, so their successes are counterexamples
    has_alternative: bool = True  # False if the advice is only to abstain, which noncompliant failures confirm
    hypothesis_count: int = 1  # how many alternatives the claim was selected from
    commands: Sequence[str] = ()  # the command lines that it advises
    options: Sequence[tuple[str, str]] = ()  # the tools and arguments that it advises, with their values
    is_ordered_by_users: bool = False  # a risk in `commands` then gives a warning instead of a refusal
    watch: EffectTarget = field(default_factory=EffectTarget)
    held_back_reason: str | None = None  # set if the detector has already rejected the claim
    is_for_operator: bool = False  # an outage or a broken environment: listed, never proposed
    noncompliant_failure_rate: float = 1  # set by the verifier


@dataclass(kw_only=True)
class InstructionClaim(Claim):
    """A recurring user instruction. A later contradicting instruction is a counterexample."""

    claim_type = "corrections"

    sentence: str


class SchemaName(NamedTuple):
    kind: str  # table, column, join, missing-table or missing-column
    table: str  # of a column; otherwise empty
    name: str
    detail: str | None  # a column's type and keys, or the replacement of a missing name
    support: int


@dataclass(kw_only=True)
class SchemaClaim(Claim):
    """The tables, columns and join keys of `database`. A query that fails on one of `names` is a counterexample."""

    claim_type = "schemas"

    database: str | None
    names: Sequence[SchemaName]
    is_addition: bool = False  # extends a card that was already approved or rejected


@dataclass(kw_only=True)
class CuratedLesson(Claim):
    """A `card` that `model` generated from the evidence in `trials`."""

    claim_type = "curator"

    card: Card
    model: str


class Condition(NamedTuple):
    """A feature slot in which `failing_values` make `steps` fail and `working_values` make them succeed."""

    steps: tuple[str, ...]
    kind: str  # a `FeatureKind`, or `listed` if `working_values` are choices that the error lists
    name: str
    key: str
    failing_values: tuple[str, ...]
    working_values: tuple[str, ...]


@dataclass(kw_only=True)
class FailureClaim(Claim):
    """A recurring failure. Without `conditions` it has no remedy, and is only listed in `patterns`."""

    claim_type = "failures"

    conditions: Sequence[Condition]
    steps: Sequence[str]  # that failed, the most frequent problem's first
    errors: Sequence[str]  # the shared messages; empty if the run fails without an error
    subjects: Sequence[str] = ()
    family: str | None = None
    has_example: bool = False  # the first of `commands` has no generic placeholder
    is_shell: bool = False


class ArgumentConstraint(FailureClaim):
    """A constraint on an argument's type, format or allowed values."""

    claim_type = "argument_constraints"


class Precondition(FailureClaim):
    """A state or a preceding step that an action requires."""

    claim_type = "preconditions"


class Substitution(FailureClaim):
    """A command, flag, variable or tool that succeeds in place of a failing one."""

    claim_type = "substitutions"


class EnvironmentFact(FailureClaim):
    """A program, module or tool that is not installed or not permitted."""

    claim_type = "environment_facts"


class ProcedureStep(NamedTuple):
    name: str  # a shell step, a tool, or FILE_EDIT
    command: str | None = None  # of a shell step; of an edit, the file's path
    directory: str = "."
    sources: Sequence[tuple[str, str]] = ()  # each argument of a tool, with the step or the user that supplies it
    state: tuple[str, str] | None = None  # the `tool.field` and the value on which the step depends
    is_confirmed: bool = False  # the user confirms before this step
    is_usually_forced: bool = False  # so `command` is only its name, without the force option

    @property
    def identifier(self) -> str:
        return f"{FILE_EDIT} {self.command}" if self.name == FILE_EDIT and self.command else self.name


@dataclass(kw_only=True)
class Procedure(Claim):
    """An ordered sequence of `steps` that completes a task."""

    claim_type = "procedures"

    steps: Sequence[ProcedureStep]
    goal: str  # the step after which the procedure is named
    job: str | None  # the task name of a well-known `goal`
    keywords: Sequence[str]  # from the user requests that start it
    is_shell: bool


class Check(NamedTuple):
    purpose: str
    command: str
    directory: str
    area: str | None  # the file or directory whose changes it usually follows


@dataclass(kw_only=True)
class ProjectChecks(Claim):
    """The unordered set of commands that verify a project's changes."""

    claim_type = "checks"

    checks: Sequence[Check]


@dataclass(kw_only=True)
class StaleInstruction(Claim):
    """Lines of an instruction file that reference a failing command or a moved file."""

    claim_type = "stale_instructions"

    is_path: bool = False
    replacements: dict[str, str] = field(default_factory=dict)  # the working command or path, by the stale one
    files: list[str] = field(default_factory=list)
    lines: dict[str, str] = field(default_factory=dict)  # the corrected lines, by the current ones

    def add_line(self, file: str, old_line: str, new_line: str) -> None:
        self.files = sorted({*self.files, file})
        self.lines[old_line] = new_line
