"""Traces argument values to earlier messages and results of the same run. The source is stored, not the value."""

import re
import string
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from typing import Any

import orjson

from curator_batch.distill.arguments import MAX_ID_CHARS, get_enum_value, is_field_name
from curator_batch.distill.requests import is_confirmation
from curator_batch.features import NOWHERE, USER, Feature

_MAX_TEXTS = 40
_MAX_TEXT_CHARS = 50_000
_MAX_VALUES = 4  # of a list or an object
_MAX_FIELDS = 6
_MAX_DEPTH = 6
_RECORD_CHARS = 600
_ID_IN_URL = re.compile(r"(?<=[/=])(?=[^/?&=]*[\d@])[^/?&=]{3,}")
_WORD_CHARS = frozenset(f"{string.ascii_letters}{string.digits}_")
_ID_KEYS = ("id", "Id", "ID", "name", "number", "key", "code", "sku")
_FIELD_HINTS = ("tatus", "tate", "rue", "alse", "tage", "ype", "kind", "lass", "tier", "evel", "stado", "tatut")
_RECORD_BOUNDARY = re.compile(r"[{}]|\n\n|\n- ")
_PAIR = re.compile(r"""\b(\w{1,40}+)['"]?[:=>] ?['"]?([A-Za-z_-]{1,24})(?=['",;)<\n]|$)""")


class _Text:
    """A user message or a tool result, parsed lazily when its fields are first accessed."""

    def __init__(self, source: str, text: str, arguments: dict[str, Any]) -> None:
        self.source, self.text, self.arguments = source, text[:_MAX_TEXT_CHARS], arguments

    @cached_property
    def has_fields(self) -> bool:
        return self.source != USER and any(map(self.text.__contains__, _FIELD_HINTS))

    @cached_property
    def document(self) -> Any:
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(self.text) if self.has_fields and self.text[0] in "[{" else None
        return None

    @cached_property
    def records_by_id(self) -> dict[str, dict[str, Any]]:
        return dict(_index_records(self.document, _MAX_DEPTH)) if self.document else {}

    @cached_property
    def own_fields(self) -> dict[str, str]:
        return _select_fields(self.document) if type(self.document) is dict else {}

    def get_fields(self, value: str) -> dict[str, str]:
        """Return the boolean and enum fields, such as `status`, of the record that `value` identifies."""
        if not self.has_fields:
            return {}
        if not self.document:
            return _find_fields_in_text(self.text, value)
        if value in self.records_by_id:
            return _select_fields(self.records_by_id[value])
        return self.own_fields if value in self.arguments.values() else {}


class Provenance:
    """Holds the recent user messages and successful tool results of a run, to trace argument values to them."""

    def __init__(self) -> None:
        self._texts: deque[_Text] = deque(maxlen=_MAX_TEXTS)
        self.is_confirmed = False  # the last message is a confirmation, and not the initial request

    def add_message(self, text: str) -> None:
        self.is_confirmed = bool(self._texts) and is_confirmation(text)
        self._texts.append(_Text(USER, text, {}))

    def add_result(self, tool: str, arguments: dict[str, Any], result: str) -> list[Feature]:
        """Record the `result` of calling `tool` with `arguments`, and return its enum-like fields as features."""
        self._texts.append(text := _Text(tool, result, arguments))
        return [Feature("result", key, "", value) for key, value in text.own_fields.items()]

    def trace_arguments(self, arguments: dict[str, Any]) -> list[Feature]:
        features = []
        for name, argument in arguments.items():
            if values := _extract_values(argument, depth=2):
                features += self._trace_values(name, values[:_MAX_VALUES])
        return features

    def _trace_values(self, name: str, values: list[str]) -> list[Feature]:
        """Return the provenance features of argument `name`. The source is `NOWHERE` unless all `values` are found."""
        sources: list[str] = []
        holders: dict[str, None] = {}
        fields: dict[str, set[str]] = {}
        for value in values:
            source, newest_texts = NOWHERE, {}
            for text in self._texts:
                is_in_text = value in text.text
                if (is_in_text and _find_token(text.text, value) >= 0) or value in text.arguments.values():
                    source = text.source if is_in_text and source == NOWHERE else source
                    newest_texts[text.source] = text
            sources.append(source)
            newest_texts.pop(USER, None)
            for tool, text in newest_texts.items():
                holders[tool] = None
                for key, state in text.get_fields(value).items() if not get_enum_value(name, value) else ():
                    fields.setdefault(f"{tool}.{key}", set()).add(state)
        return [
            Feature("source", name, "", NOWHERE if NOWHERE in sources else sources[0]),
            *[Feature("holder", name, tool) for tool in holders],
            *[Feature("field", name, key, "+".join(sorted(states))) for key, states in fields.items()],
        ]


def _extract_values(argument: Any, depth: int) -> list[str]:
    """Return the values in `argument` to trace, except single characters and integers below 100, which are common."""
    if type(argument) is str:
        ids = argument.startswith(("/", "http")) and _ID_IN_URL.findall(argument[:300])
        return ids or [argument] * (1 < len(argument) <= MAX_ID_CHARS)
    if depth and type(argument) in (list, dict):
        members = islice(argument.values() if type(argument) is dict else argument, _MAX_VALUES)
        return [value for member in members for value in _extract_values(member, depth - 1)]
    return [str(argument)] if type(argument) is int and 99 < argument < 10**20 else []


def _find_token(text: str, value: str) -> int:
    """Return the first index of `value` in `text` at which it is not part of a longer ASCII word, or -1."""
    index = -1
    for _ in range(8):
        if (index := text.find(value, index + 1)) < 0:
            break
        before = "" if text[index - 2 : index - 1] == "\\" else text[index - 1 : index]  # as in a JSON line break
        if _WORD_CHARS.isdisjoint(before + text[index + len(value) : index + len(value) + 1]):
            return index
    return -1


def _index_records(node: Any, depth: int) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (key, object) for each object within `depth` levels of `node`, under its parent's key and each id."""
    for key, value in node.items() if type(node) is dict else enumerate(node):
        if type(value) in (dict, list):
            yield from _index_records(value, depth - 1) if depth else ()
            if type(value) is dict and type(key) is str:
                yield key, value
        elif type(key) is str and key.endswith(_ID_KEYS):
            yield str(value), node


def _select_fields(record: dict[str, Any]) -> dict[str, str]:
    fields = [
        (key, state) for key, value in record.items() if (state := get_enum_value(key, value)) and is_field_name(key)
    ]
    return dict(fields[:_MAX_FIELDS])


def _find_fields_in_text(text: str, value: str) -> dict[str, str]:
    """Return the enum-like fields of the record around `value` in `text`: YAML, XML, `key=value` or a repr."""
    if " " in value or (index := _find_token(text, value)) < 0:
        return {}
    head, tail = text[max(index - _RECORD_CHARS, 0) : index], text[index : index + _RECORD_CHARS]
    pairs = _PAIR.findall(_RECORD_BOUNDARY.split(head)[-1] + _RECORD_BOUNDARY.split(tail, 1)[0])
    if len(dict(pairs)) < len(pairs):  # several records with no boundary between them
        return {}
    booleans = {"true": True, "false": False}
    return _select_fields({key: booleans.get(word.lower(), word) for key, word in pairs if word != value})
