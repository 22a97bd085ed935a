"""Opens the settings and the review store that the global options select."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    from curator_batch.review.storage.store import Store
    from curator_batch.settings import Settings


def get_settings(ctx: typer.Context) -> Settings:
    from curator_batch.settings import load_settings

    return load_settings(**ctx.obj)


@contextmanager
def open_state(ctx: typer.Context) -> Iterator[tuple[Settings, Store]]:
    from curator_batch.review.storage.store import open_store

    settings = get_settings(ctx)
    with open_store(settings) as store:
        yield settings, store


def get_user_key(settings: Settings, user: str | None) -> str | None:
    return None if user is None else settings.home_paths.pseudonymize_user(user)
