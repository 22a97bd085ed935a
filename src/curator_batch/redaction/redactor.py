"""Applies the built-in and the configured patterns to text."""

import re
from collections.abc import Callable, Container, Iterable
from functools import cache, lru_cache
from itertools import groupby
from typing import Any

import re2

from curator_batch.keys import compute_hex_digest
from curator_batch.redaction.labels import LABEL_PREFILTER, Span, find_labelled_secrets
from curator_batch.redaction.patterns import SECRET_PATTERNS, SecretPattern

_PLACEHOLDER = re.compile(r"(<(?:secret|email|phone|card|iban|ssn|redacted)>)")
_HEX_OR_DIGEST = re.compile(
    r"(?i)\b(?:commit|sha\d*|md5|hash|digest|checksum|rev|revision|git|ids?|trace|pinned)\b[^\n.;]{0,40}?[\da-f]{32,}"
    r"|(?<![\w/@#.-])((?:0x)?[\da-f]{32,})(?![\w/-]|\.\w)"
)
_MAX_CACHED_LENGTH = 120  # text this short is usually a name, a path or a command, and those repeat
_MAX_PASSES = 4  # one replacement can expose another match
_PATTERN_GROUPS = [(key, [*group]) for key, group in groupby(SECRET_PATTERNS, lambda p: p.prefilter or p.regex)]
_RE2_OPTIONS = re2.Options()
_RE2_OPTIONS.encoding = re2.Options.Encoding.LATIN1  # bytes, so that invalid UTF-8 cannot prevent a match
_RE2_OPTIONS.max_mem = 32 << 20


class Redactor:
    """Redacts secrets and personal data. Idempotent, and linear in text length unless `custom_patterns` is slower."""

    def __init__(self, custom_patterns: tuple[re.Pattern[str], ...] = ()) -> None:
        self._custom_patterns = custom_patterns
        self._match_prefilters, self._has_label = _compile_prefilters()
        self._redact_cached = lru_cache(maxsize=1 << 14)(self._redact_text)

    def __call__(self, text: str) -> str:
        return self._redact_cached(text) if len(text) <= _MAX_CACHED_LENGTH else self._redact_text(text)

    def redact_note(self, text: str) -> str:
        """Return `text` redacted, including unlabelled hexadecimal keys, which outside notes are usually ids."""
        text = self(text)
        return _replace_spans(text, (match.span(1) for match in _HEX_OR_DIGEST.finditer(text) if match[1]))

    def apply_custom_patterns(self, text: str) -> str:
        """Return `text` with the matches of `custom_patterns` replaced; the built-in patterns are not applied."""
        for pattern in self._custom_patterns:
            if pattern.search(text):
                parts = _PLACEHOLDER.split(text)
                parts[::2] = [pattern.sub(lambda match: match[0] and "<redacted>", part) for part in parts[::2]]
                text = "".join(parts)
        return text

    def redact_name(self, name: str) -> str:
        """Return `name` redacted, with a hash appended if it changed, so that distinct names stay distinct."""
        redacted = self(name)
        return name if redacted == name else f"{redacted} ({compute_hex_digest(name)[-6:]})"

    def _redact_text(self, text: str) -> str:
        for _ in range(_MAX_PASSES):
            previous = text
            text = self.apply_custom_patterns(text) if self._custom_patterns else text
            data = text.encode(errors="surrogatepass")
            if indexes := self._match_prefilters(data):
                for pattern in (pattern for index in sorted(indexes) for pattern in _PATTERN_GROUPS[index][1]):
                    data = _replace_matches(pattern, data)
                text = data.decode(errors="replace")
            if self._has_label(data):
                text = _replace_spans(text, find_labelled_secrets(text))
            if text == previous:
                break
        return text


def _replace_spans(text: str, spans: Iterable[Span]) -> str:
    parts, offset = [], 0
    for start, end in sorted(spans):
        if start >= offset:
            parts += [text[offset:start], "<secret>"]
        offset = max(offset, end)
    return "".join(parts) + text[offset:]


def _replace_matches(pattern: SecretPattern, data: bytes) -> bytes:
    regex, parts, offset = _compile_regex(pattern.regex), [], 0
    for match in regex.finditer(data):
        start, end = match.span(next((group for group in range(1, regex.groups + 1) if match.start(group) >= 0), 0))
        if pattern.validate(data[start:end].decode("latin-1")):
            parts += [data[offset:start], pattern.placeholder.encode()]
            offset = end
    return b"".join(parts) + data[offset:]


@cache
def _compile_regex(regex: str) -> Any:
    return re2.compile(regex.encode(), _RE2_OPTIONS)


@cache
def _compile_prefilters() -> tuple[Callable[[bytes], list[int] | None], Callable[[bytes], object]]:
    """Return two search functions: for the indexes of the `_PATTERN_GROUPS` that may match, and for any label."""

    def compile_set(regexes: Iterable[str]) -> Any:
        pattern_set = re2.Set.SearchSet(_RE2_OPTIONS)
        for regex in regexes:
            pattern_set.Add(regex.encode())
        pattern_set.Compile()
        return pattern_set.Match

    # In one set, the labels would multiply the states of the automaton beyond its cache.
    return compile_set(prefilter for prefilter, _ in _PATTERN_GROUPS), compile_set([LABEL_PREFILTER])


def map_strings(value: Any, transform: Callable[[str], str], skipped_keys: Container[str] = ()) -> Any:
    """Apply `transform` to each string in the JSON `value`, except keys and the values of `skipped_keys`."""
    if isinstance(value, dict):
        return {
            key: item if key in skipped_keys else map_strings(item, transform, skipped_keys)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [map_strings(item, transform, skipped_keys) for item in value]
    return transform(value) if isinstance(value, str) else value
