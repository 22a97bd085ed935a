"""Detects acknowledgements and confirmations in user messages, and extracts the keywords of a request."""

import re
from collections.abc import Callable, Collection

from curator_batch.distill.tools import get_effect
from curator_batch.parsing.identifiers import to_word_set
from curator_batch.parsing.programs import WORDS

_YES = to_word_set("""
    yes yep yeah y ok okay sure confirm confirmed proceed ahead approve approved agreed correct continue lgtm sí
    confirmo adelante oui confirme ja bestätige sim sì да подтверждаю 是 是的 好 好的 确认 继续 はい 네
""")
_ASSENT = _YES | to_word_set("""
    please pls thanks thank you go do it on that that's is looks sounds good great fine i all keep going
""")
_STOP_WORDS = _ASSENT | to_word_set("""
    to in by of at an my me or as we us so no be if am up with following based the and for are but not can could would
    should will this these those have has had was were been being from into onto out off over under about after before
    then than them they their there here what when where which who whom whose why how any some each both few more most
    other such only own same too very just also now again still our ours your yours his her him its mine need needs
    want wants like help hello hey hi let lets make get got does did done may might must one two use using used try
    name email address regarding recently recent currently something possible instead because while
    theres thats dont doesnt isnt cant wont im ive
""")
_TOKEN = re.compile(r"[^\s,;:!?()\"“”，。！]+")
# A word or a slash command, and no part of an id or an address.
_WORD = re.compile(r"(?<![^\s(])(?:[^\W\d_]{2,20}+|^/[a-z][a-z:-]{1,40}+)(?=[.,;:!?)]*+\s)")
_HARNESS_COMMANDS = ("/clear", "/compact", "/model", "/context", "/resume", "/login", "/exit", "/mcp", "/effort")
_MAX_ASSENT_CHARS = 80
_READ_CHARS = 300
_REDACTED_CHARS = 600  # exceeds `_READ_CHARS`, so that truncation cannot split a secret in the text that is read
_MAX_KEYWORDS = 24
_MAX_PHRASE_WORDS = 3


def is_acknowledgement(text: str) -> bool:
    """Return True if `text` is only an agreement such as "yes, go ahead", or a harness command such as `/clear`."""
    return len(text) <= _MAX_ASSENT_CHARS and (
        _ASSENT.issuperset(_tokenize(text)) or text.startswith(_HARNESS_COMMANDS)
    )


def is_confirmation(text: str) -> bool:
    return not _YES.isdisjoint(_tokenize(text[:_READ_CHARS]))


def _tokenize(text: str) -> list[str]:
    return [token.rstrip(".") for token in _TOKEN.findall(text.lower().replace("’", "'"))]


def extract_keywords(
    request: str, values: Collection[str], step_words: Collection[str], redact: Callable[[str], str]
) -> list[str]:
    """Return lower-case words and short phrases of `request` after `redact`, without names and argument `values`.

    `step_words` are always kept: they come from the names of the steps that followed, so they are not user data.
    """
    text = redact(request[:_REDACTED_CHARS] + " ")
    keywords: list[str] = []
    phrase: list[str] = []  # the last keyword, and the stop words that directly follow it
    end = 0
    for match in _WORD.finditer(text, 0, _READ_CHARS):
        token, word = match[0], match[0].lower()
        phrase, end = phrase if text[end : match.start()] == " " else [], match.end()
        # A capital marks a name, except in a verb that opens the request.
        is_verb = match.start() == 0 and (word in WORDS or get_effect(word) != "unknown")
        if word in _STOP_WORDS:
            phrase = [*phrase, word] if phrase else []
        elif is_verb or word in step_words or (token.islower() and word not in values):
            keywords += [word, *[" ".join([*phrase, word])] * (0 < len(phrase) < _MAX_PHRASE_WORDS)]
            phrase = [word]
        else:
            phrase = []
    return list(dict.fromkeys(keywords))[:_MAX_KEYWORDS]
