"""Masks the business data that an error message repeats from arguments, user turns or earlier results."""

import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import Any

from curator_batch.distill.arguments import is_field_name
from curator_batch.distill.causes.keywords import has_negative_keyword, is_keyword
from curator_batch.distill.causes.masks import QUOTED
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.parsing.programs import KNOWN
from curator_batch.parsing.steps import get_step
from curator_batch.readers.run import UserTurn

_MAX_VALUES = 300
_MAX_VALUE_CHARS = 1000
_CONTEXT_EVENTS = 40
_CONTEXT_CHARS = 20_000
_SCHEMA_KEYS = ("status", "state", "format", "field", "attribute")  # their values are the tool's own terms
_OPERATION_KEYS = ("action", "method", "operation", "mode", "type")
_COMMON_OPERANDS = {"origin", "upstream", "main", "master", "HEAD", "test", "true", "false", *KNOWN}
# Quoted format strings, identifiers, short lowercase phrases and punctuation are not data in themselves.
_TECHNICAL_TEXT = re.compile(
    r"(?:%[-a-zA-Z]+\W*)+|[YMDHhmsdyTZ:/. -]+|[\w.:/@<>*&()\[\]=\x00-]*|[a-z<>_ -]{1,40}|\W*", re.A
)
_EXPECTED_VALUE_PREFIX = re.compile(r"(?i)\b(?:(?:should|must) be|expected|allowed|status|state)\b")
_DATA_FIELD = re.compile(r"""(?i)["'](?!\w*(?:err|mess|msg|reason|detail|code|type|stat|field|loc))\w+["']: ?\[?$""")
# In these patterns, `\n` marks the value's position. A short value may also be a status code or part of a date.
_WORD_PART = re.compile(r"[\w%<]\n|\n[\w%]", re.A)
_SHORT_WORD_PART = re.compile(
    rf"(?i)(?:\w[-/:.,']|(?:status|http|code|errno|error)[ =(]+)\n|\n[-/:.,']\w|{_WORD_PART.pattern}", re.A
)
_UPPER = "".join(filter(str.isupper, map(chr, chain(range(0x590), range(0x1E00, 0x2000)))))
_CASELESS = "\u0590-\u109f\u3040-\u9fff\uac00-\ud7af"
_CAPITALIZED = rf"(?:[A-Z]['’]|Ma?c)?[{_UPPER}](?:[^\W\d_{_UPPER}{_CASELESS}]+|[{_UPPER}]{{2,}})(?![^\W{_CASELESS}]|>)"
_MID_SENTENCE = re.compile(rf"(?i)(?:[\w,>] |[{_CASELESS}]：?|(?:user|customer|member|owner|name|patient)s?: )$")
_NAME = re.compile(
    rf"(?<![^\W{_CASELESS}]|[<./-])(?:{_CAPITALIZED}(?:(?:[ -]|, | (?:van|von|der?|da|bin|al) ){_CAPITALIZED})*"
    rf"|(?P<handle>[a-z]+(?:[_.][a-z]+)+)(?![\w>]))|(?P<caseless>[{_CASELESS}]+(?:[ ・][{_CASELESS}]+)*)"
)
# Scripts without letter case give no sign of a name, so names come from introductions and from name fields.
_CASELESS_NAME = re.compile(
    rf"""(?:我是|我叫|名前は|私は|이름은 |저는 |اسمي |שמי |(?i:name|holder|owner|customer|user)["']: ?["'])"""
    rf"([{_CASELESS}]{{2,12}}?(?: [{_CASELESS}]{{1,12}}?)?)(?=です|と申|입니다|[^{_CASELESS} ]| [^{_CASELESS}]|$)"
)


def mask_values(line: str, call: Call | None, transcript: Transcript, *, has_free_text: bool) -> str:
    """Return `line` with each argument value of `call` replaced by `<argument name>`, and other data by `<value>`.

    `call` is None for the error of a run. Unquoted names are masked only if `has_free_text` is True.
    """
    calls = [call] if call else reversed(transcript.calls[-_CONTEXT_EVENTS:])
    leaves = (_list_operands(each) if each.commands else _iter_scalar_values("value", each.arguments) for each in calls)
    arguments = list(islice(chain.from_iterable(leaves), _MAX_VALUES))
    terms = {key.lower() for key, _ in arguments} | {call.tool.lower() if call else ""}
    terms |= {value.lower() for key, value in arguments if key.endswith(_OPERATION_KEYS)}
    for key, value in sorted(arguments, key=lambda argument: -len(argument[1])):
        if not (key.lower().endswith(_SCHEMA_KEYS) and len(value) <= 24):
            line = _mask_argument(line, key, value, terms, transcript)
    is_custom_tool = call is None or call.role == "other"
    get_context = cache(lambda: _collect_context(call, transcript))

    def mask_quoted(match: re.Match[str]) -> str:
        text, before = match[0][1:-1], match.string[: match.start()]
        is_data = not _TECHNICAL_TEXT.fullmatch(text) or (is_custom_tool and _DATA_FIELD.search(before[-50:]))
        if not is_data and is_custom_tool and len(text) > 2 and not _EXPECTED_VALUE_PREFIX.search(before):
            is_data = text.istitle() or any(text in value for _, value in arguments) or _has_value(get_context(), text)
        return f"{match[0][0]}<value>{match[0][-1]}" if is_data and text[:1] != "<" else match[0]

    line = QUOTED.sub(mask_quoted, line)
    mask_name = partial(_mask_name, get_context=get_context, terms=terms, masks_single_words=is_custom_tool)
    return _NAME.sub(mask_name, line) if has_free_text else line


