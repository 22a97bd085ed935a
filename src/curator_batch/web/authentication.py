"""Authenticates requests, and exchanges a token for a session cookie."""

import re
from datetime import timedelta
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Receive, Scope, Send

from curator_batch.errors import CuratorError
from curator_batch.review.auth import tokens
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings
from curator_batch.web.errors import build_error_response
from curator_batch.web.listing import LOCAL_PAGE_PATTERN
from curator_batch.web.render import render_page
from curator_batch.web.visitor import Visitor, get_cookie_name

router = APIRouter()


class AuthenticationMiddleware:
    """Authenticates all requests except sign-in and static files, so that no route can omit the check."""

    def __init__(self, app: ASGIApp, settings: Settings, store: Store) -> None:
        self.app, self.settings, self.store = app, settings, store

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self.app(scope, receive, send)
            return
        request = Request(scope)
        is_public = scope["path"].startswith("/static/") or scope["path"] == "/sign-in"
        try:
            self._check_origin(request)
            if not is_public:
                request.state.visitor = await run_in_threadpool(self._authenticate_request, request)
        except (HTTPException, CuratorError) as error:
            await build_error_response(request, error)(scope, receive, send)
        else:
            await self.app(scope, receive, send)

    def _check_origin(self, request: Request) -> None:
        """Raise 403 if `request` is a cross-site write. Non-browser clients send no origin or cookie, and pass."""
        site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
        own_hosts = {request.headers.get("host"), urlsplit(self.settings.web.public_url or "").netloc or None}
        is_foreign_origin = origin and origin.partition("://")[2] not in own_hosts
        is_foreign = site not in ("same-origin", "none") if site else is_foreign_origin
        if is_foreign and not _is_read_only(request):
            raise HTTPException(403, "requests from another site are refused")

    def _authenticate_request(self, request: Request) -> Visitor:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        session, actor = None, None
        if scheme.lower() == "bearer":
            actor = tokens.authenticate_token(self.store, secret.strip())
        elif _is_read_only(request) or not request.scope["path"].startswith("/api/"):
            session = request.cookies.get(get_cookie_name(request))
            actor = tokens.authenticate_session(self.store, session) if session else None
        if actor is None:
            raise HTTPException(401, "this needs a valid token, as `Authorization: Bearer TOKEN`")
        self.store.end_snoozes()
        return Visitor(self.settings, self.store, actor, session)


def _is_read_only(request: Request) -> bool:
    return request.method in ("GET", "HEAD")


@router.get("/sign-in")
def sign_in_by_link(request: Request, token: str | None = None, back: str = "/") -> Response:
    return render_page(request, "sign_in", back=back) if token is None else sign_in_by_form(request, token, back)


@router.post("/sign-in", max_body_size=4096)  # the limit for unauthenticated requests
def sign_in_by_form(request: Request, token: Annotated[str, Form()], back: Annotated[str, Form()] = "/") -> Response:
    store, web = request.app.state.store, request.app.state.settings.web
    actor = tokens.authenticate_token(store, token.strip())
    if actor is None:
        return render_page(request, "sign_in", 401, back=back, problem="That token is unknown or has been revoked.")
    if actor.role == "agent":
        return render_page(request, "sign_in", 403, back=back, problem="An agent's token is for the API only.")
    duration = timedelta(hours=web.session_hours)
    response = RedirectResponse(back if re.fullmatch(LOCAL_PAGE_PATTERN, back) else "/", 303)
    response.set_cookie(
        get_cookie_name(request),
        tokens.open_session(store, token.strip(), duration),
        max_age=int(duration.total_seconds()),
        httponly=True,
        samesite="lax",  # "strict" would drop the cookie from a link to a card in a chat or a mail
        secure=(web.public_url or request.url.scheme).startswith("https"),
    )
    return response
