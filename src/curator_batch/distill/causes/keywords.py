"""Words that distinguish one cause from another, and are therefore never masked as values."""

import re
from functools import lru_cache

# Whole words and stems, in English and then in the other languages that tools most often use.
_FAILURE = r"""
    cannot|can['’]t|could\ ?n[o'’]t|unable|not\ (?:found|exist|allowed|supported)|no\ such|errors?|fail\w*|fatal
    |exception|panic\w*|abort\w*|crash\w*|killed|denied|refused|rejected|declined|forbidden|missing|invalid|illegal
    |incorrect|malformed|corrupt\w*|mismatch\w*|expired|exceed\w*|insufficient|timed|ambiguous
    |un(?:known|expected|supported|recogni[sz]ed|defined|available|authori[sz]ed|reachable|resolved|terminated|matched)
    |fehler\w*|schwerwiegend|ungültig\w*|erreur|échec|erro|errore|fout|ошибка
"""
_NEGATIVE = rf"""{_FAILURE}
    |not|no|non|none|never|nothing|without|\w+n['’]t|must|should|too|already|only|require[ds]|expected|blocked|wrong
    |bad|broken|conflict\w*|duplicate\w*|timeout|locked|suspended|empty|exists?|found
    |nicht|keine?n?|pas|aucune?|não|niet|geen|не|нет
"""
_CONTRASTING = r"""
    (?:en|dis)abled|(?:in)?active|(?:un)?(?:locked|paid|available|verified|set)|valid|allowed|open|closed|on|off
    |above|below|over|under|before|after|past|future|more|less|greater|fewer|min(?:imum)?|max(?:imum)?|high|low
    |large|small|long|short|many|few|early|late|start|end|first|last|source|destination|read|write|true|false
    |positive|negative|in|out|to|from|up|down|is|are|was|be|the|an?|and|or|of|for|with
"""
_IDEOGRAPHS = "[不未没沒无無非已错錯败敗]|ない|ません|エラー|오류|실패|없"

FAILURE_KEYWORD = re.compile(rf"(?<![\w./-])(?:{_FAILURE})(?![\w/-]|\.\w)", re.I | re.X)
_NEGATIVE_KEYWORD = re.compile(rf"(?!/).*?(?:(?<![^\W_])(?:{_NEGATIVE})(?![^\W_])|{_IDEOGRAPHS})", re.I | re.X)
_match_negative_keyword = lru_cache(maxsize=8192)(_NEGATIVE_KEYWORD.match)
_KEYWORD = re.compile(rf"{_NEGATIVE}|{_CONTRASTING}|{_IDEOGRAPHS}", re.I | re.X)
# A clause that reports a failed operation and leaves the cause to the next one.
WRAPPER_CLAUSE = re.compile(
    r"(?i)(?:[^:.]{0,60} )?(?:failed|failure|\w*error|\w*exception|occurred|caused by|went wrong|bad request)"
    r"|(?:[^:.]{0,40} )?(?:failed to|unable to|could not|(?:error|failed) (?:\w+ing|while|when|in|at|on|occurred))"
    r"\b[^:.]{0,80}"
)
CHOICE_LIST_PREFIX = re.compile(
    r"(?i)\b(?:(?:choose from|one of(?: the following)?|(?:valid|allowed|supported|accepted|possible) \w+s(?: are)?):?"
    r"|available \w+(?: are:?|:)|(?:(?:should|must) be|expected)(?= ['\"][^'\"]+['\"](?:,| or| \|) ['\"]))(?:\s|$)"
)


def has_negative_keyword(text: str) -> bool:
    """Return True if `text` has a failure keyword, a negation or a requirement, outside absolute paths."""
    return any(map(_match_negative_keyword, text.split()))


@lru_cache(maxsize=8192)
def is_keyword(word: str) -> bool:
    """Return True if replacing `word` would change a message's meaning, as with a negation or an antonym."""
    return _KEYWORD.fullmatch(word) is not None
