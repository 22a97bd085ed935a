"""Groups near-duplicate texts by the cosine similarity of their TF-IDF vectors, in linear time.

Each text joins the most similar earlier group leader, so a chain of small differences never joins unrelated texts.
Similar texts can still contradict each other: "always squash" is similar to "never squash".
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations, pairwise

_UNSPACED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"  # Thai, kana, Han; Hangul joins particles
_TOKEN = re.compile(rf"([{_UNSPACED_SCRIPTS}]+)|([^\W{_UNSPACED_SCRIPTS}]+)")
_MAX_TEXT_CHARS = 2000
_BLOCKING_TERM_COUNT = 6
_MAX_LEADERS_PER_BLOCK = 6


def group_similar_texts(texts: Sequence[str], min_similarity: float = 0.6) -> list[list[int]]:
    """Group the indices of `texts` by `min_similarity` to each group's first text. Pass preferred wordings first."""
    if len(texts) < 2:
        return [[index] for index in range(len(texts))]
    from sklearn.feature_extraction.text import TfidfVectorizer  # slow import

    vectorizer = TfidfVectorizer(analyzer=_extract_terms, binary=True)
    matrix = vectorizer.fit_transform(texts)
    is_shared = (matrix.getnnz(axis=0) > 1).tolist()
    terms, weights = matrix.indices.tolist(), matrix.data.tolist()
    vectors = [dict(zip(terms[start:end], weights[start:end], strict=True)) for start, end in pairwise(matrix.indptr)]
    groups: dict[int, list[int]] = defaultdict(list)
    blocks: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, vector in enumerate(vectors):
        # Only leaders that share a rare term, or a pair of them, are compared. Pairs stay selective in a large corpus.
        shared_terms = [term for term in vector if is_shared[term]]
        rarest = sorted(sorted(shared_terms, key=lambda term: (-vector[term], term))[:_BLOCKING_TERM_COUNT])
        block_keys = [tuple(rarest), *combinations(rarest, 2), *combinations(rarest, 1)] if rarest else []
        leaders = {leader for key in block_keys for leader in blocks.get(key, ())}
        scores = ((_compute_cosine(vector, vectors[leader]), leader) for leader in leaders)
        similarity, leader = max(scores, default=(-1, index))
        if similarity < min_similarity - 1e-9:
            leader = index
            for key in block_keys:
                if len(blocks[key]) < _MAX_LEADERS_PER_BLOCK:
                    blocks[key].append(index)
        groups[leader].append(index)
    return list(groups.values())


def _extract_terms(text: str) -> list[str]:
    """Return the words of `text`, with character bigrams for scripts without spaces, or `[text]` if it has none."""
    terms = []
    for characters, word in _TOKEN.findall(text[:_MAX_TEXT_CHARS].casefold()):
        terms += list(map("".join, pairwise(characters))) or [characters or word]
    return terms or [text]


def _compute_cosine(first: dict[int, float], second: dict[int, float]) -> float:
    return sum([first[term] * second[term] for term in first.keys() & second.keys()])
