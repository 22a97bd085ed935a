"""Reduces texts from several occurrences to their common words, the only log text that a card may quote."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress, groupby, pairwise

from curator_batch.parsing.normalization import get_flag_placeholder
from curator_batch.parsing.steps import is_known_step
from curator_batch.settings.tailoring import RULE_OF_THREE

SAMPLE_SIZE = 200  # of occurrences whose texts are compared
_PLACEHOLDER = re.compile(r"<(?:n|id|url|path|value|\*)>|…|\([^()]*<\w+>[^()]*\)")  # omitted from quotes
_MIN_QUOTE_CHARS = 24


def select_message(messages: Sequence[str]) -> str:
    """Return the most common of `messages`, one per occurrence, after replacing rare words with `…`."""
    counts = Counter(word for message in messages for word in {word.strip(".,:;") for word in message.split()})
    forms = [[word if counts[word.strip(".,:;")] >= RULE_OF_THREE else "…" for word in m.split()] for m in messages]
    return _select_most_common_text([" ".join(word for word, _ in groupby(form)) for form in forms])


def select_quote(messages: Sequence[str]) -> str:
    """Return the most common form of `messages`, or its longest literal part if that has `_MIN_QUOTE_CHARS`."""
    message = select_message(messages)
    part = max((part.strip(" :,;(\"'") for part in _PLACEHOLDER.split(message)), key=len)
    return part if len(part) >= _MIN_QUOTE_CHARS and _PLACEHOLDER.search(message) else message


def select_command(commands: Sequence[str], shared_words: Collection[str] = ()) -> str:
    """Return the most common of `commands`, after replacing rare operands not in `shared_words` with placeholders."""
    # A widely used step such as `apt-get update` is nobody's data, so a majority is enough to keep it.
    segments = Counter(segment for command in commands for segment in set(command.split(" && ")))
    usual = [s for s, count in segments.items() if 2 * count > len(commands) and s.count(" ") == 1 and is_known_step(s)]
    shared_words = {*shared_words, "run", *" ".join(usual).split()}
    commands = [_drop_rare_segments(command, commands, usual) for command in commands]
    counts = Counter(word for command in commands for word in set(command.split()))
    switches = {word for c in commands for word, following in pairwise([*c.split(), "-"]) if following[0] == "-"}

    def generalize_word(word: str, previous: str) -> str:
        if counts[word] >= RULE_OF_THREE or word in shared_words or word[0] in "-&" or "<" in word:
            return word
        name, equals, value = word.rpartition("=")
        placeholder = (
            "path" if "/" in value or "." in value else get_flag_placeholder("" if previous in switches else previous)
        )
        return f"{name}{equals}<{placeholder}>"

    forms = [[generalize_word(word, previous) for previous, word in pairwise(["", *c.split()])] for c in commands]
    return _select_most_common_text([" ".join(word for word, _ in groupby(form)) for form in forms])


def _drop_rare_segments(command: str, commands: Sequence[str], kept_steps: Collection[str]) -> str:
    """Remove the `&&` segments of `command` that are neither in `kept_steps` nor in three of `commands`."""
    segments = command.split(" && ")
    heads = (" ".join(segment.split()[:2]) for segment in segments)
    is_shared = (head in kept_steps or sum(head in other for other in commands) >= RULE_OF_THREE for head in heads)
    return " && ".join(compress(segments, is_shared)) or command if len(segments) > 1 else command


def has_unnamed_placeholder(command: str) -> bool:
    """Return True if `command` starts with a placeholder or contains a generic one, such as `<value>`."""
    return command.startswith("<") or any(name in command for name in ("<value>", "<text>", "<option>"))


def _select_most_common_text(texts: Sequence[str]) -> str:
    counts = Counter(texts)
    return min(counts, key=lambda text: (-counts[text], text.count("<") + text.count("…"), len(text), text), default="")
