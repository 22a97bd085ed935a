"""Maps exceptions to responses: JSON under /api/, HTML elsewhere."""

import logging

from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from curator_batch.errors import TransientError, get_first_validation_error
from curator_batch.review.auth.access import ConflictError, ForbiddenError, NotFoundError
from curator_batch.review.storage.store import StoreError
from curator_batch.web.listing import get_return_url
from curator_batch.web.render import render_page

STATUSES: dict[type, int] = {NotFoundError: 404, ForbiddenError: 403, ConflictError: 409}
logger = logging.getLogger("uvicorn.error")


def describe_error(error: Exception) -> tuple[int, str]:
    """Return the HTTP status and a one-line message for `error`."""
    if isinstance(error, HTTPException):
        return error.status_code, error.detail
    if isinstance(error, RequestValidationError):
        return 422, ": ".join(get_first_validation_error(error.errors()))
    if isinstance(error, TransientError | StoreError):
        logger.error("%s", error)  # it names hosts and paths, which only the operator may see
        return 503, "a database is not available; try again shortly"
    return STATUSES.get(type(error), 422), str(error)


def build_error_response(request: Request, error: Exception) -> Response:
    status, message = describe_error(error)
    message, is_post = message.encode(errors="replace").decode(), request.method == "POST"
    if request.scope["path"].startswith("/api/"):
        response: Response = JSONResponse({"detail": message}, status)
    elif status == 401:
        response = render_page(request, "sign_in", status, back=get_return_url(request), is_post=is_post)
    else:
        back = get_return_url(request) if is_post else "/"
        response = render_page(request, "error", status, code=status, message=message, back=back)
    if status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
