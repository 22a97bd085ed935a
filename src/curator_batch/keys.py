"""Hash keys that are stable across machines and processes."""

import hmac

from xxhash import xxh3_64_intdigest


def hash_key(*parts: object) -> int:
    """Return a 63-bit hash of `parts`, which fits a signed database integer."""
    return xxh3_64_intdigest(repr(parts).encode()) >> 1


def compute_hex_digest(*parts: object) -> str:
    """Return `hash_key(*parts)` as 16 hexadecimal digits."""
    return f"{hash_key(*parts):016x}"


def pseudonymize_user(secret: bytes, user: str) -> str:
    """Return an HMAC of `user`, which cannot be reversed from a list of addresses without `secret`."""
    return "u-" + hmac.digest(secret, user.encode(), "sha256").hex()[:16]


def hash_user_key(user_key: str | None) -> int:
    """Return the key that represents `user_key` in the `forgotten` table."""
    return hash_key("user", user_key)
