"""The authenticated visitor of a request, and role checks as FastAPI dependencies."""

import hashlib
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from curator_batch.review.auth.access import Actor, ForbiddenError
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings


@dataclass(frozen=True)
class Visitor:
    settings: Settings
    store: Store
    actor: Actor
    session: str | None  # the cookie's secret; None when the token came in a header

    @property
    def csrf_token(self) -> str:
        """Return the CSRF token, derived from the session cookie, which other sites cannot read."""
        return hashlib.sha256(f"form {self.session}".encode()).hexdigest()


def get_cookie_name(request: Request) -> str:
    """Return the session cookie name for the port of `request`, since browsers share cookies between ports."""
    return f"curator_session_{request.url.port or 'default'}"


async def _get_visitor(request: Request) -> Visitor:
    visitor: Visitor = request.state.visitor
    return visitor


AnyRole = Annotated[Visitor, Depends(_get_visitor)]


async def _require_human_role(visitor: AnyRole) -> Visitor:
    if visitor.actor.role == "agent":
        raise ForbiddenError("an agent's token reads only /api/approved")
    return visitor


async def _require_reviewer_role(visitor: AnyRole) -> Visitor:
    if visitor.actor.role not in ("admin", "reviewer"):
        raise ForbiddenError("this is for admins and reviewers")
    return visitor


HumanRole = Annotated[Visitor, Depends(_require_human_role)]
ReviewerRole = Annotated[Visitor, Depends(_require_reviewer_role)]
