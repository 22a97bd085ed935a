"""Finds secrets by the label next to them: "password", "API key" and their translations.

An assignment (`label: value`, in any markup) identifies its value as a secret regardless of its format. Sentences are
not parsed, so a token near the label is a secret only if it is quoted or is formatted like a password or key.
"""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator
from typing import Literal

from curator_batch.redaction.values import is_key_like, is_literal_value, is_nonword, is_password_like

type Span = tuple[int, int]
type LabelKind = Literal["password", "abbreviation", "key", "ambiguous"]

_PASSWORD_WORDS = (
    "passwort|kennwort|mot de passe|contraseña|contrasena|senha|palavra-passe|wachtwoord|hasło|haslo|lösenord|passord"
    "|adgangskode|salasana|jelszó|şifre|kata sandi|mật khẩu|парол|κωδικός|סיסמ|كلمة المرور|كلمة السر|رمز عبور|पासवर्ड"
    "|รหัสผ่าน|密码|密碼|口令|パスワード|パスフレーズ|暗証番号|비밀번호|패스워드|암호"
)
_KEY_WORDS = (
    "schlüssel|sleutel|nyckel|clé|klucz|anahtar|ключ|токен|секрет"
    "|密钥|密鑰|秘钥|金鑰|令牌|キー|トークン|シークレット|토큰|키"
)
# These also occur inside unrelated words, so they match only as whole words.
_SHORT_PASSWORD_WORDS = "pass|pwd|pw|p/w|mdp|heslo|parola|clave"
_SHORT_KEY_WORDS = "key|chave|chiave|llave|jeton|auth|pat|creds|login"
_KEY_NAMES = (
    "secret|token|credential|session_?id|(?:api|app|access|account|private|secret|signing|encryption|licen[sc]e|master"
    "|client|subscription)[_ .-]?key"
)
_PASSWORD_NAMES = "pass(?:word|wd|phrase|code)"

# For RE2 over bytes, which folds the case of ASCII only.
LABEL_PREFILTER = "|".join(
    [
        rf"(?i:{_PASSWORD_NAMES}|{_KEY_NAMES}|(?:^|[^a-z])(?:{_SHORT_PASSWORD_WORDS}|{_SHORT_KEY_WORDS})(?:[^a-z]|$))",
        *(case(f"{_PASSWORD_WORDS}|{_KEY_WORDS}") for case in (str, str.capitalize, str.title, str.upper)),
    ]
)
_LABEL_REGEX = (
    rf"(?:(?P<password>{_PASSWORD_NAMES}|{_PASSWORD_WORDS})|(?P<key>{_KEY_NAMES}|{_KEY_WORDS}))"
    r"(?:(?<!token)(?<!id)s|_base|-data|[^\W\x00-\x7f\u3000-\uffff]{1,3})?(?![a-z])"  # a plural or an inflection
    rf"|(?<![a-z])(?:(?P<short_password>{_SHORT_PASSWORD_WORDS})|{_SHORT_KEY_WORDS})(?![a-z])"
)
_LABEL, _LOWER_CASE_LABEL = re.compile(_LABEL_REGEX, re.IGNORECASE), re.compile(_LABEL_REGEX)

_QUOTED = r"""\\?"(?P<double>[^"\n]{0,200}[^"\n\\])\\?"|[`'“‘«「„](?P<single>[^`'”’»」“\n]{1,200})[`'”’»」“]"""
_ASSIGNMENT = re.compile(
    r"""(?:\\?["'`\]]|\*\*|__){0,2}(?: \([^()\n]{1,40}\)| API|\s{1,40}value)?[ \t]{0,40}"""
    r"""(?P<operator>=>|:=|[:=：＝]|(?<=[A-Z]["']),(?= ?["']))(?![:=])(?:\*\*|__)?"""
    rf"""(?P<gap>[ \t\u3000]{{0,40}})(?:{_QUOTED}|["'`]?(?P<bare>[^\s"'`=，。、；][^\s"'`，。、；]*))"""
)
_ELEMENT_TEXT = re.compile(r"(?: [^<>\n]{0,80})?>\s{0,80}([^<>\n]{1,200}?)\s{0,80}</")
_PHRASE = re.compile(r"(?:\*\*)?(?::| is:?| =)(?:\*\*)? ((?!not |required |the )\w{1,30}(?: \w{1,30}){2,23})")
_LINK = r"(?:is|was|to|ist|lautet|es|est|é|è|är|er|是|为|為|は|는|은|—|->|→)"
_PREDICATE = re.compile(
    r"[`*]{0,2}(?:(?: (?:for|of|on|at|in|to)(?: [\w.@'-]{1,30}){1,5}?)?"
    rf"(?P<link> ?(?<![a-z]){_LINK}(?: now| set to| still)?:?(?![a-z])|:) ?| )"
    rf"""(?:{_QUOTED}|(?P<bare>(?:(?![\\|"'`])[!-~])+))"""
)
_EXPRESSION = re.compile(r"[a-z_]+\d?(?:\.[a-z_]+)+(?:$|[,;)(\[])|[A-Za-z_.]+\(")  # `b.token`, `read()`
_ADJECTIVE = re.compile(r"(?:ed|ing|ly|ble|al|ive|ous|ent|ory|en)$|^.{0,3}$")  # "the password is hashed"
_ENDS_WITH_LINK = re.compile(rf"(?<![a-z])(?!to){_LINK} ?$")
_USER_PREFIX = re.compile(r"^[a-z]+/(?=[^/.]+$)")  # user/password
_SENTENCE_END = re.compile(r"[.!?;](?=\s)|。|\n(?![ \t]{0,20}(?:value\b|[!-~]{6,200}[ \t]*(?:\n|$)))")
_TOKEN = re.compile(r"[A-Za-z0-9!#$%&*+./?@^_~-]{8,}=*")
_UNINFORMATIVE_LABEL = re.compile(r"(?i)<secret>|.?session")  # a placeholder, or a name that is used for any id
_UUID = re.compile(r"[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}")
MAX_LABEL_DISTANCE = 80  # characters between a label and a token in its sentence


