"""Masks literals in cause lines, and also identifiers in signatures, using only the text. Error codes are kept."""

import re
from functools import lru_cache

from curator_batch.distill.causes.keywords import CHOICE_LIST_PREFIX, has_negative_keyword

SLOT = "<*>"

_HTTP_REASONS = (
    "Bad|Unauth|Payment|Forbidden|Not.[AFI]|Method|Conflict|Gone|Unproc|Too.Many|Internal|Service.Un|Gateway"
)
_NUMBER = r"-?(?:[A-Z]{1,6}[-_]?)?\d[\dA-Z]{0,5}(?![\w-]|\.\d)"
_CODE = rf"""
    (?i:\b(?:status|http(?:/[\d.]+)?|errno|exit(?:ed)?|signal|sqlstate|(?:error|return|response|result)[ _]?code)
          (?:[ _]?(?:code|status))?(?:\ with|\ is|\ was)?|(?:^|(?<=[^\w\s])\ ?|with\ )code)[ :=(\["']{{1,4}}{_NUMBER}
    |(?i:\b(?:error|fehler|erreur))(?:\ \(?|\[){_NUMBER}|(?:^|(?<=:\ ))[A-Z]{{1,4}}\d{{3,5}}(?=:)
    |(?:^|(?i:\b(?:error:|returned:?|responded\ with))\ )[45]\d\d\b(?![.,-]\d)
    |\b[45]\d\d(?=:?\ \(?(?:{_HTTP_REASONS}|Validation\ Failed|(?:Client|Server)\ Error))
    |\b(?:TS|CS|MSB|NETSDK|NU|LNK|SC|ORA-|PLS-|PGRST)\d{{3,5}}\b|^\[[\w.-]{{1,40}}\]
"""
_LIMIT = r"""(?i:\b(?:at\ (?:most|least)|up\ to|(?:max|min)(?:imum)?(?:\ of|\ is)?|be\ \w+\ than(?:\ or\ equal\ to)?
    |between\ \d{1,6}\ and|exactly)|[<>]=)\ \d{1,6}(?![\w-]|[.,]\d)"""
_TERM = r"""\b(?i:(?:u?int|float|utf-?|sha-?|base|ipv|python|sqlite|iso[- ]?|rfc\ ?|oauth|md)\d{1,4}|x86_64|arm64)\b
    |(?<=[a-z]\.)[a-z]{1,3}\d\b|(?<![\w.])v?\d{1,3}\.\d{1,3}\.\d{1,3}(?![\w.]*\w)"""
