"""Renders a standing instruction as a card that quotes the users' sentence."""

import re

from curator_batch.cards import Card
from curator_batch.claims import InstructionClaim
from curator_batch.detectors.card_entries import format_headline
from curator_batch.markdown import format_inline

# Another first word may be the name of a program, whose case matters.
_DIRECTIVE_WORD = re.compile(r"^(?:always|never|do|don't|dont|avoid|prefer|use|stop|we|in|this|our|from|run)(?= )")


def render_instruction(claim: InstructionClaim) -> Card:
    sentence = _DIRECTIVE_WORD.sub(lambda match: match[0].capitalize(), claim.sentence)
    period = "。" if "\u3040" <= sentence[-1] <= "\u9fff" else "."
    return Card(kind="rule", title=format_inline(format_headline(sentence)), body=format_inline(sentence + period))
