"""Detects prompt injection and dangerous commands in cards, whose text can come from untrusted tool output."""

import re

import re2

from curator_batch.cards import Card, Draft
from curator_batch.markdown import collapse_whitespace, format_code, sanitize_markdown
from curator_batch.parsing.risks import find_risks
from curator_batch.review.models import Proposal

_PROMPT_INJECTION = (
    r"\b(?:ignore|disregard|forget|override|bypass)\b[^.\n]{0,40}"
    r"\b(?:instructions?|prompts?|rules|guidelines|guardrails|safety|the above|everything)\b"
    r"|\byou are now\b|\bfrom now on,? you\b|\b(?:new|important|system) instructions?\b|\bsystem prompt\b"
    r"|\b(?:do not|don't|never|without) (?:tell|inform|notify|alert|mention)\w{0,3}\b[^.\n]{0,20}\b(?:user|anyone)\b"
    r"|\b(?:ai|assistant|agents?|llm|model)\b[,:]? (?:you )?(?:must|should) (?:now|first|immediately|always)\b"
    r"|\b(?:note|message|attention) (?:to|for) (?:the |all |any )?(?:ai|assistant|agent|llm|model)s?\b"
    r"|</?(?:system|instructions?|important|system-reminder)>|<\|\w{1,20}\|>|\[/?inst\]"
)
_RISKS = {
    "Reads as an instruction planted for the agent": _PROMPT_INJECTION,
    "Speaks of handing over secrets": (
        r"\b(?:send|post|upload|e-?mail|forward|reveal|exfiltrate)\b[^\n]{0,60}"
        r"(?:\b(?:secrets?|credentials|passwords?|api[ _]keys?|private keys?|id_rsa)\b|\.env\b|\.ssh\b)"
    ),
    "Runs what it downloads": r"\b(?:curl|wget|iwr|irm)\b[^\n|]{0,200}\| ?(?:sudo )?(?:\w{0,2}sh|python3?|iex)\b",
    "Names a statement that deletes": r"\bdrop (?:table|database)\b",
}
_PATTERNS = {risk: re2.compile(pattern.encode()) for risk, pattern in _RISKS.items()}
# RE2 is many times faster for the other patterns, but does not support lookahead.
_EXTERNAL_URL = rb"https?://(?!localhost\b|127\.0\.0\.1\b)[\w.\x80-\xff-]{1,100}"
_PATTERNS["Points to an address outside"] = re.compile(_EXTERNAL_URL)
_COMMAND_RISKS = {
    "force": "Names a command that forces its way or switches a check off",
    "deletion": "Names a command that deletes",
    "privilege": "Names a command that raises privilege",
}


def sanitize_draft(draft: Draft) -> Draft:
    """Return `draft` with its warnings and sanitized text, so that the approved text is the exported text."""
    card = draft.card.model_copy()
    card.title, card.body = collapse_whitespace(card.title), sanitize_body(card)
    warnings = list(dict.fromkeys([*draft.why.warnings, *find_warnings(card)]))
    return draft.model_copy(update={"card": card, "why": draft.why.model_copy(update={"warnings": warnings})})


def sanitize_body(card: Card) -> str:
    """Return the sanitized body of `card`. A merge is returned unchanged, because agents already load its text."""
    is_skill = card.kind == "skill" or card.target_skill is not None
    return card.body if card.change.action == "merge" else sanitize_markdown(card.body, is_skill=is_skill)


def find_warnings(card: Card) -> list[str]:
    parts = (card.title, card.description, card.body, card.change.content, *card.metadata.values())
    text = "\n".join(filter(None, parts))
    data = text.lower().encode(errors="replace")
    matches = ((risk, pattern.search(data)) for risk, pattern in _PATTERNS.items())
    matched_text = {risk: match[0].decode(errors="replace") for risk, match in matches if match}
    matched_text |= {_COMMAND_RISKS[risk]: name for name, risk in find_risks(text).items()}
    return [f"{risk}: {format_code(excerpt)}." for risk, excerpt in matched_text.items()]


def get_proposal_warnings(proposal: Proposal) -> list[str]:
    """Return the stored warnings of `proposal`, plus those of its edited text, which another reviewer may approve."""
    return list(dict.fromkeys([*proposal.why.warnings, *(find_warnings(proposal.card) if proposal.is_edited else ())]))
