"""Extracts features from a tool call's arguments: their types, formats and enum-like values."""

import re
from functools import lru_cache
from itertools import combinations, islice
from typing import Any

from curator_batch.distill.tools import PERSON_FIELD
from curator_batch.features import Feature
from curator_batch.parsing.identifiers import split_identifier, to_word_set

MAX_ARGUMENTS = 16
MAX_ID_CHARS = 64
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", list: "array", dict: "object"}
_NAME = re.compile(r"(?!.*\d{3})[^\W\d][\w.$-]{0,60}")
_PLAIN_NAME = re.compile(r"_?[A-Za-z][A-Za-z_]{0,40}\d?")
_STATUS_NAMES = to_word_set("""
    status state stage phase type kind mode format unit units level priority severity permission category tier class
    resolution visibility frequency interval direction sort estado statut zustand typ tipo einheit
""")
_SECRET_NAMES = ("password", "passphrase", "passcode", "secret")
_CHOICE = re.compile(r"[^\W\d_](?:[^\W\d]|[ -]){0,23}")
_TIME = r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?(?P<zone>Z|[+-]\d\d:?\d\d| ?[AaPp][Mm])?"
_TIMESTAMP = re.compile(rf"(?P<date>\d{{1,4}}([-/.])\d\d?\2\d{{2,4}})?(?P<time>(?P<separator>[T ]?){_TIME})?")
_FORM = re.compile(
    r"""(?P<digits>\d+) | (?P<email>[^\s@]+@[^\s@]+) | (?P<url>[a-z]+://\S+)
    | (?P<uuid>[\da-fA-F]{8}(?:-[\da-fA-F]{4}){3}-[\da-fA-F]{12}) | (?P<absolute>(?:/|[A-Z]:\\).*)
    | (?P<wildcard>\*) | (?P<symbol>[#@$+~%:*]).*
    | (?P<json>[\[{].*) | (?P<prefix>(?:[A-Za-z]{1,12}[_-]){1,2})(?=[A-Za-z]*\d)[^\W_]+""",
    re.VERBOSE | re.DOTALL,
)


@lru_cache(maxsize=4096)
def is_argument_name(key: str) -> bool:
    """Return True if `key` has the form of an argument name, and not of data such as an id or an address."""
    return bool(_NAME.fullmatch(key))


def is_field_name(key: object) -> bool:
    """Return True if `key` has the form of a field name. Stricter than `is_argument_name`: keys are often data."""
    return type(key) is str and bool(_PLAIN_NAME.fullmatch(key))


def flatten_arguments(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return `arguments` plus the members of each dict value, under dotted names such as `filter.since`."""
    flat = {}
    for name, value in islice(arguments.items(), MAX_ARGUMENTS):
        if is_argument_name(name):
            flat[name] = value
            if type(value) is dict:
                flat |= {f"{name}.{key}": value[key] for key in islice(value, MAX_ARGUMENTS) if is_field_name(key)}
    return flat


def extract_argument_features(arguments: dict[str, Any]) -> list[Feature]:
    features: list[Feature] = []
    lists = []
    for name, value in arguments.items():
        if type(value) is str:
            features += _list_text_features(name, value[: MAX_ID_CHARS + 1])
            continue
        features.append(Feature("type", name, "", "empty" if value == [] else JSON_TYPES.get(type(value), "null")))
        if choice := get_enum_value(name, value):
            features.append(Feature("choice", name, "", choice))
        elif type(value) is list:
            lists.append(name)
    for name, other in combinations(sorted(lists)[:4], 2):
        is_equal = len(arguments[name]) == len(arguments[other])
        features.append(Feature("lengths", name, other, "equal" if is_equal else "unequal"))
    return features


def get_enum_value(name: str, value: Any) -> str | None:
    """Return `value` as text if it is a boolean, or a short string whose `name` ends in a word such as `status`."""
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is str and _is_status_name(name) and _CHOICE.fullmatch(value):
        return None if name.endswith("state") and len(value) == 2 else value  # part of an address
    return None


@lru_cache(maxsize=4096)
def _is_status_name(name: str) -> bool:
    return not _STATUS_NAMES.isdisjoint(split_identifier(name)[-1:])


@lru_cache(maxsize=8192)
def _list_text_features(name: str, text: str) -> list[Feature]:
    features = [Feature("type", name, "", "string" if text else "empty")]
    if not text or name.lower().endswith(_SECRET_NAMES):
        return features
    form = _classify_text_format(name, text) if len(text) <= MAX_ID_CHARS else "plain"
    features.append(Feature("form", name, "", form))
    if form == "plain":
        features.append(Feature("words", name, "", "several" if " " in text.strip() else "one"))
    if form == "plain" and " " not in text:
        features.append(
            Feature("case", name, "", "upper" if text.isupper() else "lower" if text.islower() else "mixed")
        )
    if choice := get_enum_value(name, text):
        features.append(Feature("choice", name, "", choice))
    return features


def _classify_text_format(name: str, text: str) -> str:
    if text[0].isdigit() and (timestamp := _TIMESTAMP.fullmatch(text)):
        return f"layout:{_get_timestamp_format(timestamp)}"
    match = _FORM.fullmatch(text)
    form = (match and match.lastgroup) or "plain"
    if form == "prefix" and PERSON_FIELD.search(name):  # the start of a person's id is often their name
        return "code"
    return f"{form}:{match[form]}" if match and form in ("prefix", "symbol") else form


def _get_timestamp_format(timestamp: re.Match[str]) -> str:
    """Return the format of `timestamp`. Day and month are `NN` unless the year comes first."""
    parts = re.split(r"\D", timestamp["date"] or "")
    units = ("YYYY", "MM", "DD") if len(parts[0]) == 4 else ("NN", "NN", "Y" * len(parts[-1]))
    layout = timestamp[2].join(units) if timestamp["date"] else ""
    if timestamp["time"]:
        zone = timestamp["zone"] or ""
        layout += f"{timestamp['separator']}HH:MM{':SS' * bool(timestamp['seconds'])}"
        layout += ".sss" * bool(timestamp["fraction"])
        layout += zone if zone in ("", "Z") else "+hh:mm" if zone[0] in "+-" else " AM"
    return layout
