"""Assembles the routes, the middleware and the security headers."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi.exceptions import RequestValidationError
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from curator_batch.errors import CuratorError
from curator_batch.review.storage.store import Store
from curator_batch.settings import Settings
from curator_batch.web import api, authentication, forms, overview, pages
from curator_batch.web.errors import build_error_response

SECURITY_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class _App(FastAPI):
    def build_middleware_stack(self) -> ASGIApp:
        """Return the stack wrapped to add SECURITY_HEADERS, since 413 and 500 responses bypass added middleware."""
        stack = super().build_middleware_stack()

        async def add_headers(scope: Scope, receive: Receive, send: Send) -> None:
            async def send_with_headers(message: Message) -> None:
                if message["type"] == "http.response.start":
                    caching = "no-cache" if scope["path"].startswith("/static/") else "no-store"
                    MutableHeaders(scope=message).update(SECURITY_HEADERS | {"Cache-Control": caching})
                await send(message)

            await stack(scope, receive, send_with_headers)

        return add_headers


def create_app(settings: Settings, store: Store) -> FastAPI:
    app = _App(
        title="curator-batch",
        summary="Proposals learned from agent run logs, decisions on them, and what was approved.",
        version=version("curator-batch"),
        openapi_url="/api/openapi.json",
        # FastAPI's own documentation pages load scripts from the internet.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        max_body_size=settings.web.max_request_bytes,
        form_limits={"max_files": 0, "max_part_size": settings.web.max_request_bytes},
    )
    for error in (CuratorError, HTTPException, RequestValidationError):
        app.add_exception_handler(error, build_error_response)
    app.state.settings, app.state.store = settings, store
    app.include_router(api.router)
    for module in (authentication, pages, overview, forms):
        app.include_router(module.router, include_in_schema=False)
    app.mount("/static", StaticFiles(packages=[("curator_batch.web", "static")]))
    app.add_middleware(authentication.AuthenticationMiddleware, settings=settings, store=store)
    return app
