"""Converts logged JSON values to the types that `Run` uses."""

from typing import Any

import msgspec
import orjson
from xxhash import xxh3_64_hexdigest

from curator_batch.readers.io import limits
from curator_batch.readers.normalization.decoding import unpack_json

Json = dict[str, Any]

MAX_COUNT = 1 << 40  # sums of counts must fit in 63 bits too


def to_object(value: Any) -> Json:
    if type(value) is str:
        value = unpack_json(value)
    return value if type(value) is dict else {}


def to_text(value: Any) -> str:
    """Return `value` as text: a string unchanged, None as "", content blocks joined, and other types as JSON."""
    if type(value) is str:
        return value
    if value is None:
        return ""
    if type(value) is list and value and all(map(_is_content_block, value)):
        if len(value) == 1:
            return value[0].get("text", "")  # type: ignore[no-any-return]
        return "\n".join(block["text"] for block in value if block.get("text"))
    return msgspec.json.encode(value).decode()


def _is_content_block(value: Any) -> bool:
    if type(value) is not dict:
        return False
    if type(value.get("text")) is str:
        return value.get("type") in ("text", "input_text", "output_text") or len(value) == 1
    return "text" not in value and value.get("type") in ("image", "image_url", "input_image", "tool_reference")


def get_first_value(record: Json, *keys: str) -> Any:
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def to_object_list(value: Any) -> list[Json]:
    """Return the objects in the array `value`, or an empty list for any other type."""
    return [item for item in value if type(item) is dict] if type(value) is list else []


def hash_content(value: Any) -> str:
    """Return a stable hash of `value`, for use as an id when the log has none."""
    try:
        return xxh3_64_hexdigest(msgspec.msgpack.encode(value))
    except OverflowError:  # JSON encoding is slower, but supports integers of any size
        return xxh3_64_hexdigest(msgspec.json.encode(value))


def get_unique_id(id: Any) -> str | None:
    """Return `id` if it is long enough to be random. Proxies and local models use sequential call ids."""
    return id if type(id) is str and len(id) >= 20 and not id.startswith("functions.") else None


def to_label(value: Any) -> str | None:
    """Return `value` as a stripped string, or None if it is None, blank, a dict or a list."""
    if type(value) is str:
        return value.strip() or None
    if type(value) is float and value.is_integer():
        value = int(value)
    return None if value is None or isinstance(value, dict | list) else str(value)


def to_count(value: Any) -> int:
    """Return `value` as a token count, or 0 if it is invalid or out of range."""
    if type(value) is not int:
        try:
            value = int(float(value or 0))
        except TypeError, ValueError, OverflowError:
            return 0
    return value if 0 <= value < MAX_COUNT else 0


def stringify_large_integers(value: Any, depth: int = 0) -> Any:
    """Return `value` with integers over 63 bits as strings. Raises ValueError if nesting exceeds `MAX_DEPTH`."""
    if depth > limits.MAX_DEPTH:
        raise ValueError(limits.TOO_DEEP)
    if type(value) is dict:
        return {key: stringify_large_integers(item, depth + 1) for key, item in value.items()}
    if type(value) is list:
        return [stringify_large_integers(item, depth + 1) for item in value]
    return str(value) if type(value) is int and value.bit_length() > 63 else value


def is_serializable(value: Any) -> bool:
    """Return True if orjson can serialize `value`: a fast check for oversized integers and excessive nesting."""
    try:
        orjson.dumps(value)
    except TypeError:
        return False
    return True
