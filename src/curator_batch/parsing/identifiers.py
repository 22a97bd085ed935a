"""Splits identifiers into words."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_A-Za-z]+")


def split_identifier(identifier: str) -> list[str]:
    """Return the lower-case words of an `identifier` in snake, kebab or camel case."""
    return [word.lower() for word in _WORD.findall(identifier)]


def to_word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())
