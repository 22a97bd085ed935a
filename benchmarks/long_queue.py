"""A home with any number of proposals, whose texts are as long and as varied as those mined from real logs."""

import os
import random
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from sqlalchemy import create_engine, make_url

from benchmarks.timing import time_curator
from curator_batch.cards import Card, Draft, Example, Rationale
from curator_batch.review import decisions
from curator_batch.review.auth.access import get_operator
from curator_batch.review.recording import record_drafts
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from curator_batch.settings import Settings, load_settings

# Real cards have on average 560 characters and 43 different words; 65 of them have 720 different words.
_LETTERS = "eeeeeetttttaaaaooooiiiinnnnsssrrrhhllddccumfpgwybvk"
_generator = random.Random(0)
WORDS = list(dict.fromkeys("".join(_generator.choices(_LETTERS, k=_generator.randint(3, 9))) for _ in range(30_000)))
"""The most frequent first."""
_ZIPF = list(accumulate(rank**-1.4 for rank in range(3, len(WORDS) + 3)))
_FORMS = ("{0}", "{0}", "{0}", "{0}", "{0}", "{0},", "{0}.", "`{0}`", "`{0}_{1}`")
_KINDS = ("rule", "skill", "knowledge", "rule", "knowledge")


@contextmanager
def create_home(home: Path, size: int, approved: int) -> Iterator[Settings]:
    """Yield the settings of a home with `size` proposals, on BENCHMARK_POSTGRES_URL if set and otherwise on SQLite."""
    home.mkdir()
    log, generator = home.with_suffix(".jsonl"), random.Random(size)
    log.write_text("".join(f'{{"run_id": "r-{n}", "company": "acme", "department": "d{n % 2}"}}\n' for n in range(3)))
    with _create_review_setting() as setting:
        (home / "curator.toml").write_text(setting)
        time_curator(home, "sweep", log)
        with open_store(settings := load_settings(home)) as store:
            keys = [
                result.proposal_id for result in record_drafts(store, [_build_draft(n, generator) for n in range(size)])
            ]
            decisions.apply_decision(store, get_operator(), "approve", dict.fromkeys(keys[:approved]))
        yield settings


@contextmanager
def _create_review_setting() -> Iterator[str]:
    if not (server := os.environ.get("BENCHMARK_POSTGRES_URL")):
        yield ""
        return
    url, schema = make_url(server).set(drivername="postgresql+psycopg"), f"benchmark_{secrets.token_hex(6)}"
    schema_url = url.update_query_dict({"options": f"-csearch_path={schema}"})
    with create_engine(url, isolation_level="AUTOCOMMIT").connect() as connection:
        connection.exec_driver_sql(f"create schema {schema}")
        try:
            yield f'review_url = "{schema_url.render_as_string(hide_password=False)}"'
        finally:
            connection.exec_driver_sql(f"drop schema {schema} cascade")


def _build_draft(number: int, generator: random.Random) -> Draft:
    def build_text(length: int) -> str:
        forms = generator.choices(_FORMS, k=length)
        return " ".join(form.format(*generator.choices(WORDS, cum_weights=_ZIPF, k=2)) for form in forms)

    card = Card(
        kind=_KINDS[number % len(_KINDS)],
        title=build_text(8),
        body=build_text(15 + round(generator.expovariate(1 / 48))),
    )
    if card.kind == "skill":
        card.name, card.description = f"skill-{number}", build_text(15)
    examples = [Example(run_id=f"r-{number + n}", source_file="/logs/night.jsonl", source_line=n) for n in range(3)]
    return Draft(
        origin="mined",
        detector="benchmark",
        scope=Scope("acme", f"d{number % 2}"),
        fingerprints=[str(number)],
        card=card,
        why=Rationale(findings=[build_text(20), build_text(30)], examples=examples),
        support=generator.randint(3, 90),
        score=round(generator.random(), 3),
    )
