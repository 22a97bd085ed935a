"""Tokens for the page and the API, and the browser sessions opened with them. Only hashes are stored."""

import hashlib
import secrets
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, select

from curator_batch.cards import StrictModel
from curator_batch.errors import CuratorError
from curator_batch.review import queries
from curator_batch.review.auth.access import Actor, ForbiddenError, NotFoundError, get_operator
from curator_batch.review.choices import TokenRole
from curator_batch.review.storage.audit import append_entry
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now, sessions, tokens
from curator_batch.scope import Scope
from curator_batch.settings import Settings

t, s = tokens.c, sessions.c
PREFIX = "cur_"  # lets secret scanners recognise a token
MAX_NAME_CHARS = 100
PAGE_URL_KEY = "page_url"


class Token(StrictModel):
    token_id: str
    name: str
    role: TokenRole
    company: str | None
    department: str | None
    user_key: str | None
    created_at: datetime
    revoked_at: datetime | None = None


def create_token(store: Store, actor: Actor, name: str, role: TokenRole, scope: Scope) -> tuple[Token, str]:
    """Create a token `name` with `role` in `scope`; return it and its secret. Only the secret's hash is stored."""
    _check_operator(actor)
    _validate_token(name, role, scope)
    secret = PREFIX + secrets.token_hex(32)
    tenant: dict[str, Any] = {"company": scope.company, "department": scope.department}
    token_id = "t" + secrets.token_hex(4)
    token = Token(token_id=token_id, name=name, role=role, user_key=scope.user, created_at=get_utc_now(), **tenant)
    with store.begin_write() as connection:
        if connection.scalar(select(t.token_id).where(t.name == name, t.revoked_at.is_(None))):
            raise CuratorError(f"a token named {name} exists; the audit trail must tell them apart")
        connection.execute(tokens.insert(), token.model_dump() | {"secret_hash": _hash_secret(secret)})
        append_entry(connection, actor, "create_token", token_id, is_private=bool(scope.user), **tenant)
    return token, secret


def create_first_admins(store: Store, settings: Settings) -> list[tuple[Token, str]]:
    """Create an admin token for each company that never had one in `store`. Return the tokens and their secrets."""
    companies_with_admin = {token.company for token in list_tokens(store, get_operator()) if token.role == "admin"}
    created = []
    for company in (company for company in _list_companies(store, settings) if company not in companies_with_admin):
        name = f"first admin of {company}"[:MAX_NAME_CHARS] if company else "first admin"
        created.append(create_token(store, get_operator(), name, "admin", Scope(company)))
    return created


def save_page_url(settings: Settings, store: Store, url: str) -> None:
    """Store `url` as the server's actual URL, which command-line flags can make differ from the URL in `settings`."""
    with store.begin_write() as connection:
        write_state(connection, PAGE_URL_KEY, {settings.web.get_url(settings.web.port): url})


def get_page_url(settings: Settings, store: Store) -> str:
    """Return the URL of the last server started with `settings`, or else the configured URL."""
    configured_url = settings.web.get_url(settings.web.port)
    with store.begin_read() as connection:
        return str(read_state(connection, PAGE_URL_KEY).get(configured_url, configured_url))


def get_unique_company(store: Store, settings: Settings) -> str | None:
    first, *others = _list_companies(store, settings)
    if others:
        raise CuratorError(f"pass --company as one of {', '.join(repr(name or '') for name in (first, *others))}")
    return first


def _list_companies(store: Store, settings: Settings) -> list[str | None]:
    known = {scope.company for scope in queries.list_scopes(store)}
    known.update(source.company for source in settings.sources if source.company)
    return sorted(known, key=lambda name: (name is None, name)) or [None]


def list_tokens(store: Store, actor: Actor) -> list[Token]:
    _check_operator(actor)
    query = select(*(t[name] for name in Token.model_fields)).order_by(t.created_at)
    with store.begin_read() as connection:
        return [Token(**row) for row in connection.execute(query).mappings()]


def revoke_token(store: Store, actor: Actor, id_or_name: str) -> None:
    """Revoke the token `id_or_name`, which also invalidates its browser sessions."""
    _check_operator(actor)
    query = select(tokens).where((t.token_id == id_or_name) | (t.name == id_or_name), t.revoked_at.is_(None))
    with store.begin_write() as connection:
        token = connection.execute(query.order_by(t.token_id != id_or_name)).first()
        if token is None:
            raise NotFoundError(f"no live token {id_or_name}; see `curator token list`")
        connection.execute(tokens.update().where(t.token_id == token.token_id).values(revoked_at=get_utc_now()))
        tenant = {"company": token.company, "department": token.department, "is_private": bool(token.user_key)}
        append_entry(connection, actor, "revoke_token", token.token_id, **tenant)


def authenticate_token(store: Store, secret: str) -> Actor | None:
    return _find_actor(store, t.secret_hash == _hash_secret(secret))


def authenticate_session(store: Store, secret: str) -> Actor | None:
    token_id = select(s.token_id).where(s.secret_hash == _hash_secret(secret), s.expires_at > get_utc_now())
    return _find_actor(store, t.token_id.in_(token_id))


def open_session(store: Store, token_secret: str, duration: timedelta) -> str:
    """Open a session of `duration` and return its secret, which the cookie stores instead of `token_secret`."""
    secret = secrets.token_hex(32)
    token_id = select(t.token_id).where(t.secret_hash == _hash_secret(token_secret)).scalar_subquery()
    with store.begin_write() as connection:
        connection.execute(sessions.delete().where(s.expires_at <= get_utc_now()))
        values = {"secret_hash": _hash_secret(secret), "token_id": token_id, "expires_at": get_utc_now() + duration}
        connection.execute(sessions.insert().values(values))
    return secret


def close_session(store: Store, secret: str) -> None:
    with store.begin_write() as connection:
        connection.execute(sessions.delete().where(s.secret_hash == _hash_secret(secret)))


def _find_actor(store: Store, condition: ColumnElement[bool]) -> Actor | None:
    query = select(t.name, t.role, t.company, t.department, t.user_key).where(condition, t.revoked_at.is_(None))
    with store.begin_read() as connection:
        row = connection.execute(query).first()
    return Actor(*row) if row else None


def _hash_secret(secret: str) -> str:
    """Return the SHA-256 hex digest of `secret`. With 256 random bits, it needs no key derivation function."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _check_operator(actor: Actor) -> None:
    if actor.role != "operator":
        raise ForbiddenError("only the operator manages tokens")


def _validate_token(name: str, role: TokenRole, scope: Scope) -> None:
    checks = (
        (not name.strip() or len(name) > MAX_NAME_CHARS, f"a token's name has 1 to {MAX_NAME_CHARS} characters"),
        (role == "admin" and scope.department, "an admin is for a whole company; leave out --department"),
        (role == "reviewer" and not scope.department, "a reviewer needs --department"),
        (role == "user" and not scope.user, "a user's token needs --user"),
        (role in ("admin", "reviewer") and scope.user, "admins and reviewers see no private items; leave out --user"),
    )
    for is_invalid, message in checks:
        if is_invalid:
            raise CuratorError(message)
