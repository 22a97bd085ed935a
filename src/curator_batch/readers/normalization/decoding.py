"""Decodes JSON records, JSON nested in strings, and Python reprs."""

import ast
import json
import re
import warnings
from typing import Any

import msgspec
from msgspec.json import Decoder

ANY: Decoder[Any] = Decoder()
OBJECT = Decoder(dict[str, Any])
_TYPED_RECORD: Decoder[Any] = Decoder(msgspec.defstruct("TypedRecord", [("type", str)]))
_MAX_LITERAL_LENGTH = 100_000
_SURROGATE = re.compile("[\ud800-\udfff]")


def decode_json[T](decoder: Decoder[T], record: bytes | str) -> T:
    """Decode `record`, tolerating lone surrogates, NaN, raw control characters and invalid UTF-8."""
    try:
        return decoder.decode(record)
    except msgspec.ValidationError:
        raise
    except msgspec.DecodeError, UnicodeDecodeError:
        text = record if isinstance(record, str) else record.decode(errors="replace")
        value = json.loads(text, strict=False, parse_constant=lambda _: None)
        return decoder.decode(_SURROGATE.sub("\ufffd", json.dumps(value, ensure_ascii=False)))


def decode_record_type(record: bytes) -> str:
    """Return the `type` of `record`, ignoring its other fields."""
    return str(decode_json(_TYPED_RECORD, record).type)


def decode_raw(raw: msgspec.Raw) -> Any:
    """Return the decoded JSON value of `raw`, or None if `raw` is empty because the record lacks the field."""
    return decode_json(ANY, bytes(raw)) if raw else None


def unpack_json(value: Any) -> Any:
    """Decode `value` if it is a string holding a JSON object or array; otherwise return it unchanged."""
    if type(value) is not str:
        return value
    if value[:2] == '{"' or (value[:9].lstrip()[:1] in ("{", "[") and value[:2] != "{'"):
        try:
            return decode_json(ANY, value)
        except ValueError:
            pass
    return value


def parse_literal(text: str) -> Any:
    """Parse `text` as JSON or a Python repr into JSON types; return None if it is neither."""
    # A repr of strings and numbers without apostrophes differs from JSON only in its quote character.
    is_repr = "'" in text.partition('"')[0] and "\\'" not in text
    try:
        return ANY.decode(text.replace('"', '\\"').replace("'", '"') if is_repr else text)
    except ValueError, RecursionError:
        if len(text) > _MAX_LITERAL_LENGTH:
            return None
    try:
        with warnings.catch_warnings(action="ignore"):
            return decode_json(ANY, json.dumps(ast.literal_eval(text), default=_encode_bytes_or_set))
    except ValueError, SyntaxError, TypeError, MemoryError, RecursionError:
        return None


def _encode_bytes_or_set(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else sorted(value, key=str)
