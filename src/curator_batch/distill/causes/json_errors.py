"""Extracts the error from a JSON response body, and distinguishes error responses from records with error fields."""

import re
from collections.abc import Iterator
from typing import Any

from curator_batch.distill.causes.keywords import WRAPPER_CLAUSE, has_negative_keyword
from curator_batch.readers.normalization.decoding import parse_literal

_MAX_BODY_CHARS = 16_000
_MAX_DEPTH = 6
_MESSAGE_KEYS = ("message", "errormessage", "errordescription", "msg", "detail", "details", "reason", "diagnostics")
_ERROR_KEYS = ("errormessages", "error", "errors", "err", "exception", "fault")
_TEXT_KEYS = (*_MESSAGE_KEYS, "title", "description", *_ERROR_KEYS, "body", "response", "result", "data", "content")
_CODE_KEYS = ("statuscode", "httpstatus", "status", "errorcode", "code", "errno", "errortype", "type")
_ENVELOPE_KEYS = {*_TEXT_KEYS, *_CODE_KEYS, "text", "success", "ok", "iserror", "jsonrpc", "requestid", "traceid"}
_SUCCESS_CODES = {"none", "0", "200", "ok", "success", "no_error"}
_NEUTRAL_CODES = {"error", "failed", "failure", "fail", "text", *_SUCCESS_CODES}
_CODE = re.compile(r"-?\d{1,6}|[A-Za-z](?!.*\d{6})[\w.-]{1,39}")
_CARET_LINE = re.compile(r"\n *\^+ *\n(?:.{0,30}\d\W{0,2}\n)?(?!\s*(?:\Z|HINT|DETAIL|QUERY))")  # before a message


def parse_body(text: str) -> tuple[str, dict[str, Any]]:
    """Return the prefix and the JSON object or Python dict near the start of `text`, or `("", {})` if there is none."""
    start, end = text.find("{", 0, 200), text.rfind("}")
    if not 0 <= start < end < _MAX_BODY_CHARS:
        return "", {}
    body = parse_literal(text[start : end + 1]) or (parse_literal(f"[{text[start : end + 1]}]") or [None])[0]
    return (text[:start].rstrip().removesuffix("["), body) if isinstance(body, dict) else ("", {})


def parse_process_result(text: str) -> tuple[str, int] | None:
    """Return the output and the exit code, if `text` is a JSON object that has both."""
    fields = _normalize_keys(parse_literal(text) if "code" in (text[:200] + text[-200:]).lower() else None)
    fields |= _normalize_keys(fields.get("metadata"))
    exit_code = fields.get("exitcode", fields.get("returncode"))
    streams = [fields[key] for key in ("stderr", "stdout", "output") if isinstance(fields.get(key), str)]
    return ("\n".join(streams), exit_code) if streams and isinstance(exit_code, int) else None


def is_error_body(body: dict[str, Any]) -> bool:
    fields = _normalize_keys(body)
    if fields.get("success") is False or fields.get("ok") is False or fields.get("iserror") is True:
        return True
    record_keys = fields.keys() - _ENVELOPE_KEYS - {"timestamp", "documentationurl", "jsonrpc" in fields and "id"}
    is_record = len(record_keys) > 1 or any(key.endswith("id") for key in record_keys)
    if is_record or any(map(fields.get, ("success", "ok", "data", "result"))):
        return False
    codes = [str(fields.get(key)).lower() for key in _CODE_KEYS[:5]]
    has_status = any(re.fullmatch(r"error|[45]\d\d" + "|failed" * ("message" in fields), code) for code in codes)
    error_keys = (*_ERROR_KEYS, "errorcode", "errormessage")
    return has_status or any(fields.get(key) and str(fields[key]).lower() not in _SUCCESS_CODES for key in error_keys)


def format_error(body: dict[str, Any]) -> str:
    """Return the codes and message of `body`, plus the nested message if the first matches `WRAPPER_CLAUSE`."""
    codes: set[str] = set()
    messages = filter(None, _find_messages(body, codes))
    message = _CARET_LINE.split(next(messages, ""))[-1]
    if WRAPPER_CLAUSE.fullmatch(message.rstrip(".")) and (nested := next(messages, message)) != message:
        message = f"{message.rstrip('.')}: {nested}"
    labels = sorted(f"status {code}" if code.lstrip("-").isdigit() else f"[{code}]" for code in codes)
    return " ".join([*labels[:2], message]).strip()


def _find_messages(value: Any, codes: set[str], depth: int = 0) -> Iterator[str]:
    """Yield the messages in `value` in `_TEXT_KEYS` order, and add the codes of each visited object to `codes`."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, list) and value and depth < _MAX_DEPTH:
        yield from _find_messages(value[0], codes, depth + 1)
    elif isinstance(value, dict) and depth < _MAX_DEPTH:
        fields = _normalize_keys(value)
        candidates = (str(fields.get(key)) for key in _CODE_KEYS if isinstance(fields.get(key), str | int))
        codes.update(code for code in candidates if _CODE.fullmatch(code) and code.lower() not in _NEUTRAL_CODES)
        for key in (*_TEXT_KEYS, "text", *["issue"] * isinstance(fields.get("issue"), list)):
            if key in ("error", "errors", "detail", "details") and _is_field_errors(fields.get(key)):
                yield from (f"{name}: {text if type(text) is str else text[0]}" for name, text in fields[key].items())
            yield from _find_messages(fields.get(key), codes, depth + 1)
        sentences = [text for text in value.values() if isinstance(text, str) and text.count(" ") > 1]
        if len(sentences) == 1 and len(value) <= 3 and is_error_body(value):
            yield sentences[0]


def _is_field_errors(value: Any) -> bool:
    """Return True if `value` maps field names to messages, or to lists of messages."""
    if not isinstance(value, dict) or not _ENVELOPE_KEYS.isdisjoint(_normalize_keys(value)):
        return False
    return all(text and type(text) in (str, list) and has_negative_keyword(str(text)) for text in value.values())


def _normalize_keys(body: Any) -> dict[str, Any]:
    return {str(key).lower().replace("_", ""): value for key, value in body.items()} if isinstance(body, dict) else {}
