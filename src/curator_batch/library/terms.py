"""Extracts the stemmed words and identifiers that distinguish one lesson from another."""

import re
from functools import lru_cache
from itertools import pairwise

type Terms = frozenset[str]

_TOKEN = re.compile(r"(?<![\w-])-{0,2}\w[\w./:=+-]*")
_MASK = re.compile(r"<\w+>")
_SPAN = re.compile(r"`([^`\n]+)`")
_ITEM = re.compile(r"\s*(?:[-*+]|\d+[.)])\s")
_STEP = re.compile(r"^\s*\d+[.)]\s.*", re.MULTILINE)
_NEGATED = re.compile(r"\b(?:not|never|avoid|instead of|rather than|don't) (?:(?:use|run|call) )?`?([\w./-]+)")
_NEGATION = re.compile(r"\b(?:not|never|no|avoid|cannot)\b|n't\b")
# Function words, and words that occur in any lesson.
_STOP_WORD_LIST = """
    a about after all also always an and any are as at be because been before being but by call called calling
    calls can cannot check do does don each else error errors fail failed failing fails first for form from get give
    has have here how if in instead into is it its just make may must never no not of on one only or other pass put
    rather result run running runs s same send set should so step t than that the their them then there these they this
    to tool use used using value was when where which while will with write you your"""
_STOP_WORDS = frozenset(_STOP_WORD_LIST.split())
_SYNONYMS = {
    **dict.fromkeys(("needs", "need", "requires", "required", "mandatory"), "require"),
    **dict.fromkeys(("installed", "available", "unavailable", "absent", "lacks", "exist", "exists"), "missing"),
    **dict.fromkeys(("integer", "int", "numeric"), "number"),
    "array": "list",
}


def extract_terms(text: str) -> Terms:
    return frozenset(filter(None, map(_normalize_term, _TOKEN.findall(_MASK.sub(" ", text).lower()))))


def extract_span_terms(text: str) -> list[Terms]:
    """Return the terms of each code span in `text`."""
    return [terms for span in _SPAN.findall(text) if (terms := extract_terms(span))]


def extract_code_terms(text: str) -> Terms:
    return frozenset().union(*extract_span_terms(text))


def extract_steps(text: str) -> dict[Terms, str]:
    """Return the numbered lines of `text`, keyed by the terms of their first code span."""
    return {spans[0]: line for line in _STEP.findall(text) if (spans := extract_span_terms(line))}


def extract_negated_terms(text: str) -> Terms:
    """Return the terms that `text` advises against."""
    return extract_terms(" ".join(_NEGATED.findall(text.lower())))


def has_negation(passage: str) -> bool:
    return any(_NEGATION.search(line) for line in passage.lower().splitlines() if not line.startswith("#"))


def split_passages(text: str) -> list[str]:
    """Return the paragraphs, list items and table rows of `text`, each preceded by its heading."""
    heading, passages, is_fenced = "", list[list[str]](), False
    for previous, line in pairwise(["", *text.splitlines()]):
        was_fenced, is_fenced = is_fenced, is_fenced != line.lstrip().startswith("```")
        if passages and (is_fenced or was_fenced):  # an example belongs to the text before it
            passages[-1].append(line)
        elif line.startswith("#"):
            heading = line
            passages.append([heading])
        elif not passages or _ITEM.match(line) or line.startswith("|") or not previous.strip():
            passages += [[heading, line]] if line.strip() else []
        else:
            passages[-1].append(line)
    return ["\n".join(lines) for lines in passages]


@lru_cache(maxsize=1 << 16)
def _normalize_term(token: str) -> str:
    word = token.rstrip("./:=+-")
    word = word.rpartition("__")[2] if word.startswith("mcp__") else _SYNONYMS.get(word, word)
    if word in _STOP_WORDS:
        return ""
    return re.sub(r"(?<=...)(?:ing|ed|es|e|(?<!s)s)$", "", word) if word.isalpha() else word


def compute_overlap(part: Terms, whole: Terms) -> float:
    """Return the share of the terms in `part` that are in `whole`."""
    return len(part & whole) / len(part) if part else 1.0
