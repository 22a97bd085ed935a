"""Errors that a user can act on. The command line prints them as one line, without a traceback."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

LogCallback = Callable[[str], None]
"""Receives one progress or warning line for the operator."""


class CuratorError(Exception):
    """Base class of user-facing errors. The message states the cause, the location and the fix."""


class TransientError(CuratorError):
    """An error that a retry may resolve, such as a database connection timeout."""


def get_first_validation_error(errors: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """Return the dotted field path and the message of the first item of a pydantic `errors()` list."""
    return ".".join(map(str, errors[0]["loc"])), errors[0]["msg"].removeprefix("Value error, ")
