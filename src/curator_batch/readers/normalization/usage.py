"""Converts logged token counts to a `Request`."""

from collections.abc import Iterable
from typing import Any

from curator_batch.readers.normalization.values import Json, get_first_value, to_count
from curator_batch.readers.run import Request


def build_request(
    counts: Iterable[Any], model: str | None = None, uid: str | None = None, *, excludes_cache: bool = False
) -> Request:
    """Return a request with validated `counts` of input, output, cache-read and cache-write tokens, in that order.

    `excludes_cache` means that the input count omits both cache counts.
    """
    total, output, reads, writes = map(to_count, counts)
    total += reads + writes if excludes_cache else 0
    return Request(model, total, output, reads, writes, 0, uid)


def count_1h_cache_writes(cache_creation: Any) -> int:
    """Return the number of tokens cached for one hour, from Anthropic's `cache_creation` usage object."""
    return to_count(cache_creation.get("ephemeral_1h_input_tokens")) if type(cache_creation) is dict else 0


def parse_usage(usage: Json, model: str | None = None) -> Request:
    """Return `usage` as a `Request`, adding cached tokens to Anthropic's input count, which excludes them."""
    separate_cached_tokens = to_count(usage.get("cache_read_input_tokens"))
    details = get_first_value(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details")
    details = details if type(details) is dict else {}
    included_cached_tokens = to_count(details.get("cached_tokens") or details.get("cache_read"))
    written = to_count(usage.get("cache_creation_input_tokens"))
    input_tokens = (
        to_count(usage.get("prompt_tokens")) or to_count(usage.get("input_tokens")) + separate_cached_tokens + written
    )
    output = to_count(usage.get("completion_tokens") or usage.get("output_tokens"))
    cached = min(separate_cached_tokens or included_cached_tokens, input_tokens)
    written = written or to_count(details.get("cache_creation") or details.get("cache_write_tokens"))
    written_1h = count_1h_cache_writes(usage.get("cache_creation") or details)
    return Request(model, input_tokens, output, cached, written, written_1h)
