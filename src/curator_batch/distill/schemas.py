"""Extracts the table, column and join names that a run's queries show to exist or not. No row data is stored."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from curator_batch.distill.fact import Fact
from curator_batch.distill.sql_calls import SqlCall, parse_sql_call
from curator_batch.distill.transcript import Transcript


class SchemaFact(Fact):
    table = "schema_facts"

    line: int
    client: str
    database: str | None
    landmarks: str  # the tables that the run saw, which identify a database without a name
    is_listed: bool  # `landmarks` come from a list of all tables
    tool: str
    kind: str  # table, column, join, used-table, used-column, missing-table, missing-column or made-up-column
    table_name: str
    names: list[str]
    details: list[str]  # for each name: a column's type and keys, or the replacement of a missing name
    call_index: int


type _Observation = tuple[SqlCall, str, str, dict[str, str]]  # the call, `kind`, `table_name`, and `details` by name

_DATABASE_IN_OUTPUT = re.compile(r"Table '(\w{1,63})\.[^']{1,64}' doesn't exist|\bTables_in_(\w{1,63})")
_DATABASE_IN_STATEMENT = re.compile(r"(?i)(?:use|\\c|show tables (?:from|in)) [`\"]?(\w{1,63})[`\"]?$")
_EMPTY_RESULT = re.compile(r"\s*(?:\[\]|None|Empty set.*)?\s*$|(?s:.*)\(0 rows\)")
_MAX_OUTPUT_CHARS = 60_000
_MAX_RETRY_DISTANCE = 8  # a failed query is often followed by a listing and several descriptions


def extract_schema_facts(transcript: Transcript) -> Iterator[SchemaFact]:
    for (client, database), queries in _group_by_database(list(filter(None, map(parse_sql_call, transcript.calls)))):
        observations = list(_extract_observations(queries))
        listed = {name.lower() for _, kind, _, names in observations if kind == "table" for name in names}
        used = {name for _, kind, _, names in observations if kind == "used-table" for name in names}
        used |= {table.lower() for _, kind, table, _ in observations if kind == "column"}
        listing_tools = {query.call.tool for query, kind, _, _ in observations if kind == "table"}
        for query, kind, table, details in observations:
            # An unlisted table that another tool describes belongs to another database.
            is_foreign = kind == "column" and table.lower() not in listed and query.call.tool not in listing_tools
            is_listed = bool(listed) and not (is_foreign and not database)
            location = (client, database, " ".join(sorted(listed if is_listed else used - listed)), is_listed)
            call = query.call
            yield SchemaFact(call.line, *location, call.tool, kind, table, [*details], [*details.values()], call.index)


def _group_by_database(queries: Sequence[SqlCall]) -> Collection[tuple[tuple[str, str | None], list[SqlCall]]]:
    """Group `queries` by client and database, which defaults to the client's previous one, or else its first one."""
    named = [(query, query.database or _find_database_name(query)) for query in queries]
    current = {query.client: database for query, database in reversed(named) if database}
    groups: dict[tuple[str, str | None], list[SqlCall]] = {}
    for query, database in named:
        if database:
            current[query.client] = database
        groups.setdefault((query.client, current.get(query.client)), []).append(query)
    return groups.items()


def _find_database_name(query: SqlCall) -> str | None:
    if match := _DATABASE_IN_OUTPUT.search(query.call.output, 0, 300):
        return match[1] or match[2]
    return match[1] if not query.call.cause and (match := _DATABASE_IN_STATEMENT.match(query.statements[0])) else None


def _extract_observations(queries: Sequence[SqlCall]) -> Iterator[_Observation]:
    # Imported here so that runs without SQL do not load sqlglot.
    from curator_batch.distill.schema_listings import parse_catalog_request, parse_listing
    from curator_batch.parsing.sql import parse_statement

    statements = [
        (query, parse_statement(sql)) for query in queries for sql in query.statements if not parse_catalog_request(sql)
    ]
    for query in queries:
        if query.call.has_run and not query.call.cause and any(map(parse_catalog_request, query.statements)):
            output = query.call.output[:_MAX_OUTPUT_CHARS]
            tables, columns = parse_listing(query.statements, output, query.has_foreign_output)
            yield from [(query, "table", "", dict.fromkeys(tables, ""))] if tables else ()
            yield from ((query, "column", table, details) for table, details in columns.items())
    missing_names: set[str] = set()
    used: dict[tuple[str, str], tuple[SqlCall, dict[str, str]]] = {}
    for index, (query, names) in enumerate(statements):
        if cause := query.call.cause:
            subject = (cause.subject or "").rpartition(".")[2].lower()
            following = statements[index : index + _MAX_RETRY_DISTANCE]
            retry = next((later for other, later in following if not other.call.cause and later.tables), names)
            owners = {table for table, column in names.columns if column == subject}
            missing_names.add(subject)
            if cause.family == "missing-table" and subject in names.tables:
                yield query, cause.family, "", {subject: _find_replacement(subject, names.tables, retry.tables)}
            elif cause.family == "missing-column" and len(owners) == 1 and (owner := owners.pop()):
                before, after = ({name for table, name in side.columns if table == owner} for side in (names, retry))
                yield query, cause.family, owner, {subject: _find_replacement(subject, before, after)}
        elif query.call.has_run:
            confirmed = [("used-table", "", table) for table in names.tables]
            confirmed += [("used-column", table, column) for table, column in names.columns if table]
            confirmed += [("made-up-column", *added) for added in names.added_columns if added[1] in missing_names]
            if names.joins and not _EMPTY_RESULT.match(query.call.output, 0, 2000):
                confirmed += [("join", "", join) for join in names.joins]
            for kind, table, name in sorted(confirmed):
                used.setdefault((kind, table), (query, {}))[1][name] = ""
    yield from ((query, kind, table, details) for (kind, table), (query, details) in used.items())


def _find_replacement(subject: str, before: Collection[str], after: Collection[str]) -> str:
    """Return the only name in `after` but not in `before` that resembles `subject`, or else an empty string."""
    added = sorted(set(after) - set(before))
    stem = re.sub("(?:ie)?s$", "", subject)
    matches = [name for name in added if stem in name] or get_close_matches(subject, added, cutoff=0.7)
    return matches[0] if len(matches) == 1 else ""
