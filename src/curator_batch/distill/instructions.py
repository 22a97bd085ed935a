"""Extracts the sentences in which a user gives the agent an instruction that also applies to later tasks.

In a run without coding tools the user may be a customer, so a sentence must contain a word such as "always", and no
long number or personal name.
"""

import re
from collections.abc import Iterator

from curator_batch.distill.causes.masks import mask_literals
from curator_batch.distill.fact import Fact
from curator_batch.distill.statements import normalize_statement
from curator_batch.distill.transcript import Transcript
from curator_batch.readers.run import ToolCall, UserTurn


class InstructionFact(Fact):
    table = "correction_facts"

    line: int
    sentence: str


_DECLINE_REASON = re.compile(r"(?:the user said|reason for the rejection):\s*+(.+)", re.S)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s++|(?<=[。！？])|\n")
_OPENER = re.compile(
    r"""(?ix)(?:(?:(?:no|nope|wrong|stop|nein|non|não|нет|不对|不|違う|いや|아니)(?=[,.!:，、])|as\ i\ said
    |i(?:'ve)?\ (?:already\ )?(?:told\ you|said)(?:\ to)?|remember(?:\ to|\ that)?|again|please|pls|ok|okay|wait|also
    |that'?s\ wrong|and|but|actually)\b[\s,:;.!，、—–-]*){0,6}"""
)
_STANDING_MARKER = re.compile(
    r"""(?ix)(?:^|,\ |^we\ |\b(?:should|must)\ )(?:always|never)\b|\b(?:from\ now\ on|in\ (?:the\ )?future)\b
    |\b(?:nunca|siempre|sempre|toujours|jamais|immer|niemals|всегда|никогда)\b|以后|始终|永远|一律|必ず|常に|今後|항상|절대"""
)
_DIRECTIVE = re.compile(
    r"""(?ix)^(?:do\ ?n[o']?t|avoid|prefer|use|stop\ \w+ing|we\ (?:do\ ?n[o']?t|only|use|prefer)|не)\b
    |^(?:in\ )?(?:this|our)\ (?:project|repo|repository|codebase|team),?\ (?:uses|we)\b
    |^(?:run|keep|put|write|build|call|return|import)\ .*(?:instead\ of|rather\ than|,\ not)\b
    |\b(?:en\ lugar\ de|au\ lieu\ de|statt|вместо)\b|不要|ではなく|じゃなくて|말고"""
)
# A question, a first-person statement, a time limit, a reference to the conversation, or a complaint.
_CONTEXT_DEPENDENT = re.compile(
    r"""(?ix)[?？:]$|^(?:yes|let's)\b|^(?:always|never)\ (?!embed|focus)\w+(?:[^e]ed|[^s\W]s)\b
    |\b(?:i|me|my|mine|thanks?|worry|mind|bother|care|know|now(?!\ on)|yet|today|anymore|anything|else
    |this(?!\ (?:project|repo|codebase))|that|these|those|there|same|other|above|previous
    |option|one|first(?=\ \w)|second|third|latter|former)\b
    |^(?:(?![,;]|\ (?:before|after|when|unless|and)\ ).)*?\b(?:it|its|them|they)\b  # later clauses have an antecedent
    |^we\ do\ ?n[o']?t\ (?:have|need|want)\b|现在|这个|暂时|これ|それ|今は"""
)
_PERMISSION_CLAUSE = re.compile(r"(?i) (?:unless i |without (?:asking me|my )).*")
_NUMBER_OR_NAME = re.compile(r"\d{3}|\s[A-Z][a-z]+ [A-Z][a-z]")
# "Don't change any code" and "don't commit or push" pause the current task. They state no convention.
_GENERIC_TERMS = frozenset(
    normalize_statement(
        "make change edit modify touch write implement fix start proceed continue commit push merge run ask wait stop"
        " remove delete any all code file question or and until"
    ).affirmed
)
_MAX_TURN_CHARS, _MAX_TURN_LINES = 1000, 10  # a longer turn is pasted text or a stored prompt
_MAX_SENTENCE_CHARS = 200


def extract_instructions(transcript: Transcript) -> Iterator[InstructionFact]:
    for text, line in _find_replies(transcript):
        # Redaction needs the whole turn, and is skipped for the many turns without an instruction.
        for sentence in (
            _find_instructions(transcript.redact.redact_note(text)) if any(_find_instructions(text)) else ()
        ):
            is_coding = any(call.role in ("shell", "edit", "read") for call in transcript.calls)
            is_general = _STANDING_MARKER.search(sentence) and not _NUMBER_OR_NAME.search(sentence)
            if (is_coding or is_general) and "<" not in mask_literals(sentence).replace("<n>", ""):
                yield InstructionFact(line, sentence)


def is_persistent_instruction(sentence: str) -> bool:
    """Return True if `sentence` is a directive that does not depend on the context of its conversation."""
    if len(sentence) > _MAX_SENTENCE_CHARS or not (_STANDING_MARKER.search(sentence) or _DIRECTIVE.search(sentence)):
        return False
    if _CONTEXT_DEPENDENT.search(_PERMISSION_CLAUSE.sub("", sentence)):
        return False
    affirmed, denied = normalize_statement(sentence)
    terms = {*affirmed, *denied} - {sentence.lower()}
    return len(terms) > 1 if _STANDING_MARKER.search(sentence) else bool(terms - _GENERIC_TERMS)


def _find_replies(transcript: Transcript) -> Iterator[tuple[str, int]]:
    """Yield (text, line) for each user turn in `transcript` after the agent's first event, and each decline reason."""
    has_worked = False
    for event in transcript.run.events:
        if type(event) is not UserTurn:
            has_worked = True
            if type(event) is ToolCall and event.is_error and event.output.startswith("The user"):
                yield from ((reason, event.line) for reason in _DECLINE_REASON.findall(event.output))
        elif has_worked:
            yield event.text, event.line


def _find_instructions(text: str) -> Iterator[str]:
    if len(text) <= _MAX_TURN_CHARS and text.count("\n") <= _MAX_TURN_LINES:
        for part in _SENTENCE_END.split(text.replace("’", "'").partition("```")[0]):
            sentence = _OPENER.sub("", part.strip(" -*\r\t"), count=1).rstrip(".!。！ ").removesuffix("please")
            if is_persistent_instruction(sentence := sentence.rstrip(", ")):
                yield sentence
