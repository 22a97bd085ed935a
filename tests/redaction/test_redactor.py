import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from curator_batch.redaction import Redactor
from tests.fakes import FAKES, HEX, chars

redact = Redactor()


@pytest.mark.parametrize("kind", FAKES)
@pytest.mark.parametrize("template", ["{}", "got {} from it", "a\n{}\nb", "错误：{}。", "\ud83d ({})"], ids=range(5))
def test_no_fragment_of_a_fake_secret_remains(kind, template):
    text, private = FAKES[kind]
    redacted = redact(template.format(text))
    assert [fragment for fragment in re.findall(r"\w{4,}", private) if fragment in redacted] == []
    assert redact(redacted) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "commit 3f786850e387550fdab836ed7e6dc881de23001b",
        "sha256:" + "9f86d081884c7d65" * 4,
        "123e4567-e89b-12d3-a456-426614174000",
        "12345678-4123-4567-8123-123456789012",
        "v1.22.3 1.0.0+20260302090000 react@18.2.0 @types/node@20.1.0 logo@2x.png",
        "2026-03-02T09:00:00+01:00 2026-03-02 09:00:00.123456 +0100 02.03.2026",
        "1772442000 1772442000123 1772442000123456 20260302090000 0.4111111111111111",
        "TS2322 E0308 ORA-00942 SQLSTATE 23505 HTTP 429 0x80070005",
        "git@example.org:shop/web.git ssh://git@example.org/shop 192.168.100.200:5432",
        "src/pages/home/index.tsx src/Users/List.tsx https://example.org/home/news",
        "src/components/UserProfile2/AccountSettingsPanel/Index.tsx",
        "Unexpected token: ')' max_tokens=4096 invalid token: expired",
        "password: required, password is incorrect, --password $DB_PASSWORD, TOKEN=${CI_TOKEN}",
        "task-queue-worker-with-a-long-name sk-learn-is-not-a-key-at-all mkdir -p build",
        "toolu_01A09q90qw90lq917835lq9 01ARZ3NDEKTSV4RRFFQ69G5FAV",
        "docker compose -p shop up; docker login --password-stdin; gh auth token | cat",
        "join m on m.session_id = s.id and a.token=b.token; password = read_password(); TOKEN=${TOKEN:-none}",
        "Passwords are hashed with Argon2id. The password is required. See tests/auth2/PasswordReset.test.ts",
        "Change the password in `settings.py`, then pass --limit=20 to get_token() for OAuth2Client",
        "PASS src/Login2.test.ts; sort key: created_at; org.example.billing.InvoiceV2Controller",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == text


def test_only_the_sensitive_substring_is_replaced():
    assert (
        redact("psql postgresql://a:b@db/shop -f /home/ines/x.sql") == "psql postgresql://<secret>@db/shop -f ~/x.sql"
    )


def test_custom_patterns_skip_placeholders():
    redactor = Redactor((re.compile(r"\b[a-z]{8}\b"), re.compile(r"(?:EMP\d+)?")))
    assert redactor("EMP42 is brandtot, a@example.com") == "<redacted> is <redacted>, <email>"
    assert redactor(redactor("EMP42 is brandtot")) == "<redacted> is <redacted>"


FRAGMENTS = [text for text, _ in FAKES.values()] + [
    "<secret>",
    "password=",
    "token: ",
    "/home/",
    "@",
    '"',
    "\n",
    " ",
    "~",
]


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=6).map("".join))
def test_redaction_is_idempotent(text):
    assert redact(redact(text)) == redact(text)


@pytest.mark.parametrize(
    "fragment", ["a", "a@", "1 ", "a.", "://a:", "curl ", "mysql ", "-----BEGIN ", "token", "key=", "pw "]
)
def test_a_long_near_match_is_unchanged(fragment):
    assert redact(fragment * 50_000) == fragment * 50_000


@pytest.mark.parametrize(
    "template",
    [
        "The password for the shared reporting replica is {}",
        "The SMTP password is: {}.",
        "**Password:** {}",
        "**Password**: `{}`",
        "| password | {} |",
        "Password (staging) - {}",
        "Password:\n  {}\nUser: ops",
        "<db.password>{}</db.password>",
        '<add key="DbPassword" value="{}"/>',
        "- name: DB_PASSWORD\n  value: {}",
        "Set `SMTP_PASSWORD` to `{}` first",
        'client.setPassword("{}")',
        "user: ops, pass: {}",
        "user ops, pw {} on the jump host",
        "Use {} as the password",
        "The login is ops / {}",
        "machine db login ops password {}",
        "spring.datasource.password={}",
        "billing.api.key = {}",
        "The deploy token is {}",
        "数据库密码：{} 每月更换",
        "数据库密码是{}，每月更换",
        "管理画面のパスワードは{}です",
        "관리자 비밀번호는 {} 입니다",
        "Das Datenbankpasswort lautet {}",
        "La contraseña del servidor es {}",
        "Le mot de passe : {}",
        "A senha do banco é {}",
        "ПАРОЛЬ от базы — {}",
        "Вход с паролем {}",
    ],
)
@pytest.mark.parametrize("value", ["Qx7mHeron", "Fig!Lantern"])
def test_a_labelled_password_is_redacted(template, value):
    assert redact(template.format(value)) == template.format("<secret>")


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("The password for the wiki is {}.", "marmalade"),
        ('The password is "{}" everywhere', "green tea"),
        ("Backup passphrase: {}", "wrong owls drink cocoa"),
        ("<password>{}</password>", "marmalade"),
        ("пароль: {} до пятницы", "мармелад"),
        ("define('DB_PASSWORD', '{}');", "marmalade"),
        ('<property name="password" value="{}"/>', "marmalade"),
        ("ENV DB_PASSWORD {}", "marmalade"),
        ("Das Kennwort für die Ablage ist {}", "reiher123"),
        ("The credentials are ops/{}", "Qx7mHeron"),
        ("ключ API: {}", "Qx7mHeron"),
        ("billing.key={}", "Qx7mHeron"),
        ("call it with {} today", f"sk.{chars(20)}.{chars(10)}"),
        ("log in with password {} first", "heron42"),
        ("The key for the metrics service is {}", chars(32, HEX)),
        ("APIキーは{}です", chars(24)),
        ("maps.key: {}", chars(24, HEX)),
        ("call it with {} today", f"{chars(32, HEX)}.{chars(16)}"),
        ("call it with {} today", f"{chars(12)}.{chars(14)}.{chars(20)}"),
    ],
)
def test_other_secret_values_are_redacted(template, value):
    assert redact(template.format(value)) == template.format("<secret>")


def test_bare_hexadecimal_is_a_key_only_in_a_note():
    key, commit = chars(32, HEX), chars(40, HEX)
    assert redact(key) == key
    assert redact.redact_note(f"Metrics want {key}. Since commit {commit}") == (
        f"Metrics want <secret>. Since commit {commit}"
    )


@pytest.mark.parametrize(
    "home", ["/Volumes/Disk/Users/ines", "/nfs/home/ines", "/Users/Ines Berg", "%2Fhome%2Fines", r"\wsl$\Deb\home\ines"]
)
def test_home_directories_are_redacted(home):
    assert redact(f"in {home}/shop") == "in ~/shop"
