"""The API's request and response models. Their docstrings are part of the OpenAPI description."""

from datetime import datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field

from curator_batch.cards import Budget, Card, EffectTarget, Origin, Rationale
from curator_batch.library.loading.approved import compose_approved, render_agent_text
from curator_batch.library.submission import intake, recipes
from curator_batch.publish.occurrences import Occurrence
from curator_batch.review.choices import Action, ScopeLevel, StatusFilter
from curator_batch.review.models import Proposal, ReviewState
from curator_batch.settings.tailoring import Kind

MAX_PAGE_SIZE = 500
MAX_EVIDENCE_PAGE_SIZE = 100  # each run may be read from a log file of its own
Name = Annotated[str | None, Field(max_length=300)]


class ApiModel(BaseModel):
    # With a length to check, pydantic refuses a string that is not valid Unicode.
    model_config = ConfigDict(extra="forbid", str_min_length=0, use_attribute_docstrings=True)


class ProposalQuery(ApiModel):
    status: StatusFilter = "pending"
    kind: Kind | None = None
    origin: Origin | None = None
    source_type: str | None = None
    company: str | None = None
    department: str | None = None
    """Empty for global proposals."""
    project: str | None = None
    search: str | None = Field(None, max_length=500)
    limit: int = Field(50, ge=1, le=MAX_PAGE_SIZE)
    offset: int = Field(0, ge=0, le=10**9)


class ScopeQuery(ApiModel):
    """Company, department and user default to the token's own."""

    company: Name = None
    department: Name = None
    """Empty for the whole company."""
    project: Name = None
    agent: Name = None
    user: Name = None
    """As the logs name them."""


# FastAPI warns about a body whose model is built late.
class Submission(intake.Submission, defer_build=False):
    """A change to the library."""


class RecipeBook(recipes.RecipeBook, defer_build=False):
    """Recipes in the format of `curator recipes export`."""


class ProposalSummary(Budget, Card, ReviewState):
    """A proposal, under the column names of the analyst table `proposals`."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)

    version: str = Field(description="Pass it in place of `text_hash` to require an unchanged status too.")
    scope: ScopeLevel
    is_private: bool
    company: str | None
    department: str | None
    project: str | None
    agent: str | None
    origin: Origin
    detector: str
    source_type: str | None
    why: Rationale
    watch: EffectTarget
    support: int
    score: float
    first_seen_at: datetime | None
    last_seen_at: datetime | None

    @classmethod
    def from_proposal(cls, proposal: Proposal, **fields: object) -> Self:
        summary = cls.model_validate(proposal.to_flat_dict() | fields)
        summary.change.base_folder = None  # a path on the operator's machine
        if summary.why.template:
            summary.why.template.change.base_folder = None
        return summary


class ProposalDetail(ProposalSummary):
    diff: str | None
    actions: list[str]


class ProposalPage(ApiModel):
    proposals: list[ProposalSummary]
    total: int
    next_offset: int | None


class Evidence(ApiModel):
    supporting: list[Occurrence]
    counterexamples: list[Occurrence]
    supporting_count: int
    counterexample_count: int
    next_offset: int | None


class Decision(ApiModel):
    action: Action
    proposals: dict[str, str] = Field(min_length=1, max_length=MAX_PAGE_SIZE)
    """Proposal ids, each with the `version` or `text_hash` that the person saw. All are decided, or none."""
    reason: str | None = None
    """Required for `reject`."""
    days: int = 7
    """For `snooze`."""
    into: str | None = None
    """For `merge`."""


class Edit(ApiModel):
    text_hash: str
    text: str | None = None
    """The body, a patch's new text or a file's content."""
    title: str | None = None
    description: str | None = None
    approve: bool = False


class Promotion(ApiModel):
    text_hash: str
    to: ScopeLevel | None = None
    """By default, one step wider."""


class BatchReceipt(ApiModel):
    batch_id: str
    """Names this decision, to undo it."""


class Receipt(ApiModel):
    proposal_id: str
    status: str
    is_new: bool


class PromotionReceipt(BatchReceipt, Receipt):
    """The copy in the wider scope."""


class CaptureSettings(ApiModel):
    """The settings with which the host application captures users' prompt edits."""

    capture_prompt_edits: bool
    show_indicator: bool
    allow_opt_out: bool


class Lesson(ApiModel):
    proposal_id: str
    kind: Kind
    title: str
    text: str
    """Markdown, with its heading and any limit to a project or agent."""


class Skill(ApiModel):
    proposal_id: str
    name: str
    text: str
    """The whole SKILL.md, with approved changes applied."""
    files: dict[str, str]


class ApprovedItems(ApiModel):
    """The approved texts of a scope, without evidence."""

    lessons: list[Lesson]
    skills: list[Skill]

    @classmethod
    def from_proposals(cls, proposals: list[Proposal]) -> Self:
        composed, items = compose_approved(proposals), cls(lessons=[], skills=[])
        for lesson in composed.lessons:
            card, text = lesson.card, render_agent_text(lesson)
            items.lessons.append(Lesson(proposal_id=lesson.proposal_id, kind=card.kind, title=card.title, text=text))
        for skill in composed.skills:
            key, text = skill.first.proposal_id, skill.render_text()
            files = {path: content for path, content in skill.files.items() if content is not None}
            items.skills.append(Skill(proposal_id=key, name=skill.name, text=text, files=files))
        return items
