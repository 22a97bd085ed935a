"""The report's data, which is also its JSON format. An unknown amount is None, never zero."""

from datetime import date, datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field

type Dimension = Literal["project", "model", "agent_version", "workflow", "error_type"]


class Selection(NamedTuple):
    """A filter on runs. None matches every run; an empty string matches runs with a null value."""

    company: str | None = None
    department: str | None = None
    project: str | None = None


class Coverage(BaseModel):
    first_day: date | None
    last_day: date | None
    undated_run_count: int
    unpriced_run_count: int
    estimated_run_count: int
    untimed_run_count: int
    call_count: int
    failure_count: int
    wasted_call_count: int


class Usage(BaseModel):
    dimension: Dimension | Literal["total"] = Field(exclude=True)
    key: str | None  # None in the row that sums all other values
    name: str | None
    item_count: int  # episodes of a workflow, otherwise runs
    known_outcome_count: int
    failed_count: int
    cost_usd: float | None
    active_ms: int | None
    waste_usd: float | None
    wasted_ms: int | None


class CardReference(BaseModel):
    proposal_id: str
    title: str
    status: str


class Failure(BaseModel):
    key: str = Field(exclude=True)
    key_name: str = Field(exclude=True)
    key_failure_count: int = Field(exclude=True)
    occurred_at: datetime | None
    run_id: str
    project: str | None
    tool: str | None
    command: str | None
    cause: str
    waste_usd: float | None
    wasted_ms: int | None
    cards: list[CardReference]
    source_file: str
    source_line: int


class ErrorType(BaseModel):
    error_type_id: str | None  # None in the row that sums all other error types
    tool: str | None
    name: str | None
    family: str | None
    department: str | None
    projects: list[str]
    is_routine: bool
    failure_count: int
    occurrence_count: int
    waste_usd: float | None
    wasted_ms: int | None
    daily_counts: dict[date, int]
    cards: list[CardReference]


class DailyUsage(BaseModel):
    day: date
    run_count: int
    cost_usd: float | None
    waste_usd: float | None


class Change(BaseModel):
    """A trend of one error type. `*_count` is the occurrences with the error; `*_total` is all in the project."""

    trend: Literal["new", "rising", "gone"]
    project_key: int = Field(exclude=True)
    project: str | None
    error_type_id: str
    tool: str | None
    name: str
    family: str | None
    first_day: date = Field(exclude=True)
    current_count: int
    current_total: int
    previous_count: int
    previous_total: int


class Onset(BaseModel):
    since_day: date | None
    since_model: str | None
    since_agent_version: str | None


class DatedChange(Onset, Change):
    pass


class Instruction(BaseModel):
    project: str | None
    file: str
    line: int | None
    text: str
    status: str
    success_count: int | None
    failure_count: int | None
    alternative: str | None
    cards: list[CardReference]


class InstructionFile(BaseModel):
    project: str | None
    file: str
    est_tokens: int
    est_weekly_cost_usd: float | None


class UsageReport(BaseModel):
    period_days: int
    total: Usage
    coverage: Coverage
    usage: dict[str, list[Usage]]  # by dimension
    error_types: list[ErrorType]
    uncovered: list[ErrorType]
    examples: dict[str, list[Failure]]  # by error type id
    changes: list[DatedChange]
    days: list[DailyUsage]
    instructions: list[Instruction]
    instruction_files: list[InstructionFile]