_WORD_START = r"(?!(?<=[a-z])[a-z\ ])"  # skips most positions before the alternatives are tried
_LITERAL = re.compile(
    rf"""{_WORD_START}(?:
    (?P<code>{_CODE})
    |(?P<keep><\w+>|{_LIMIT}|{_TERM})
    |(?P<url>\b[a-z][a-z0-9+]{{1,15}}://(?:<\w+>|[^\s'"`<>])+(?<![.,:;)\]]))
    |(?P<path>(?<![\w.>*/-])(?:~|\b[A-Za-z]:)?[/\\][\w.@+~-]+(?:[/\\]+[\w.@+~%=<>-]+)+/?(?<!\w\.)|~/[\w.-]+)
    |(?P<date>(?<!\w)(?:\d{{4}}-\d\d?-\d\d?|\d\d?[/.]\d\d?[/.]\d{{4}})(?:[T\ ]\d\d:[\d:.]+(?:Z|[+-]\d\d:?\d\d)?)?(?!\d))
    |(?P<n>(?<![\w-])[-+$#]?\d+(?:[.,:]\d+)*(?:ms|[smh]|[KMG]i?B)?(?![\w-]))
    |(?P<id>\#?(?<![\w-])(?=[A-Za-z_-]*\d)[\w-]+|\b[a-z]{{2,6}}_(?=(?:[a-z]*[A-Z]){{3}})[A-Za-z]{{10,}}\b)
    )""",
    re.X | re.A,  # ASCII, so that an id ends where a script without spaces goes on
)
QUOTED = re.compile(
    r"""(?<!\w)(?:'(?:[^']|(?<=\w)'(?=\w))*'|"[^"]*"|`[^`]*`|`[^`']*')(?![A-Za-z])"""
    r"""|[‘“„«「『][^’”“»」』]*[’”“»」』]""",
    re.A,
)
_NAME = re.compile(
    rf"""{_WORD_START}(?:(?P<code>{_CODE}|\b[\w.]*(?:Error|Exception)\b|\b(?:\w+::)?[A-Z]+(?:_[A-Z]+)+\b)
    |<[\w*]+>|(?<!\S)/[\w-]+(?![\w./-])|\b[a-z]+(?:-[a-z]+){{3,}}\b|\b(?:[A-Z]+[a-z]{{1,3}}){{3,}}[A-Z]+\b
    |(?<![\w-])--?[a-zA-Z][\w-]*|(?<![\w./@-])[\w./@-]*(?:\w(?:[./\\]|::)[\w<]|\d)[\w./\\@<>-]*(?<!\.)|\b\w+\(\))""",
    re.X | re.A,
)
_IDENTIFIER = re.compile(r"\b(?:[a-z]*_[a-z_]+|[a-z]+[A-Z][A-Za-z]+)\b")
_BRACKETED = re.compile(r"(?<=[ :=])(?:\[[^\[\]]*\]|\{[^{}]*\})")
_ADJACENT_SLOTS = re.compile(r"<\*>(?:(?:[\s,;:/=@#|.()\[\]-]|\band\b|\bor\b)*<\*>)+")
_SEVERITY_LABEL = re.compile(r"^(?:(?:error|fatal|err) ?[:!] *)+", re.I)
# After these phrases, the text that follows the colon is an operand and not a nested cause.
_TRAILING_OPERAND = re.compile(
    r"(?i)(?:\b(?:not find|not found|no such|unknown|unrecogni[sz]ed|unsupported|missing|not exist|already exists"
    r"|undefined|unexpected)\b(?!.{0,20}(?:error|exception|failure|reason))[\w ()<*>]{0,30}): (?P<operand>[^:]+)$"
)
_ADVICE = re.compile(
    r"(?:(?<=[.?!]) (?:Please|Try|Use|If|Make sure|Ensure|Check|Run|Consider|You (?:can|may|might)|To|For|Note"
    r"|This (?:may|can|helps)|Learn more|Here (?:is|are))"
    r"|(?<=[.?!;,]) \(?(?i:did you mean|perhaps|maybe|available \w+(?: are|:)|valid \w+ are|choose|hint|see))\b.*"
)


@lru_cache(maxsize=4096)
def mask_literals(text: str) -> str:
    """Replace URLs, absolute paths, dates, numbers and ids in `text`. Codes, limits and versions are kept."""
    return _LITERAL.sub(lambda match: match[0] if match.lastgroup in ("code", "keep") else f"<{match.lastgroup}>", text)


@lru_cache(maxsize=4096)
def build_signature(line: str) -> str:
    """Return the masked `line` without advice, and with a slot for each part that varies between occurrences."""
    text = _ADVICE.sub("", _SEVERITY_LABEL.sub("", line))
    if choices := CHOICE_LIST_PREFIX.search(text, 1):
        text = text[: choices.end()] + SLOT
    text = _NAME.sub(lambda match: match["code"] or SLOT, QUOTED.sub(SLOT, text))
    text = _BRACKETED.sub(lambda match: SLOT if SLOT in match[0] else match[0], text)
    if len(text.split()) > 3:  # in a shorter message the identifier is the message
        text = _IDENTIFIER.sub(_mask_identifier, text)
    if (match := _TRAILING_OPERAND.search(text)) and not has_negative_keyword(match["operand"]):
        text = text[: match.start("operand")] + SLOT
    return " ".join(merge_slots(text).split()).rstrip(".:;!。 ") or line


def merge_slots(text: str) -> str:
    return _ADJACENT_SLOTS.sub(SLOT, text)


def _mask_identifier(match: re.Match[str]) -> str:
    is_error_code = match.string[: match.start()].rstrip(" :=").endswith(("[", "code", "reason"))
    return match[0] if is_error_code or has_negative_keyword(match[0]) else SLOT
