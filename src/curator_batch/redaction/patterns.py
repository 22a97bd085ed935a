"""Patterns for secrets and personal data that have a known format, in the order in which they are applied.

They use RE2 syntax over bytes. If a pattern has groups, only the first group that matched is replaced.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

from curator_batch.redaction.values import is_dotted_key, is_literal_value, is_nonword, is_random_base64


class SecretPattern(NamedTuple):
    name: str
    regex: str
    placeholder: str = "<secret>"
    validate: Callable[[str], bool] = bool
    prefilter: str = ""  # matches wherever `regex` does, and is shared with other patterns


def _is_generated_token(text: str) -> bool:
    """Return True if `text` has a digit, a capital or under three separators, unlike a name with a token prefix."""
    return re.search(r"[\dA-Z]", text) is not None or text.count("-") + text.count("_") < 3


def _has_valid_luhn_checksum(text: str) -> bool:
    digits = [int(digit) for digit in reversed(text) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0


def _is_iban(text: str) -> bool:
    """Return True if `text` is formatted as an IBAN. The checksum is ignored: a mistyped IBAN is personal data too."""
    return sum(map(str.isdigit, text)) >= 10 and not re.fullmatch(r"[\dA-F]{32}", text)


def _is_phone_number(text: str) -> bool:
    return 8 <= sum(map(str.isdigit, text)) <= 15


def _is_email_address(text: str) -> bool:
    return not text.startswith("git@") and not re.search(r"@\dx\.(?:png|jpe?g|webp|gif|svg)$", text)


_START = r"(?:^|[^A-Za-z0-9]|\\[nrt]|%[0-9A-F]{2})"
_TOKENS = {
    "AWS access key": r"(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16,}",
    "GitHub token": r"gh[pousr]_\w{20,}|github_pat_\w{20,}",
    "GitLab token": r"gl(?:pat|ptt|dt|rt|cbt|oas|soat)-[\w.-]{16,}",
    "OpenAI, Anthropic, OpenRouter or Langfuse key": r"sk-[\w-]{20,}",
    "Stripe or Clerk key": r"[srp]k_(?:live|test|prod)_\w{10,}|whsec_[\w+/=]{16,}",
    "Slack token": r"xox[a-z][.-][\w.-]{10,}|xapp-\d-[\w-]{10,}",
    "Google key or token": r"AIza[\w-]{30,}|ya29\.[\w.-]{20,}|GOCSPX-[\w-]{20,}|1//0[\w-]{30,}",
    "Azure client secret": r"[\w~.]{3}\dQ~[\w~.-]{30,}",
    "npm token": r"npm_[A-Za-z0-9]{30,}",
    "PyPI token": r"pypi-[\w-]{32,}",
    "RubyGems key": r"rubygems_[a-f0-9]{40,}",
    "NuGet key": r"oy2[a-z0-9]{43}",
    "Docker token": r"dckr_[po]at_[\w-]{20,}",
    "Hugging Face token": r"(?:hf|api_org)_[A-Za-z0-9]{30,}",
    "Groq, xAI, Perplexity, Replicate or NVIDIA key": r"(?:gsk_|xai-|pplx-|r8_|nvapi-|tvly-|pcsk_)[\w-]{28,}",
    "LangSmith key": r"lsv2_[ps][tk]_\w{20,}",
    "SendGrid key": r"SG\.[\w-]{16,}\.[\w-]{16,}",
    "Twilio key": r"(?:SK|AC)[a-fA-F0-9]{32}\b",
    "Mailgun or Mailchimp key": r"key-[a-z0-9]{32}\b|[a-f0-9]{32}-us\d{1,2}\b",
    "Brevo key": r"xkeysib-[\w-]{40,}",
    "Shopify token": r"shp(?:at|ca|pa|ss)_\w{24,}",
    "Square token": r"sq0[a-z]{3}-[\w-]{20,}",
    "Meta token": r"EAA[A-Za-z0-9_-]{40,}",
    "DigitalOcean token": r"do[opr]_v1_\w{40,}",
    "Heroku key": r"HRKU-[\w-]{30,}",
    "Databricks token": r"dapi[a-f0-9]{32}(?:-\d)?",
    "Vault token": r"hv[sbr]\.[\w-]{20,}",
    "Terraform token": r"\w{14}\.atlasv1\.[\w=-]{40,}",
    "Doppler token": r"dp\.(?:pt|st|sa|ct)\.[\w.-]{30,}",
    "Pulumi token": r"pul-[a-f0-9]{40}",
    "Atlassian token": r"AT[AC]TT[\w=-]{30,}|ATBB\w{24,}",
    "Linear key": r"lin_(?:api|oauth)_\w{30,}",
    "Notion token": r"(?:secret|ntn)_[A-Za-z0-9]{40,}",
    "Airtable token": r"pat[A-Za-z0-9]{14}\.[a-f0-9]{40,}",
    "Figma token": r"figd_[\w-]{30,}",
    "Postman key": r"PMAK-[\w-]{40,}",
    "Grafana token": r"gl(?:sa|c)_[\w+/=]{30,}",
    "Sentry token": r"sntry[su]_[\w+/=]{30,}",
    "New Relic key": r"NR(?:AK|JS|II|AA)-[\w-]{19,}",
    "Supabase key": r"sbp_[a-z0-9]{40}|sb_secret_[\w-]{20,}",
    "Netlify, PlanetScale or Tailscale token": r"(?:nfp_|pscale_(?:tkn|pw)_|tskey-)[\w.-]{24,}",
    "Prefect key": r"pn[ub]_[A-Za-z0-9]{36}",
    "age key": r"AGE-SECRET-KEY-1[A-Z0-9]{50,}",
    "Telegram bot token": r"(?:bot)?\d{8,10}:[\w-]{35,}",
    "Discord bot token": r"[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    "Mapbox token": r"[spt]k\.eyJ[\w.-]{20,}",
    "JSON web token": r"eyJ[\w-]{8,}\.[\w-]{2,}(?:\.[\w-]*)*",
    "password hash": r"\$(?:2[abxy]|argon2id?|[156y])\$[\w./$=,+]{20,}",
}
_ANY_TOKEN = f"{_START}(?:{'|'.join(_TOKENS.values())})"  # one `_START` halves the time to build RE2's automaton

_SECRET_OPTION = r"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|credentials?|-auth|-pat|(?:api|access|secret)-?key)"
_MOUNT_POINT = r"(?:/(?:var|usr|export|nfs|data|srv|gpfs|scratch|[a-z])|/(?:Volumes|mnt|net|media)/[\w.-]+)"
_QUOTE = r"""\\?["']"""
_QUOTED = r"""\\?"([^"\n]*[^"\n\\])\\?"|'([^'\n]+)'"""
_VALUE = rf"""(?:{_QUOTED}|["']?([^\s"'=][^\s"']*))"""
_ASSIGNED = rf"(?:{_QUOTE})?[ \t]*(?:=>|:=|[:=])[ \t]*"
_NAME = r"""[^\s/\\:"'`<>|,;()\[\]]+"""
_WINDOWS_HOMES = r"(?i:(?:\b[a-z]:|/mnt/[a-z]|/cygdrive/[a-z])[\\/]+(?:Users|Documents and Settings)[\\/]+)"
_BASE64 = "[A-Za-z0-9+/]"
_DASHED_NAME = r"(?:Users|home)-\w+"
_COMMON_DIRECTORIES = (
    "Documents|Desktop|Downloads|Library|Developer|code|dev|git|github|projects|repos|src|work|workspace"
)

SECRET_PATTERNS = (
    SecretPattern(
        "private key", r"(?s)-----BEGIN [A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----.*?(?:-----END [A-Z0-9 ]*-----|$)"
    ),
    SecretPattern("URL password", r"""://([^\s/:@"']*:[^\s/"']+|[\w.~%-]{20,})@"""),
    SecretPattern(
        "webhook", r"(?:hooks\.slack\.com/\w+|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2)/([\w/@-]+)"
    ),
    SecretPattern("signed URL", r"""[?&](?i:sig|(?:x-amz-|x-goog-)?signature|key|auth)=([^\s&"'<]{12,})"""),
    *(
        SecretPattern(name, f"{_START}({token})", validate=_is_generated_token, prefilter=_ANY_TOKEN)
        for name, token in _TOKENS.items()
    ),
    SecretPattern("cookie", rf"""(?i:\bcookie)(?:{_QUOTE})?: ?(?:{_QUOTE})?([\w.-]+=[^\n"']+)"""),
    SecretPattern(
        "authorization header",
        rf"(?:(?i:authorization){_ASSIGNED}(?:{_QUOTE})?(?:[A-Za-z]{{3,10}} )?"
        r"|\b(?:[Bb]earer|Basic) )([\w.~+/=-]{8,})",
        validate=is_nonword,
    ),
    SecretPattern(
        "secret option",
        rf"--[\w-]*{_SECRET_OPTION}[ =]([^\s\"'-]\S*)|--[\w-]*{_SECRET_OPTION} (?:{_QUOTED})",
        validate=is_literal_value,
    ),
    SecretPattern(
        "attached -p", rf"\b(?:mysql\w*|mariadb[\w-]*|7za?)\b[^\n|;&]* -p{_VALUE}", validate=is_literal_value
    ),
    SecretPattern(
        "short password option",
        rf"\b(?:sshpass -p|(?:login|mongo\w*) (?:[^\n|;&]* )?-p"
        rf"|redis-cli (?:[^\n|;&]* )?-a|(?:sqlcmd|(?:un)?zip) (?:[^\n|;&]* )?-P) ?{_VALUE}",
        validate=is_literal_value,
    ),
    SecretPattern(
        "user and password", r"""\b(?:curl|http|wget)\b[^\n|;]* (?:-u|--user|--auth)[ =]?["']?([^\s"':]+:[^\s"']+)"""
    ),
    SecretPattern("PIN", r"(?i:\bpin(?: code)?(?: is|:)) (\d{4,8})\b"),
    SecretPattern("SQL password", r"(?i:identified by|password) '([^'\n]+)'", validate=is_literal_value),
    SecretPattern(
        "Dockerfile variable", r"\bENV \w*(?:PASSWORD|SECRET|TOKEN|_KEY) +([^\s=]+)", validate=is_literal_value
    ),
    SecretPattern(
        "dotted key", r"(?:\b\w{2,3}\.)?[\w-]{8,}(?:\.[\w-]{6,})+|\b\w{2,3}\.[\w-]{29,}", validate=is_dotted_key
    ),
    SecretPattern(
        "random base 64",
        rf"{_BASE64}*(?:[G-Z]{_BASE64}*[g-z]|[g-z]{_BASE64}*[G-Z]){_BASE64}{{16,}}=*",
        validate=is_random_base64,
    ),
    SecretPattern(
        "e-mail address",
        r"[\w.%+\x80-\xff-]+(?:'[\w.]+)?(?:@|%40)[A-Za-z0-9\x80-\xff-]+(?:\.[A-Za-z0-9-]+)*\.[A-Za-z]{2,}",
        "<email>",
        _is_email_address,
    ),
    SecretPattern(
        "IBAN",
        rf"{_START}([A-Z]{{2}}\d\d(?:[A-Z0-9]{{11,30}}|(?: [A-Z0-9]{{4}}){{2,7}}(?: \d{{1,3}})?))\b",
        "<iban>",
        _is_iban,
    ),
    SecretPattern(
        "card number in groups", r"\b[2-6]\d{3}(?:(?: \d{4}){3}|(?:-\d{4}){3}|[ -]\d{6}[ -]\d{4,5})\b", "<card>"
    ),
    SecretPattern(
        "card number",
        r"(?:^|[^A-Za-z0-9.]|\D\.)((?:4\d|5[1-5]|2[2-7]|35|6[0245])\d{14}|3[47]\d{13}|3[068]\d{12})(?:\b|_)",
        "<card>",
        _has_valid_luhn_checksum,
    ),
    SecretPattern("social security number", r"(?:^|[^\w-])(\d{3}-\d\d-\d{4})\b", "<ssn>"),
    SecretPattern(
        "international phone", rf"{_START}(\+[1-9](?:[ .-]?\(?\d\)?){{7,14}})\b", "<phone>", _is_phone_number
    ),
    SecretPattern(
        "national phone",
        r"(?:^|[^A-Za-z0-9.])((?:1[ -])?(?:\(\d{2,4}\) ?\d{3,4}[ .-]?\d{4}"
        r"|\d{3}-\d{3}-\d{4}|\d{3}\.\d{3}\.\d{4}|[2-9]\d\d \d{3} \d{4})"
        r"|0[1-9]\d{1,3} \d{3,4} ?\d{3,4}|0[1-9](?:[ .]\d\d){4})\b",
        "<phone>",
    ),
    SecretPattern(
        "labelled phone",
        r"""(?i:phone|\btel|mobile|\bfax)(?i:[ _]?number)?["':= ]{1,4}(\d[\d ()./-]{6,}\d)""",
        "<phone>",
        _is_phone_number,
    ),
    SecretPattern("Windows home", rf"({_WINDOWS_HOMES}{_NAME} {_NAME})\\|({_WINDOWS_HOMES}{_NAME})", "~"),
    SecretPattern("macOS home with a space", r"(/Users/[A-Z][a-z]+\\? [A-Z][a-z]+)/", "~"),
    SecretPattern("WSL share home", rf"(?i:\\wsl[$.][\w.\\-]*\\home\\+){_NAME}", "~"),
    SecretPattern(
        "Unix home",
        rf"(?:^|[^\w.~>)\]-]|\\[nrt]|\s-[A-Za-z]|/Data|/host_mnt)({_MOUNT_POINT}?\\?/(?:Users|home)\\?/{_NAME})",
        "~",
    ),
    SecretPattern("URL-encoded home", r"(?i:%2F(?:Users|home)%2F)[\w.-]+", "~"),
    SecretPattern(
        "home as a Claude Code project directory",
        rf"(?:^|[^\w-])(?:((?:[A-Z]-)?-{_DASHED_NAME}-\w+)-(?:{_COMMON_DIRECTORIES})\b|((?:[A-Z]-)?-{_DASHED_NAME}))",
        "~",
    ),
)
