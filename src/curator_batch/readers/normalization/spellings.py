"""Matches keys and keywords regardless of letter case and punctuation."""

from collections.abc import Container, Mapping
from difflib import SequenceMatcher
from functools import lru_cache
from types import SimpleNamespace
from unicodedata import normalize


def normalize_key(name: str) -> str:
    """Return the letters and digits of `name` before any parenthesis, in lower case: `Run ID (text)` gives `runid`."""
    return "".join(filter(str.isalnum, normalize("NFKC", name[:100]).partition("(")[0])).lower()


def select_keys(names: Mapping[str, str], present: Container[str]) -> SimpleNamespace:
    """Return a namespace that maps each key of `names` to its first alias in `present`, or to None."""
    best = {value: next((key for key in keys.split() if key in present), None) for value, keys in names.items()}
    return SimpleNamespace(**best)


class KeywordMap[T](dict[str, T | None]):
    """Maps the values of a `type` or `role` field in any spelling; an unknown value maps to None."""

    def __init__(self, values: Mapping[str, T | None]) -> None:
        super().__init__({normalize_key(word): value for word, value in values.items()}, **values)

    def __missing__(self, word: str) -> T | None:
        return self.get(_correct_keyword(word[:100]))


@lru_cache(maxsize=256)
def _correct_keyword(word: str) -> str:
    """Return `word` normalized, or "tool" if it misspells "tool", which alone identifies a call in some formats."""
    word = normalize_key(word)
    return "tool" if SequenceMatcher(None, word, "tool").ratio() >= 0.75 else word
