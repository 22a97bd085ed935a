"""The JSON API, for host applications and agents."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query
from fastapi.security import HTTPBearer

from curator_batch.library.audience import get_audience
from curator_batch.library.export.history import record_export
from curator_batch.library.submission import editing, intake, recipes
from curator_batch.publish.error_search import add_error_matches
from curator_batch.publish.occurrences import read_evidence
from curator_batch.review import decisions, history, queries, submissions
from curator_batch.review.auth.access import ForbiddenError
from curator_batch.review.recording import RecordResult
from curator_batch.scope import Scope
from curator_batch.service.switch import LearningState, read_learning_state
from curator_batch.web import schemas
from curator_batch.web.schemas import BatchReceipt, Receipt
from curator_batch.web.visitor import AnyRole, HumanRole, ReviewerRole, Visitor

# The middleware has checked the token; this only tells the OpenAPI description about it.
router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer(auto_error=False))])
ScopeParameters = Annotated[schemas.ScopeQuery, Query()]


@router.get("/proposals")
def list_proposals(visitor: HumanRole, query: Annotated[schemas.ProposalQuery, Query()]) -> schemas.ProposalPage:
    """List the proposals that the token may decide, best first."""
    store, actor, fields = visitor.store, visitor.actor, query.model_dump(exclude={"limit", "offset"})
    proposal_filter = add_error_matches(queries.ProposalFilter(**fields), visitor.settings)
    proposals = queries.find_proposals(store, actor, proposal_filter, limit=query.limit, offset=query.offset)
    total, end = queries.count_proposals(store, actor, proposal_filter), query.offset + query.limit
    summaries = list(map(schemas.ProposalSummary.from_proposal, proposals))
    return schemas.ProposalPage(proposals=summaries, total=total, next_offset=end if end < total else None)


@router.post("/proposals", status_code=201)
def submit_change(visitor: AnyRole, scope_query: ScopeParameters, submission: schemas.Submission) -> Receipt:
    """Submit a change. It is pending like any other proposal; from a token with a user, it is private."""
    scope = _resolve_scope(visitor, scope_query)
    return _build_receipt(intake.submit_change(visitor.store, visitor.settings, visitor.actor, scope, submission))


@router.get("/proposals/{proposal_id}")
def get_proposal(visitor: HumanRole, proposal_id: str) -> schemas.ProposalDetail:
    """Return one proposal, with its diff and its allowed actions."""
    proposal = queries.get_proposal(visitor.store, visitor.actor, proposal_id)
    diff = editing.render_diff(proposal.card)
    return schemas.ProposalDetail.from_proposal(proposal, diff=diff, actions=sorted(proposal.actions))


@router.get("/proposals/{proposal_id}/evidence")
def get_evidence(
    visitor: HumanRole,
    proposal_id: str,
    limit: Annotated[int, Query(ge=1, le=schemas.MAX_EVIDENCE_PAGE_SIZE)] = 20,
    offset: Annotated[int, Query(ge=0, le=10**9)] = 0,
) -> schemas.Evidence:
    """List the runs for and against a proposal, newest first, with redacted excerpts. Both lists page together."""
    proposal = queries.get_proposal(visitor.store, visitor.actor, proposal_id, ranked=False)
    evidence = read_evidence(visitor.settings, proposal, limit, offset)
    has_more = offset + limit < max(evidence.supporting_count, evidence.counterexample_count)
    return schemas.Evidence(**evidence._asdict(), next_offset=offset + limit if has_more else None)


@router.post("/proposals/{proposal_id}/edit")
def edit_proposal(visitor: HumanRole, proposal_id: str, edit: schemas.Edit) -> BatchReceipt:
    """Change a proposal's text, and approve it if `approve` is true."""
    store, actor, settings = visitor.store, visitor.actor, visitor.settings
    old = queries.get_proposal(store, actor, proposal_id, ranked=False)
    card = editing.edit_card(old.card, settings, text=edit.text, title=edit.title, description=edit.description)
    batch_id = decisions.edit_proposal(store, actor, old.proposal_id, card, edit.text_hash, and_approve=edit.approve)
    return BatchReceipt(batch_id=batch_id)