def find_labelled_secrets(text: str) -> Iterator[Span]:
    """Yield the start and end offsets of the labelled secrets in `text`, unsorted and possibly overlapping."""
    labels, scanned_until = _find_labels(text), 0
    for label in labels:
        if label.end() < scanned_until or text.endswith("${", 0, label.start()):
            continue
        if label[0].lower() == "passphrase" and (match := _PHRASE.match(text, label.end())):
            yield match.span(1)
        for pattern, get_span in (
            (_ASSIGNMENT, _get_assigned_span),
            (_ELEMENT_TEXT, _get_element_span),
            (_PREDICATE, _get_predicate_span),
        ):
            if match := pattern.match(text, label.end()):
                if span := get_span(_classify_label(label), match):
                    yield span
                    scanned_until = span[1]
                elif len(match[0]) > 10 * MAX_LABEL_DISTANCE:  # rescanning it for each label inside would be quadratic
                    scanned_until = match.end()
                break
    if labels:
        yield from _find_nearby_tokens(text, labels)


def _find_labels(text: str) -> list[re.Match[str]]:
    if not text.isascii():
        return list(_LABEL.finditer(text))
    # A case-sensitive search is several times as fast, and equivalent on lower-case ASCII.
    return [label for match in _LOWER_CASE_LABEL.finditer(text.lower()) if (label := _LABEL.match(text, match.start()))]


def _classify_label(label: re.Match[str]) -> LabelKind:
    is_qualified = label.string[label.start() - 1 : label.start()] in ("_", ".", "-", ";")  # `DB_PASS`, `STRIPE_KEY`
    if label["password"] or label["short_password"]:
        return "password" if label["password"] or is_qualified else "abbreviation"
    is_key = label["key"] or (is_qualified and (label[0] == "KEY" or label[0].lower() in ("auth", "pat")))
    return "key" if is_key else "ambiguous"


def _get_assigned_span(kind: LabelKind, match: re.Match[str]) -> Span | None:
    start, end = match.span(match.lastgroup or 0)
    if match["bare"] and kind != "password":  # it ends at the next field of a URL or a list
        end = start + len(re.split("[&,;]", match["bare"], maxsplit=1)[0])
    is_variable = match["operator"] == "=" and not (match["gap"] and match["bare"])
    if (kind != "password" or (match["operator"] == "=" and match["gap"])) and _EXPRESSION.match(match["bare"] or ""):
        return None
    validators: dict[LabelKind, Callable[[str], bool]] = {
        "password": is_literal_value,
        "key": is_literal_value if is_variable else is_nonword,
        "abbreviation": _is_adjacent_secret,
        "ambiguous": _is_ambiguous_secret,
    }
    return (start, end) if validators[kind](match.string[start:end]) else None


def _is_ambiguous_secret(value: str) -> bool:
    return _is_non_uuid_key(value) or (value.isalnum() and is_password_like(value))


def _get_element_span(kind: LabelKind, match: re.Match[str]) -> Span | None:
    return match.span(1) if kind in ("password", "key") and is_literal_value(match[1]) else None


def _get_predicate_span(kind: LabelKind, match: re.Match[str]) -> Span | None:
    group = match.lastgroup or 0
    value = match[group].rstrip(".,;)") if match["bare"] else match[group]
    is_secret = kind != "ambiguous" and _is_adjacent_secret(value)
    if kind == "password" and match["link"]:
        ends_clause = value != match[group] or match.string[match.end() : match.end() + 1] in ("", "\n")
        is_stated = not match["bare"] or (ends_clause and match["link"] != " to" and not _ADJECTIVE.search(value))
        is_secret = is_secret or (is_stated and is_literal_value(value))
    return (match.start(group), match.start(group) + len(value)) if is_secret else None


def _find_nearby_tokens(text: str, labels: list[re.Match[str]]) -> Iterator[Span]:
    labels = [label for label in labels if not _UNINFORMATIVE_LABEL.match(text, max(label.start() - 1, 0))]
    label_starts = [label.start() for label in labels]
    sentence_ends = [match.start() for match in _SENTENCE_END.finditer(text)]
    for token in _TOKEN.finditer(text):
        value = token[0].strip("*").rstrip(".?")
        value = value if is_key_like(value) else _USER_PREFIX.sub("", value)
        start = token.start() + token[0].index(value)
        is_linked = bool(_ENDS_WITH_LINK.search(text, max(start - 10, 0), start))
        if not (is_password_like(value, is_adjacent=is_linked) or is_key_like(value)):
            continue
        end, sentence = start + len(value), bisect_left(sentence_ends, start)
        first = bisect_left(label_starts, start - MAX_LABEL_DISTANCE)
        for label in labels[first : bisect_left(label_starts, end + MAX_LABEL_DISTANCE // 2)]:
            if bisect_left(sentence_ends, label.start()) == sentence and not start <= label.start() < end:
                takes_password = label["password"] or label[0].lower().startswith(("login", "cred", "secret"))
                if takes_password or (is_key_like if label["key"] else _is_non_uuid_key)(value):
                    yield start, end


def _is_non_uuid_key(value: str) -> bool:
    return is_key_like(value) and not _UUID.search(value)


def _is_adjacent_secret(value: str) -> bool:
    return is_password_like(value, min_length=6, is_adjacent=True) or is_key_like(value)
