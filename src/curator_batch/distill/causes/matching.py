"""Matches output against `catalog/`, the known error messages of widely used programs."""

import tomllib
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from importlib.resources import files
from itertools import islice
from typing import Any, Literal

import re2
from msgspec import Struct, convert

# The lowest tier wins; within a tier the earliest line, then the rank that is listed first.
_TIERS = {"override": 0, "specific": 1, "general": 1, "format": 1, "fallback": 2, "wrapper": 3}
_MAX_MATCHES_PER_ENTRY = 12


class Family(Struct, frozen=True, forbid_unknown_fields=True):
    subject: Literal["program", "name", "path", "step"] | None = None
    ignores_wording: bool = False
    is_routine: bool = False
    is_transient: bool = False


class Entry(Struct, frozen=True, forbid_unknown_fields=True):
    """One known message. docs/error-types.md describes the fields."""

    family: str
    pattern: str
    examples: tuple[str, ...]
    subjects: tuple[str, ...] = ()
    name: str | None = None
    line: str | None = None
    rank: Literal["override", "specific", "general", "format", "fallback", "wrapper"] = "specific"
    despite_success: bool = False
    step: str | None = None

    @property
    def is_specific(self) -> bool:
        """True if the entry matches the message of one program, False if it matches a phrase that any tool may use."""
        return self.rank in ("override", "specific")

    @property
    def is_harness_message(self) -> bool:
        return self.is_specific and self.pattern.startswith(r"\A")


def match_catalog(text: str, accept: Callable[[Entry, str], object]) -> tuple[Entry, str] | None:
    """Return the highest-priority (entry, matched lines) in `text` for which `accept` returns True, or None."""
    data, entries, index = text.encode(errors="replace"), load_entries(), _build_index()
    matches = []
    for number in index.Match(data) or ():
        for match in islice(index.re(number).finditer(data), _MAX_MATCHES_PER_ENTRY):
            start, end = data.rfind(b"\n", 0, match.start()) + 1, data.find(b"\n", match.end() - 1)
            if accept(entries[number], lines := data[start : end if end >= 0 else None].decode(errors="replace")):
                rank = entries[number].rank
                matches.append((_TIERS[rank], start, list(_TIERS).index(rank), number, lines))
                break
    return (entries[min(matches)[3]], min(matches)[4]) if matches else None


@lru_cache(maxsize=2048)
def extract_groups(entry: Entry, text: str) -> Mapping[str, str]:
    """Return the non-empty named groups of `entry` in `text`. `subject2` is returned as `subject`."""
    match = _build_index().re(load_entries().index(entry)).search(text.encode()) if "(?P<" in entry.pattern else None
    groups = {name.decode(): value for name, value in match.groupdict().items() if value} if match else {}
    return {name.rstrip("0123456789"): value.decode(errors="replace") for name, value in groups.items()}


def load_table(name: str) -> dict[str, Any]:
    return tomllib.loads((files(__package__) / name).read_text(encoding="utf-8"))


@cache
def load_families() -> dict[str, Family]:
    return convert(load_table("families.toml"), dict[str, Family])


@cache
def load_entries() -> list[Entry]:
    names = sorted(path.name for path in (files(__package__) / "catalog").iterdir())
    tables = (table for name in names for table in load_table(f"catalog/{name}").items())
    return [convert({"family": family, **fields}, Entry) for family, rows in tables for fields in rows]


@cache
def _build_index() -> Any:
    """Return an RE2 filter that selects, in one pass, the catalog patterns whose literals a text contains."""
    index = re2.Filter()
    for entry in load_entries():
        index.Add(f"(?m){entry.pattern}".encode())
    index.Compile()
    return index