@router.post("/proposals/{proposal_id}/promote")
def promote_proposal(visitor: HumanRole, proposal_id: str, promotion: schemas.Promotion) -> schemas.PromotionReceipt:
    """Copy an approved item to a wider scope. It is pending there unless the token decides there too."""
    store, actor = visitor.store, visitor.actor
    copy, batch_id = submissions.promote_proposal(store, actor, proposal_id, promotion.text_hash, promotion.to)
    return schemas.PromotionReceipt(batch_id=batch_id, **dict(_build_receipt(copy)))


@router.get("/decisions")
def list_decisions(
    visitor: HumanRole,
    proposal_id: str | None = None,
    before: Annotated[int | None, Query(ge=1, lt=2**31, description="A `decision_id`, to page backwards.")] = None,
    limit: Annotated[int, Query(ge=1, le=schemas.MAX_PAGE_SIZE)] = 50,
) -> list[history.AuditEntry]:
    """List the audit trail of the token's scope, newest first."""
    return history.list_entries(visitor.store, visitor.actor, *filter(None, [proposal_id]), before=before, limit=limit)


@router.post("/decisions")
def create_decision(visitor: HumanRole, decision: schemas.Decision) -> BatchReceipt:
    """Approve, reject, snooze, merge or retire proposals. 409 means that a status or a text has changed."""
    arguments = visitor.store, visitor.actor, decision.action, decision.proposals, decision.reason
    return BatchReceipt(batch_id=decisions.apply_decision(*arguments, days=decision.days, into=decision.into))


@router.post("/decisions/{batch_id}/undo")
def undo_decision(visitor: HumanRole, batch_id: str) -> BatchReceipt:
    """Undo the decision `batch_id`, unless one of its proposals has changed since."""
    return BatchReceipt(batch_id=history.undo_batch(visitor.store, visitor.actor, batch_id))


@router.get("/approved")
def list_approved(visitor: AnyRole, scope_query: ScopeParameters) -> schemas.ApprovedItems:
    """List the approved items of a scope. `project` and `agent` exclude the items that are limited to another."""
    scope = _resolve_scope(visitor, scope_query)
    proposals = get_audience(visitor.store, visitor.settings, scope, visitor.actor).proposals
    record_export(visitor.store, proposals)
    return schemas.ApprovedItems.from_proposals(proposals)


@router.get("/recipes")
def export_recipes(visitor: ReviewerRole, scope_query: ScopeParameters) -> recipes.RecipeBook:
    """Return a recipe for each tool that a department has called, for another installation."""
    scope = _resolve_scope(visitor, scope_query)
    if not visitor.actor.can_decide(scope):
        raise ForbiddenError("that scope is outside this token's own")
    return recipes.build_recipe_book(visitor.store, visitor.settings, scope)


@router.post("/recipes", status_code=201)
def import_recipes(visitor: ReviewerRole, scope_query: ScopeParameters, book: schemas.RecipeBook) -> list[Receipt]:
    """Submit each recipe as a pending proposal."""
    scope = _resolve_scope(visitor, scope_query)
    results = recipes.import_recipes(visitor.store, visitor.settings, visitor.actor, scope, book)
    return list(map(_build_receipt, results))


@router.get("/learning")
def get_learning_state(visitor: HumanRole) -> LearningState:
    """Return whether the nightly sweep is on, and when it runs next."""
    return read_learning_state(visitor.store)


@router.get("/capture")
def get_capture_settings(visitor: HumanRole) -> schemas.CaptureSettings:
    """Return the capture settings for this token. An admin sees the indicator whenever edits are captured."""
    settings, is_on = visitor.settings, visitor.settings.capture_prompt_edits
    return schemas.CaptureSettings(
        capture_prompt_edits=is_on,
        show_indicator=is_on and (settings.show_capture_indicator or visitor.actor.role == "admin"),
        allow_opt_out=is_on and settings.show_capture_indicator and settings.allow_capture_opt_out,
    )


def _resolve_scope(visitor: Visitor, query: schemas.ScopeQuery) -> Scope:
    """Return the scope in `query`, checked for `visitor`. None defaults to the token's value; "" becomes None."""
    actor, home = visitor.actor, visitor.settings.home_paths
    company = actor.company if query.company is None else query.company
    department = actor.department if query.department is None else query.department
    user = actor.user if query.user is None else query.user and home.pseudonymize_user(query.user)
    scope = Scope(*(name or None for name in (company, department, query.project, query.agent, user)))
    actor.check_scope(scope)
    return scope


def _build_receipt(recorded: RecordResult) -> Receipt:
    return Receipt(proposal_id=recorded.proposal_id, status=recorded.status, is_new=recorded.is_new)
