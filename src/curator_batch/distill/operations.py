"""Names the operation that an argument selects in a multi-purpose tool: `request(POST /loans/{id}/renew)`."""

import re
from functools import lru_cache
from typing import Any

from curator_batch.distill.tools import PERSON_FIELD, get_effect
from curator_batch.parsing.identifiers import to_word_set

_SELECTORS = to_word_set("method http_method action operation")
_URL_ARGUMENTS = ("path", "endpoint", "url", "route")
_METHODS = to_word_set("GET POST PUT PATCH DELETE")
_ROOT = re.compile(r"api|rest|v\d\d?")
_ID = "{id}"
_NAME = re.compile(r"[A-Za-z][A-Za-z_./-]{1,39}")
_URL_PATH = re.compile(r"(?:https?://[^/?#]*)?([^?#]*)")
_ROUTE_WORD = re.compile(r"v\d\d?|[a-z][A-Za-z_-]{1,29}")
_MAX_URL_CHARS = 300
_MAX_SEGMENTS = 8


def get_operation(tool: str, arguments: Any) -> str:
    """Return `tool` with the operation that `arguments` select in parentheses, or `tool` alone if they select none."""
    if type(arguments) is not dict or _SELECTORS.isdisjoint(arguments):
        return tool
    key, selector = next(pair for pair in arguments.items() if pair[0] in _SELECTORS)
    if type(selector) is not str or not _NAME.fullmatch(selector):
        return tool
    url = next((value for name in _URL_ARGUMENTS if type(value := arguments.get(name)) is str), None)
    if selector.upper() in _METHODS and url:
        return f"{tool}({selector.upper()} {_mask_route(url[:_MAX_URL_CHARS])})"
    # If the tool's name has a known effect, `selector` is an ordinary argument, such as a payment method.
    is_operation = get_effect(tool) == "unknown" and (key != "method" or get_effect(selector) != "unknown")
    return f"{tool}({selector})" if is_operation else tool


@lru_cache(maxsize=4096)
def _mask_route(url: str) -> str:
    """Return the path of `url` with `{id}` for each segment whose position and form do not mark it as static."""
    parts = [*filter(None, _URL_PATH.findall(url)[0].split("/"))][:_MAX_SEGMENTS]
    words: list[str] = []
    for part in parts:
        previous = words[-1] if words else "api"
        if _ROOT.fullmatch(part) or _ROOT.fullmatch(previous):
            is_static = True
        elif previous == _ID:
            is_static = part.endswith("s") or len(words) == len(parts) - 1
        else:
            is_member = previous.endswith("s") or PERSON_FIELD.search(previous)
            is_static = (part.isalpha() and get_effect(part) != "unknown") or (part.endswith("s") and not is_member)
        words.append(part if is_static and _ROUTE_WORD.fullmatch(part) else _ID)
    return "/" + "/".join(words)
