"""Applies new redaction patterns to stored text that rereading the logs would not update."""

from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import orjson

from curator_batch.code_version import get_code_version
from curator_batch.keys import hash_key
from curator_batch.redaction import Redactor, map_strings
from curator_batch.review.redaction import redact_store
from curator_batch.review.storage.store import Store
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse, encode_json


class _TextColumn(NamedTuple):
    is_name: bool
    select_statement: str
    update_statement: str


def redact_stored_text(db: Warehouse, store: Store, settings: Settings) -> None:
    """Redact `db` and `store` if the patterns changed. Their hash is stored last, so an interrupted call is redone."""
    tailorings = {"": settings.tailoring} | settings.departments
    custom_patterns = sorted((name, rule.pattern) for name, rules in tailorings.items() for rule in rules.redact)
    patterns_key = hash_key(get_code_version(), custom_patterns)
    if db.fetch_column("redaction/applied_key") == [patterns_key]:
        return
    get_redactor = cache(lambda scope: Redactor(settings.get_tailoring(scope).redact))
    if custom_patterns:
        settings.home_paths.scrub_marker.touch()
        redact_store(store, get_redactor)
    has_files = db.fetch_column("ingest/next_file_key") != [1]
    columns = db.fetch_records(_TextColumn, "redaction/text_columns") if has_files else []
    updates = {column: _find_replacements(db, column, get_redactor) for column in columns}
    with db.transaction():
        for column, replacements_by_scope in updates.items():
            for scope_key, replacements in replacements_by_scope.items():
                settings.home_paths.scrub_marker.touch()
                db.connection.execute(column.update_statement, [encode_json(replacements), scope_key])
        db.run("redaction/finish", patterns_key=patterns_key)


def _find_replacements(
    db: Warehouse, column: _TextColumn, get_redactor: Callable[[Scope], Redactor]
) -> dict[int, dict[str, str]]:
    """Return, by scope key, the redacted form of each value of `column` that needs one."""
    replacements: dict[int, dict[str, str]] = defaultdict(dict)
    result = db.connection.execute(column.select_statement)
    while rows := result.fetchmany(10_000):
        for scope_key, company, department, text in rows:
            redact = get_redactor(Scope(company, department))
            if (redacted := map_strings(value := orjson.loads(text), redact)) != value:
                redacted = redact(redact.redact_name(value)) if column.is_name else redacted
                replacements[scope_key][text] = orjson.dumps([redacted]).decode()
    return replacements
