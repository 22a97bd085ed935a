"""Builds a claim for each repeatedly explored database, with the names that succeed and fail in queries."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

import pyarrow as pa

from curator_batch.cards import EffectTarget
from curator_batch.claims import CallReference, Key, SchemaClaim, SchemaName, Trial
from curator_batch.detectors.candidate import History
from curator_batch.detectors.card_entries import partition_entries

_MIN_TABLE_SHARE = 0.6  # of the tables that a run saw, for them to identify a database
_MIN_COPY_TABLES = 3  # identical tables that make a database with another name a copy, such as a tenant's
_MAX_DATABASES_PER_TABLE = 50  # compared for a name as common as `users`
_MAX_ALIASES = 4
_MIN_ADDITIONS = 3


class _Location(NamedTuple):
    location_key: int
    scope_key: int
    project: str | None
    client: str
    database: str | None
    landmarks: str
    is_listed: bool


@dataclass
class _Database:
    location: _Location  # the most informative one
    tables: set[str]
    aliases: list[str] = field(default_factory=list)  # each one identifies the database's proposal in later sweeps


class _Usage(NamedTuple):
    database_no: int
    database_name: str | None
    tools: list[str]
    signatures: list[str]
    lookups: list[CallReference]
    names: list[tuple[str, str, str, str | None, int, list[CallReference] | None]]


def detect_schemas(history: History) -> Iterator[SchemaClaim]:
    databases, numbers = _identify_databases(history.db.fetch_records(_Location, "schemas/locations"))
    if not numbers:
        return
    history.db.register(
        "database_locations", pa.table({"location_key": [*numbers], "database_no": [*numbers.values()]})
    )
    history.db.run("schemas/names")
    for usage in history.db.fetch_records(_Usage, "schemas/databases"):
        database = databases[usage.database_no]
        scope = replace(history.scopes[database.location.scope_key], project=database.location.project)
        counterexamples = {SchemaName(*row[:5]): row[5] or [] for row in usage.names}
        threshold = history.get_threshold(database.location.scope_key)
        all_names = [name for name in counterexamples if name.support >= threshold] or list(counterexamples)
        get_keys = partial(_build_name_keys, database.aliases)
        groups = partition_entries(history, SchemaClaim.claim_type, scope, all_names, get_keys)
        for proposal_id, names in groups.items():
            is_addition = proposal_id is None and len(groups) > 1
            guesses = [name for name in names if name.kind.startswith("missing")]
            has_tables = any(name.kind in ("table", "column") for name in names)
            reason = None
            if is_addition and not has_tables and len(names) < _MIN_ADDITIONS:
                reason = "too small an addition to a card that is decided"
            elif all(name in guesses and not name.detail for name in names):
                reason = "no action: the runs did not find the right names"
            yield SchemaClaim(
                scope=scope,
                keys=list(dict.fromkeys(key for name in names for key in get_keys(name))),
                database=usage.database_name,
                names=names,
                is_addition=is_addition,
                trials=[Trial(*call) for call in usage.lookups]
                + [Trial(*call, is_success=False) for name in names for call in counterexamples[name]],
                watch=EffectTarget(
                    tools=usage.tools,
                    signatures=usage.signatures if guesses else [],
                    subjects=sorted({name.name for name in guesses}),
                ),
                held_back_reason=reason,
            )


def _build_name_keys(aliases: Sequence[str], name: SchemaName) -> list[Key]:
    """Return a key for `name` under each of the database's `aliases`. The columns of one table share their keys."""
    subject = f".{name.table}" if name.kind == "column" else f"{name.table}.{name.name}"
    return [Key(None, f"{name.kind} {alias}", subject.lower()) for alias in aliases]


def _identify_databases(locations: Sequence[_Location]) -> tuple[list[_Database], dict[int, int]]:
    """Group `locations` into databases by name or shared tables, since most runs show no database name.

    Return the databases, and a map from `location_key` to an index in that list.
    """
    databases: list[_Database] = []
    numbers: dict[int, int] = {}
    for _, project_locations in groupby(locations, lambda location: (location.scope_key, location.project)):
        by_address: dict[str, int] = {}
        by_table: dict[str, list[int]] = {}
        for location in project_locations:
            tables = set(location.landmarks.split())
            overlaps = Counter(number for table in tables for number in by_table.get(table, ()))
            shares = {n: _compute_table_overlap(location, databases[n], count) for n, count in overlaps.items()}
            best_share = max([*shares.values(), _MIN_TABLE_SHARE])
            matches = sorted(number for number, share in shares.items() if share == best_share)
            if len(matches) > 1 and not location.is_listed and not location.database:
                continue
            address = f"{location.project or ''} {location.database or f'({location.client})'}"
            aliases = [location.landmarks] * location.is_listed
            number = matches[0] if matches else len(databases)
            if location.database or not (matches or location.is_listed):
                number = by_address.setdefault(address, number)
                aliases.insert(0, address)
            if number == len(databases):
                databases.append(_Database(location, set()))
            database, numbers[location.location_key] = databases[number], number
            database.aliases = list(dict.fromkeys(database.aliases + aliases))[:_MAX_ALIASES]
            if location.is_listed or (location.database and not database.location.is_listed):
                for table in tables - database.tables:
                    by_table[table] = [*by_table.get(table, ()), number][:_MAX_DATABASES_PER_TABLE]
                database.tables |= tables
    return databases, numbers


def _compute_table_overlap(location: _Location, database: _Database, shared_count: int) -> float:
    """Return the share of `location`'s tables in `database`, or 0 if it has another name and is not a copy."""
    share = shared_count / max(len(location.landmarks.split()), len(database.tables) * location.is_listed)
    is_copy = location.is_listed and share == 1 and shared_count >= _MIN_COPY_TABLES
    has_other_name = location.database and database.location.database not in (None, location.database)
    return 0 if has_other_name and not is_copy else share
