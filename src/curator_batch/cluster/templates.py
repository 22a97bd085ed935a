"""Learns which words of similar error messages are variable, in any language, without pairwise comparison.

Each signature has a few candidate templates, with its names or its rarest words as slots, and is assigned the one
that the most signatures share. Treating rare words as variables follows Vaarandi's SLCT (2003).
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain

from curator_batch.distill.causes.keywords import is_keyword
from curator_batch.distill.causes.masks import SLOT, merge_slots

# Distinct words that make a slot: for a field or type name, after a preposition, after a noun, and elsewhere.
_MIN_SUPPORT, _LOW_SUPPORT, _MEDIUM_SUPPORT, _HIGH_SUPPORT = 2, 3, 6, 8
_MIN_FIXED_WORDS = 3
_MAX_SLOT_WORDS = 5

_IDEOGRAPH = "\u3040-\u30ff\u4e00-\u9fff"
_TOKEN = re.compile(rf"(<\*>|^\[[^\]]*\]|[{_IDEOGRAPH}]|[^\W{_IDEOGRAPH}]+(?:['’-][^\W{_IDEOGRAPH}]+)*)")
_CODE_OR_STATE = re.compile(r".*\d|[\[<]|[A-Z_]{2,}$|\w+(?:Error|Exception)$|[a-z]{3,}(?:ed|ing)$")
_BEFORE_STATE = re.compile(
    r"(?i)is|are|was|were|been|be|not|already|to|because|cannot|\w+n['’]t|ist|wurde|est|été|está|fue|foi|è|[已不未]"
    r"|stat(?:e|us)|reason"
)
_TYPE_NAME = re.compile(r"null|undefined|nil|bool(?:ean)?|number|int(?:eger)?|float|str(?:ing)?|array|list|object|dict")
_BEFORE_CAUSE_TYPE = re.compile(r"(?i)the|an?|no|(?:in)?valid|be|is|expect\w*|requires?|type")  # not an actual type
_BEFORE_VALUE = re.compile(r"for|named|called|für|pour|para")
_BEFORE_NOUN = re.compile(r"(?i)the|an?|no|invalid|d(?:er|ie|as|en|em|es)|k?ein\w{0,2}|l[aeo]s?|el|une?|una|il")


def learn_templates(signatures: Sequence[str]) -> list[str]:
    """Return the template of each of the distinct `signatures`."""
    tokenized = [_TOKEN.split(signature) for signature in signatures]  # words are at the odd indexes
    frequency = Counter(chain.from_iterable(set(tokens[1::2]) for tokens in tokenized))
    proposals = [dict(_propose_templates(tokens, frequency)) for tokens in tokenized]
    support = Counter(chain.from_iterable(proposals))
    templates, existing = [], set(signatures)
    for signature, proposed in zip(signatures, proposals, strict=True):
        # A signature that already has a slot at that position shows that it takes values.
        accepted = [
            key
            for key, min_support in proposed.items()
            if support[key] >= min_support or (key in existing and min_support < _HIGH_SUPPORT)
        ]
        templates.append(min(accepted, key=lambda key: (-support[key], -len(key), key), default=signature))
    return templates


def _propose_templates(tokens: list[str], frequency: Counter[str]) -> Iterator[tuple[str, int]]:
    """Yield candidate templates for `tokens`, each with the number of signatures that must share it.

    `frequency` is the number of signatures with each word. A template that is yielded again has a lower threshold.
    """
    words = [word for word in tokens[1::2] if word != SLOT]
    if sum(frequency[word] > 1 for word in words) < _MIN_FIXED_WORDS:
        return
    variable = [
        i for i in range(1, len(tokens), 2) if not is_keyword(tokens[i]) and not _CODE_OR_STATE.match(tokens[i])
    ]
    starts = {i for i in variable if i == 1 or tokens[i - 2][0] == "[" or re.search("[:.!?：;]", tokens[i - 1])}
    operands = {i for i in variable if i not in starts and not _BEFORE_NOUN.fullmatch(tokens[i - 2])}
    free = [i for i in variable if i == 1 or not _BEFORE_STATE.fullmatch(tokens[i - 2])]
    max_frequency = max(frequency[word] for word in words)
    rare = {i for i in free if frequency[tokens[i]] * _LOW_SUPPORT <= max_frequency}
    options = [(rare, _HIGH_SUPPORT)] if len(rare) <= _MAX_SLOT_WORDS and rare & starts <= {1} else []
    for i in sorted(free, key=lambda i: frequency[tokens[i]])[:2]:
        min_support = _LOW_SUPPORT if _BEFORE_VALUE.fullmatch(tokens[i - 2]) else _MEDIUM_SUPPORT
        options.append(({i}, min_support if i in operands and len(tokens[i]) > 1 else _HIGH_SUPPORT))
    names = {i for i in operands if tokens[i][0].isupper() and (i in free or tokens[i - 2] == "to")}
    fields = {i for i in starts if tokens[i].islower() and tokens[i + 1] == ": "}
    types = {i for i in range(3, len(tokens), 2) if _TYPE_NAME.fullmatch(tokens[i])}
    types = {i for i in types if not _BEFORE_CAUSE_TYPE.fullmatch(tokens[i - 2])}
    options += [(names, _LOW_SUPPORT), (fields | types, _MIN_SUPPORT)]
    for slots, min_support in options:
        if slots and len(words) - len(slots) >= _MIN_FIXED_WORDS:
            yield merge_slots("".join(SLOT if i in slots else token for i, token in enumerate(tokens))), min_support
