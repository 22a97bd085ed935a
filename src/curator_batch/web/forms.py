"""Form handlers. Each redirects to a page that reports the decision and offers to undo it."""

import hmac
from contextlib import suppress
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import APIRouter, Depends, Form, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel, Field, ValidationError

from curator_batch.errors import CuratorError
from curator_batch.library.submission.editing import edit_card
from curator_batch.review import decisions, history, queries, submissions
from curator_batch.review.auth import tokens
from curator_batch.review.auth.access import ConflictError, ForbiddenError
from curator_batch.review.choices import Action
from curator_batch.web.errors import describe_error
from curator_batch.web.listing import LOCAL_PAGE_PATTERN, ListQuery
from curator_batch.web.pages import MAX_BULK_SIZE, render_card, render_preview
from curator_batch.web.render import build_url
from curator_batch.web.visitor import HumanRole, get_cookie_name


async def _check_form_key(request: Request, visitor: HumanRole) -> None:
    csrf_token = str((await request.form()).get("csrf_token", ""))
    if visitor.session and not hmac.compare_digest(csrf_token.encode(errors="replace"), visitor.csrf_token.encode()):
        raise ForbiddenError("this form is from another session; reload the page and try again")


router = APIRouter(dependencies=[Depends(_check_form_key)])


class RedirectForm(BaseModel):
    back: str = Field("/", pattern=LOCAL_PAGE_PATTERN)

    @property
    def list_query(self) -> ListQuery:
        """Return the filter in the query string of `back`."""
        with suppress(ValidationError):
            return ListQuery.model_validate(dict(parse_qsl(urlsplit(self.back).query)))
        return ListQuery()

    def build_redirect(self, batch_id: str, proposal_id: str | None = None) -> Response:
        """Return a redirect to `back`, or to the card of `proposal_id`, with `batch_id` as the `done` parameter."""
        path, _, query = self.back.partition("?")
        path = f"/proposals/{proposal_id}" if proposal_id else path
        return RedirectResponse(build_url(path, dict(parse_qsl(query)), done=batch_id), 303)


class DecisionForm(RedirectForm):
    chosen: list[Annotated[str, Field(pattern=r"^\w+:\w+$")]] = Field([], max_length=MAX_BULK_SIZE)  # id:version
    action: Action
    reason: str = ""
    ready_reason: str = ""
    days: int = 7
    into: str = ""


class EditForm(RedirectForm):
    version: str
    title: str
    description: str | None = None
    text: str = ""
    and_approve: bool = False


class PromotionForm(RedirectForm):
    version: str


class UndoForm(RedirectForm):
    batch_id: str
    only: str | None = None


@router.post("/decide")
def submit_decision(request: Request, visitor: HumanRole, form: Annotated[DecisionForm, Form()]) -> Response:
    reason = ": ".join(filter(None, (form.ready_reason, form.reason.strip())))
    store, actor, versions = visitor.store, visitor.actor, dict(item.split(":") for item in form.chosen)
    try:
        batch_id = decisions.apply_decision(store, actor, form.action, versions, reason, days=form.days, into=form.into)
    except ConflictError as error:
        context = {"problem": str(error), "typed_reason": reason}
        if len(versions) == 1:
            proposal = queries.get_proposal(store, actor, *versions)
            return render_card(request, visitor, proposal, form.list_query, 409, **context)
        proposal_filter = queries.ProposalFilter(ids=tuple(versions))
        return render_preview(request, visitor, form.action, proposal_filter, form.back, 409, **context)
    return form.build_redirect(batch_id)


@router.post("/proposals/{proposal_id}/edit")
def submit_edit(request: Request, visitor: HumanRole, proposal_id: str, form: Annotated[EditForm, Form()]) -> Response:
    store, actor = visitor.store, visitor.actor
    proposal = queries.get_proposal(store, actor, proposal_id, ranked=False)
    proposal_id = proposal.proposal_id  # the path may hold a prefix
    try:
        text = form.text.replace("\r\n", "\n")  # browsers submit CRLF line breaks
        card = edit_card(proposal.card, visitor.settings, text=text, title=form.title, description=form.description)
        batch_id = decisions.edit_proposal(store, actor, proposal_id, card, form.version, and_approve=form.and_approve)
    except CuratorError as error:
        status, problem = describe_error(error)
        proposal = queries.get_proposal(store, actor, proposal_id)
        return render_card(request, visitor, proposal, form.list_query, status, problem=problem, typed=form)
    return form.build_redirect(batch_id, None if form.and_approve else proposal_id)


@router.post("/proposals/{proposal_id}/promote")
def submit_promotion(visitor: HumanRole, proposal_id: str, form: Annotated[PromotionForm, Form()]) -> Response:
    copy, batch_id = submissions.promote_proposal(visitor.store, visitor.actor, proposal_id, form.version)
    return form.build_redirect(batch_id if copy.status == "approved" else "promoted")


@router.post("/undo")
def submit_undo(visitor: HumanRole, form: Annotated[UndoForm, Form()]) -> Response:
    """Undo a decision. From a card, redirect to the restored card, so that the next key does not decide another."""
    entries = history.list_entries(visitor.store, visitor.actor, batch_id=form.batch_id)
    batch_id = history.undo_batch(visitor.store, visitor.actor, form.batch_id, form.only)
    is_from_card = form.back.startswith("/proposals/")
    return form.build_redirect(batch_id, form.only or entries[-1].proposal_id if is_from_card else None)


@router.post("/sign-out")
def sign_out(request: Request, visitor: HumanRole) -> Response:
    tokens.close_session(visitor.store, visitor.session or "")
    response = RedirectResponse("/sign-in", 303)
    response.headers["Clear-Site-Data"] = '"storage"'  # unsaved drafts
    response.delete_cookie(get_cookie_name(request))
    return response
