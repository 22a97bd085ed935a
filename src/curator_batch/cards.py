"""The data models of a proposal, shared by the stages that write one and those that review it."""

from datetime import date, datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from curator_batch.scope import Scope
from curator_batch.settings.tailoring import Kind

Origin = Literal["mined", "memory", "feedback", "prompt_edit", "submission", "upkeep", "digest", "recipe"]
"""The source of a proposal. Only `mined` is subject to the support threshold."""

MAX_NAME_CHARS, MAX_DESCRIPTION_CHARS = 64, 1024  # of a skill, by the Agent Skills specification
CURATION_REQUEST_HEADING = "# curator-batch curation request"  # a run with this prefix is rejected at ingest
ID_FIELD = "curator_proposal"  # in the metadata of a skill that this program generated


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class Change(StrictModel):
    """The change that approval applies to the library."""

    action: Literal["create", "replace", "patch", "write_file", "remove_file", "merge", "retire", "replace_lines"] = (
        "create"
    )
    old_text: str | None = None  # patch: the exact string that the card's body replaces; None appends
    path: str | None = None  # write_file, remove_file: below scripts/ or assets/
    content: str | None = None  # replace_lines: one new line for each line of `old_text`, in the instruction files
    base_text: str | None = None  # the target's SKILL.md when the change was proposed
    base_folder: str | None = None  # the target skill's directory, if it is in a library
    condenses: dict[str, str] = Field(default_factory=dict)  # a digest: text hashes of the proposals that it summarises
    supersedes: list[str] = Field(default_factory=list)  # proposals that approval retires


class Card(StrictModel):
    """The text for the agent. An approval applies to the hash of exactly these fields."""

    kind: Kind
    title: str
    body: str  # Markdown, without front matter
    name: str | None = None  # a skill's directory name
    description: str | None = None  # the condition under which an agent loads the skill
    target_skill: str | None = None
    change: Change = Field(default_factory=Change)
    metadata: dict[str, str] = Field(default_factory=dict)


class Contrast(StrictModel):
    feature: str
    failed_with: int
    calls_with: int
    failed_without: int
    calls_without: int


class Example(StrictModel):
    run_id: str
    source_file: str
    source_line: int


class Backtest(StrictModel):
    """The result of testing a claim against the logs. Counts are independent occurrences."""

    confirmation_count: int
    counterexample_count: int
    last_confirmed_at: datetime | None
    confidence: float  # lower confidence bound of the share of occurrences that agree with the claim


class Rationale(StrictModel):
    """The rationale that is displayed to the reviewer with the card."""

    backtest: Backtest | None = None
    findings: list[str] = Field(default_factory=list)
    contrasts: list[Contrast] = Field(default_factory=list)
    counter_evidence: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    source_type: str | None = None  # of feedback: review, incident, flag, job or approval
    source_ids: list[str] = Field(default_factory=list)  # ids of the supporting notes or feedback
    examples: list[Example] = Field(default_factory=list)
    weekly_runs: dict[date, int] = Field(default_factory=dict)  # keyed by each week's Monday
    worded_by: str | None = None  # the model that generated the text, if any
    template: Card | None = None  # the template text that the model's text replaced


class EffectTarget(StrictModel):
    """The tools, failures or skill on which a proposal's effect is measured."""

    tools: list[str] = Field(default_factory=list)
    signatures: list[str] = Field(default_factory=list)  # error signatures that the proposal should prevent
    subjects: list[str] = Field(default_factory=list)  # if not empty, restricts `signatures` to these subjects
    skill: str | None = None  # name of the existing skill that the proposal targets
    is_machine_specific: bool = False  # depends on the local environment; exported to a personal file


class Budget(StrictModel):
    """A proposal's estimated size, cost and waste. An unknown amount is None, never zero."""

    est_tokens: int | None = None
    est_draft_usd: float | None = None
    est_weekly_cost_usd: float | None = None
    est_weekly_waste_usd: float | None = None
    budget_basis: str = ""


class Draft(StrictModel):
    """A mined or submitted proposal before it is recorded in the review store."""

    origin: Origin
    detector: str
    scope: Scope
    fingerprints: list[str]
    card: Card
    why: Rationale = Field(default_factory=Rationale)
    watch: EffectTarget = Field(default_factory=EffectTarget)
    budget: Budget = Field(default_factory=Budget)
    support: int = 1
    score: float = 0  # the queue is sorted by descending score
    first_seen_at: datetime | None = None  # naive UTC, like every stored timestamp
    last_seen_at: datetime | None = None
