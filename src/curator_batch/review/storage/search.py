"""Substring search over proposals without reading most of their texts.

Each proposal has a Bloom filter of its trigrams in a few integer columns. They fit in the queue's index and
exclude nearly all proposals that lack a search word, on any database.
"""

import zlib
from collections.abc import Iterable
from functools import lru_cache, reduce
from operator import or_

from sqlalchemy import ColumnElement, and_, case, false

from curator_batch.cards import Card
from curator_batch.review.storage.tables import BLOOM_COLUMNS, proposals

MAX_SEARCH_WORDS = 20
COLUMN_BITS = 63  # of a signed integer column
p = proposals.c


def build_search_columns(card: Card) -> dict[str, object]:
    texts = filter(None, (card.title, card.name, card.target_skill, card.description, card.body))
    # A search looks for each of its words alone, so a repeated word would only make it slower.
    words = dict.fromkeys(_split_words(" ".join(texts)))
    return {"search_text": " ".join(words), **_build_bloom_columns(words)}


def build_search_filter(search: str) -> ColumnElement[bool]:
    """Return a condition: `search` equals the proposal id, or each of its words occurs in `search_text`."""
    words = _split_words(search)[:MAX_SEARCH_WORDS]
    passes_bloom = and_(
        True, *(p[name].bitwise_and(bits) == bits for name, bits in _build_bloom_columns(words).items() if bits)
    )
    contains_all = and_(True, *(p.search_text.contains(word, autoescape=True) for word in words))
    # Only `case` guarantees the order of evaluation.
    return (p.proposal_id == search.strip()) | case((passes_bloom, contains_all), else_=false())


def _split_words(text: str) -> list[str]:
    return text.casefold().split()  # in Python, since SQLite folds only ASCII


def _build_bloom_columns(words: Iterable[str]) -> dict[str, int]:
    bits = reduce(or_, map(_hash_trigrams, words), 0)
    return {name: (bits >> COLUMN_BITS * index) % (1 << COLUMN_BITS) for index, name in enumerate(BLOOM_COLUMNS)}


@lru_cache(maxsize=1 << 14)
def _hash_trigrams(word: str) -> int:
    trigrams = (word[index : index + 3].encode(errors="replace") for index in range(len(word) - 2))
    return reduce(or_, (1 << zlib.crc32(trigram) % (COLUMN_BITS * len(BLOOM_COLUMNS)) for trigram in trigrams), 0)
