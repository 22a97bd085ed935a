"""Estimates the number of tokens that a card adds to an agent's context."""

from curator_batch.cards import Card
from curator_batch.prices import estimate_token_count


def estimate_card_tokens(card: Card) -> int:
    if (change := card.change).action == "replace_lines":
        return max(0, estimate_token_count(change.content or "") - estimate_token_count(change.old_text or ""))
    return estimate_token_count("\n".join(filter(None, (card.title, card.description, card.body))))
