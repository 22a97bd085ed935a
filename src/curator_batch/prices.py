"""Model prices, from the list that genai-prices ships."""

from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import NamedTuple

from genai_prices import Usage, calc_price
from genai_prices.types import ModelInfo, TieredPrices, calc_unit_price

from curator_batch.errors import CuratorError

CHARS_PER_TOKEN = 4
MAX_TOKENS = 2**63 - 1


class PriceTier(NamedTuple):
    """USD per token, for requests with `min_input_tokens` to `max_input_tokens` input tokens, inclusive."""

    min_input_tokens: int
    max_input_tokens: int
    input_usd: float
    cache_read_usd: float
    cache_write_usd: float
    cache_write_1h_usd: float
    output_usd: float


def estimate_token_count(text: str) -> int:
    return -(-len(text.encode()) // CHARS_PER_TOKEN)


@cache
def find_model(name: str) -> ModelInfo | None:
    # Gateways prefix the provider: `openai/…`, `us.anthropic.…`.
    for candidate in (name, name.rpartition("/")[2], name.rpartition("anthropic.")[2]):
        with suppress(LookupError):
            return calc_price(Usage(), candidate).model
    return None


def get_model(name: str | None, reference_model: str) -> ModelInfo:
    """Return the price list entry for `name`, or for `reference_model` if `name` has none."""
    if model := (name and find_model(name)) or find_model(reference_model):
        return model
    raise CuratorError(f"reference_model: no price is known for {reference_model!r}; name another model")


def get_price_tiers(model: ModelInfo, requested_at: datetime) -> list[PriceTier]:
    """Return the price tiers of `model` at `requested_at`. A cache operation without a price is billed as input."""
    listed = model.get_prices(requested_at)
    cache_read = listed.input_mtok if listed.cache_read_mtok is None else listed.cache_read_mtok
    cache_write = listed.input_mtok if listed.cache_write_mtok is None else listed.cache_write_mtok
    prices = (listed.input_mtok, cache_read, cache_write, listed.cache_write_1h_mtok or cache_write, listed.output_mtok)
    limits = sorted({tier.start for price in prices if isinstance(price, TieredPrices) for tier in price.tiers})
    return [
        PriceTier(lower + 1, upper, *(float(calc_unit_price(price, 1, upper, 1_000_000)) for price in prices))
        for lower, upper in zip([-1, *limits], [*limits, MAX_TOKENS], strict=True)
    ]


def calculate_price(model: ModelInfo, input_tokens: int, output_tokens: int) -> float:
    """Return the current price in USD of an uncached request to `model` with `input_tokens` and `output_tokens`."""
    usage = Usage(input_tokens=input_tokens, output_tokens=output_tokens)
    return float(model.get_prices(datetime.now(UTC)).calc_price(usage)["total_price"])
