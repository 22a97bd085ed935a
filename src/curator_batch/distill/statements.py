"""Normalises a note or an instruction to its affirmed and denied terms, so that rewordings compare equal."""

import re
from functools import lru_cache
from typing import NamedTuple

_NEGATION = re.compile(
    r"""(?ix)(?<![\w-])(?:can't|won't|dont|cannot|instead\ of|rather\ than|never|not|no|avoid|stop(?=\ \w+ing\b)
    |nicht|nie|niemals|kein\w*|statt|nunca|não|en\ lugar\ de|jamais|pas|au\ lieu\ de|не|никогда|вместо)(?![\w-])
    |n't\b|不要|禁止"""
)
_EMPHASIS = re.compile(r"(?i)\b(?:make sure|(?:do ?n[o']?t|never) forget) ")
_CLAUSE_END = re.compile(r"[,;:!?.](?:\s|$)|[—，。、；！\n]| but | - ")
_TOKEN = re.compile(r"`[^`]+`|[-.~/$@]{0,4}\w++(?:[-./+#:=']++\w++)*[+#*%/]*|[<>=≤≥€£¥]+")
_STOP_WORDS = frozenset(
    """a an the this that is are be do does to of in on at for we you your our here please always just also again ever
    must should need needs require requires use uses using remember note instead project repo each
    every""".split()  # noqa: SIM905
)
_SYNONYMS = {"above": "over", "below": "under"}
_INFLECTION = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|(?<!s)s|e)$")


class Statement(NamedTuple):
    """The stemmed content words of a text, in order: "use pnpm, not npm" affirms `pnpm` and denies `npm`."""

    affirmed: tuple[str, ...]
    denied: tuple[str, ...]


@lru_cache(maxsize=65536)
def normalize_statement(text: str) -> Statement:
    affirmed: list[str] = []
    denied: list[str] = []
    # Code and flags keep their case and punctuation, so they are replaced while the prose is normalised.
    parts = re.split(r"(```.*?```|`[^`]+`|(?<!\S)--?\w[\w-]*)", text, flags=re.S)
    code_spans = iter(parts[1::2])
    prose = _EMPHASIS.sub("", "`code`".join(parts[::2]).lower().replace("’", "'"))
    for clause in _CLAUSE_END.split(prose):
        for index, part in enumerate(_NEGATION.split(clause)):
            words = [word for word in _TOKEN.findall(part) if word not in _STOP_WORDS]
            terms = [next(code_spans, "").strip("`") if word == "`code`" else _stem_word(word) for word in words]
            (denied if index else affirmed).extend(terms)
    return Statement(tuple(affirmed), tuple(denied)) if affirmed or denied else Statement((text.lower(),), ())


def get_affirmed_clauses(text: str) -> list[str]:
    """Return each clause of `text` up to its first negation."""
    return [_NEGATION.split(clause)[0] for clause in _CLAUSE_END.split(_EMPHASIS.sub("", text))]


def _stem_word(word: str) -> str:
    return _INFLECTION.sub("", _SYNONYMS.get(word, word)) if word.isalpha() else word
