"""Proposals made by a person or an agent: submissions, and promotions to a wider scope."""

from collections.abc import Sequence
from dataclasses import replace

from curator_batch.cards import Budget, Card, Change, Draft, Rationale
from curator_batch.errors import CuratorError
from curator_batch.review.auth.access import SYSTEM, Actor, ConflictError, ForbiddenError
from curator_batch.review.choices import ScopeLevel
from curator_batch.review.decisions import approve_rows, begin_decision, fetch_visible_rows
from curator_batch.review.models import OPEN_STATUSES, parse_proposal
from curator_batch.review.recording import RecordResult, write_drafts
from curator_batch.review.storage.audit import AuditBatch
from curator_batch.review.storage.store import Store
from curator_batch.scope import Scope

_BASIS = "Promoted by a person; the runs of the wider scope were not counted."


def submit_drafts(store: Store, actor: Actor, drafts: Sequence[Draft]) -> list[RecordResult]:
    """Record `drafts`, whose cards must have been validated, as pending proposals in one transaction."""
    for scope in {draft.scope for draft in drafts}:
        actor.check_scope(scope)
        if actor.department and not scope.department and not scope.user and actor.role != "admin":
            raise ForbiddenError("this token can submit to its own department only")
    with store.begin_write() as connection, AuditBatch(connection, actor) as batch:
        return _record_submissions(batch, drafts, "submit")


def promote_proposal(
    store: Store, actor: Actor, proposal_id: str, expected_hash: str | None = None, to: ScopeLevel | None = None
) -> tuple[RecordResult, str]:
    """Copy the text of `proposal_id`, without evidence, to the wider scope `to`. Return the copy and the batch id.

    The copy is approved if `actor` can decide in that scope, and pending otherwise. Its approval retires the
    original, unless that is private.
    """
    with begin_decision(store, actor, {proposal_id: expected_hash}, "promote") as (batch, [row]):
        original = parse_proposal(row)
        is_private = original.scope.user is not None
        card = _strip_card_references(original.card)
        card.change.supersedes = [] if is_private else [proposal_id]
        source = "a user's private library" if is_private else str(original.scope)
        draft = Draft(
            origin="submission",
            detector="promotion",
            scope=widen_scope(original.scope, to),
            fingerprints=[f"promotion of {proposal_id} {original.text_hash}"],
            card=card,
            why=Rationale(findings=[f"Promoted from {source}, where it was approved."], warnings=original.why.warnings),
            watch=original.watch,
            budget=Budget(**original.budget.model_dump(include={"est_tokens", "est_draft_usd"}), budget_basis=_BASIS),
            score=original.score,
        )
        [copy] = _record_submissions(batch, [draft], "promote", original.scope.user)
        if copy.status not in OPEN_STATUSES:
            raise ConflictError(f"{proposal_id} was promoted before, and that proposal is {copy.status}")
        if actor.can_decide(draft.scope):
            approve_rows(batch, fetch_visible_rows(batch.connection, actor, [copy.proposal_id]))
            copy = copy._replace(status="approved")
    return copy, batch.batch_id


def widen_scope(scope: Scope, to: ScopeLevel | None = None) -> Scope:
    """Return `scope` widened to `to`, or by one step: private, project or agent, department, company."""
    steps = (replace(scope, user=None), scope.tenant, Scope(scope.company))
    for step in steps[{None: 0, "department": 1, "global": 2}[to] : 2 if to == "department" else 3]:
        if step != scope:
            return step
    raise CuratorError(f"it reaches the whole {'department' if scope.department else 'company'} already")


def _strip_card_references(card: Card) -> Card:
    """Return `card` without references to a target skill or digest, which the wider scope may lack."""
    if card.target_skill is None or (card.change.action == "merge" and not card.change.base_folder):
        name = card.name or card.target_skill
        return card.model_copy(update={"name": name, "target_skill": None, "change": Change()})
    if card.change.action != "patch" or card.change.old_text is not None:
        raise CuratorError(f"this is a change to the skill {card.target_skill}, and cannot be promoted without it")
    return Card(kind="rule" if card.kind == "skill" else card.kind, title=card.title, body=card.body)


def _record_submissions(
    batch: AuditBatch, drafts: Sequence[Draft], action: str, owner: str | None = None
) -> list[RecordResult]:
    recorded = write_drafts(batch.connection, drafts)
    open_ids = [result.proposal_id for result in recorded if result.status in OPEN_STATUSES]
    for row in fetch_visible_rows(batch.connection, SYSTEM, open_ids):
        batch.record_change(row, action, subject=owner)
    return recorded
