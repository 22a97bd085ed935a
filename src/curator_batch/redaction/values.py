"""Predicates that distinguish a secret value from the words, names and paths around it."""

import re
from itertools import pairwise

# Words that follow a label in a message about the secret: "password: invalid".
_STATUS_WORD = re.compile(
    r"""(?ix)
    cannot|\w+n['’]t|unable|errors?|fail\w*|denied|refused|rejected|forbidden|missing|(?:in)?valid|(?:in)?correct
    |malformed|mismatch\w*|expired|exceed\w*|un(?:known|expected|supported|defined|available|authori[sz]ed)
    |not?|none|never|must|should|too|already|only|require[ds]|expected|blocked|wrong|bad|empty|(?:un)?(?:locked|set)
    |(?:en|dis)abled|on|off|true|false|min(?:imum)?|max(?:imum)?|short|long|in|to|from|is|are|was|be|the|an?|and|or|of
    |for|with|weak|strong|blank|(?:in)?secure|fine|right|stale|there|here|null|nil|str|string|input
    |fehler\w*|ungültig\w*|erreur|errore?|nicht|keine?n?|pas|não|niet|geen
    """
)
_REFERENCE = re.compile(r"\$[A-Z_]+[,.;)]?|\$[({].*|\\?<[\w*]+>.*|\*+|\{\w*\}?|[(\[{|>]")
_WORD = re.compile(r"\W*(?:[A-Z]?[a-z_-]+|[A-Z_]+|\d{1,5})?\W*")
# Paths, file names, versions, options, variables, and the names of algorithms and protocols.
_TECHNICAL_NAME = re.compile(
    r"^[-$~./@#]|^\d>|^[\w.-]+/[\w./*@-]*$|\.[a-z]{1,4}\d?$|^v?\d+\.\d|@\d+\.|^[A-Z]+(?:[_-][A-Z\d]+)+$"
    r"|(?i:sha-?\d|md5|oauth|base(?:32|58|64)|utf-?\d|argon2|pbkdf2|aes-?\d|25519|secp\d|web3|auth0|[hre]s256|pkcs|x509"
    r"|1password|u?int\d|[2m]fa\b|e2e|i18n|k8s|ipv\d|ec2|fido2|erc-?\d|eip-?\d|bip-?\d)"
)


def is_literal_value(value: str) -> bool:
    """Return True unless `value` is empty, a variable reference, a placeholder, a type name or a status word."""
    return bool(value) and not _REFERENCE.fullmatch(value) and not _STATUS_WORD.fullmatch(value.rstrip(".,;)"))


def is_nonword(value: str) -> bool:
    """Return True if `value` passes `is_literal_value` and is not a short natural-language word or number."""
    return is_literal_value(value) and not (len(value) < 16 and _WORD.fullmatch(value))


def is_password_like(value: str, min_length: int = 8, *, is_adjacent: bool = False) -> bool:
    """Return True if `value` mixes letters with digits or symbols.

    Unless `is_adjacent` (it directly follows its label), a `value` without a symbol also needs both letter cases.
    """
    if not min_length <= len(value) <= 128 or not re.search("[A-Za-z]", value):
        return False
    is_host = not is_adjacent and re.fullmatch(r"[a-z]+@[a-z.-]+", value)
    has_symbol = not is_host and re.search(r"\w[!@#$%^&*]+\w", value)
    is_mixed = re.search(r"\d", value) and (is_adjacent or not (value.islower() or value.isupper()))
    return bool(has_symbol or is_mixed) and not _TECHNICAL_NAME.search(value) and is_literal_value(value)


def is_key_like(value: str) -> bool:
    """Return True if `value` has 16 or more letters and digits and often changes character class, like a random key."""
    if len(value) < 16 or not re.search(r"\d", value) or re.search(r"^[-$~./]|/.*/|\.[a-z]{1,4}$", value):
        return False
    alphanumeric = re.sub(r"[\W_]", "", value)
    return len(alphanumeric) >= 16 and _get_transition_rate(alphanumeric) > 0.25


def is_random_base64(value: str) -> bool:
    """Return True if `value` is long, mixed-case and changes character class at over 40% of positions (random: 60%)."""
    if len(value) < 32:
        return False
    rarer_case_count = min(sum(map(str.isupper, value)), sum(map(str.islower, value)))
    return rarer_case_count > len(value) / 6 and _get_transition_rate(value) > 0.4


def is_dotted_key(value: str) -> bool:
    """Return True if `value` has random segments separated by dots, unlike a qualified name or a hashed file name."""
    is_generated = not re.search(r"\.(?:[a-z]{4,}|[A-Za-z][a-z]{3,}(?:[A-Z][a-z]{2,})*)\.", f".{value}.")
    return is_generated and len(value) >= 32 and not value.islower() and is_key_like(value)


def _get_transition_rate(value: str) -> float:
    classes = [(character.isupper(), character.islower()) for character in value]
    return sum(left != right for left, right in pairwise(classes)) / len(value)