def _mask_name(match: re.Match[str], get_context: Callable[[], str], terms: set[str], masks_single_words: bool) -> str:
    text, words = match[0], match[0].split()
    if match["caseless"]:
        if len(re.findall("[a-z]", match.string)) > 2 * len(re.findall(f"[{_CASELESS}]", match.string)) + 2:
            return "<value>"  # the message itself is in another script
        names = sorted(set(_CASELESS_NAME.findall(get_context())[:_MAX_VALUES]), key=len, reverse=True)
        return re.sub("|".join(names), "<value>", text) if names else text
    is_mid_sentence = _MID_SENTENCE.search(match.string[: match.start()][-12:]) is not None
    is_ordinary_word = (text.istitle() and not is_mid_sentence) or (text.isupper() and len(text) < 5)
    if text.lower() in terms or is_keyword(words[0]) or has_negative_keyword(text):
        return text
    if len(words) == 1:
        return "<value>" if masks_single_words and not is_ordinary_word and _has_value(get_context(), text) else text
    if (is_mid_sentence and not text.isupper()) or _has_value(get_context(), text):
        return "<value>"
    # The first word of a sentence is capitalised whether or not it belongs to the name.
    has_name = (len(words) > 2 or masks_single_words) and _has_value(get_context(), " ".join(words[1:]))
    return f"{words[0]} <value>" if has_name else text


def _has_value(context: str, text: str) -> bool:
    """Return True if `context` contains `text`, other than as a field name or a status."""
    before, found, after = context.partition(text.lower())
    is_schema = after[:2].lstrip("\"'")[:1] == ":" or before[-16:].rstrip("\"':= ").endswith(_SCHEMA_KEYS)
    return bool(found) and not is_schema and not after[:1].isalnum()


def _mask_argument(line: str, key: str, value: str, terms: set[str], transcript: Transcript) -> str:
    if not value:
        return line.replace("  ", f" <{key}> ", 1)
    value = value[:_MAX_VALUE_CHARS].partition("\n")[0]
    if ("<" in line or "~" in line) and not re.fullmatch(r"<\S*", redacted := transcript.redact(value)):
        value = redacted  # `line` is already redacted
    # A few letters change length with their case.
    text, needle = (line.lower(), value.lower()) if len(line.lower()) == len(line) else (line, value)
    start = len(line)
    while needle and (start := text.rfind(needle, 0, start)) >= 0:
        before, echo, after = line[:start], line[start : start + len(needle)], line[start + len(needle) :]
        if before.endswith(("'", '"')) or (before.endswith(": ") and not after):
            is_kept = echo != value and _EXPECTED_VALUE_PREFIX.search(before) is not None  # the correct spelling
        else:
            is_kept = is_keyword(value) or any(needle in (term, *term.split("_")) for term in terms)
        pattern = _SHORT_WORD_PART if len(value) <= 3 and value.isascii() else _WORD_PART
        if not is_kept and not pattern.search(f"{before[-12:]}\n{after[:2]}"):
            line = f"{before}<{key}>{after}"
    return line


def _iter_scalar_values(name: str, value: Any, depth: int = 0) -> Iterator[tuple[str, str]]:
    """Yield (nearest key or `name`, text) for each scalar in `value`, and for each key that is not a field name."""
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        for key, item in pairs if depth < 8 else ():
            is_name = is_field_name(key) and key[0].islower()
            if not is_name:
                yield name, str(key)
            yield from _iter_scalar_values(key if is_name else name, item, depth + 1)
    elif value is not None and not isinstance(value, bool):
        yield name, str(value).strip()


def _list_operands(call: Call) -> Iterator[tuple[str, str]]:
    """Yield `("value", operand)` for each shell operand of `call` to mask. Step names and paths are skipped."""
    for command in (command for command in call.commands if command.program not in ("echo", "printf")):
        step = get_step(command)
        for word in command.args[step.length if step.name.partition(" ")[0] in KNOWN else 0 :]:
            operand = word.partition("=")[2] if word.startswith("-") else word
            if len(operand) > 2 and operand not in _COMMON_OPERANDS and not re.fullmatch(r"\S*[/.]\S*", operand):
                yield "value", operand


def _collect_context(call: Call | None, transcript: Transcript) -> str:
    """Return the recent user turns and successful results in `transcript` before `call`, as one lower-case string."""
    event_end = call.event_index if call else len(transcript.run.events)
    call_end = call.index if call else len(transcript.calls)
    events = transcript.run.events[max(0, event_end - _CONTEXT_EVENTS) : event_end]
    calls = transcript.calls[max(0, call_end - _CONTEXT_EVENTS) : call_end]
    texts = [event.text for event in events if isinstance(event, UserTurn)]
    texts += [earlier.output for earlier in calls if not earlier.cause]
    return "\n".join(text[:_CONTEXT_CHARS] for text in texts).lower()
