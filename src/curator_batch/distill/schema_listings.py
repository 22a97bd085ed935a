"""Parses table and column names from the results of catalog queries.

A result is parsed as a grid only if every statement of the call queried the catalog, so that row data is never
mistaken for names.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, Literal, NamedTuple

from curator_batch.parsing.sql import parse_create_tables, parse_statement
from curator_batch.readers.normalization.decoding import parse_literal

type ColumnsByTable = dict[str, dict[str, str]]  # each column's type and keys, such as `integer, primary key`


class _Request(NamedTuple):
    target: Literal["tables", "columns", "ddl", "nothing"]
    header: tuple[str, ...] = ()  # the result's fields, for a client that prints none
    table: str = ""


IDENTIFIER = re.compile(r"[^\W\d][\w$]{0,62}")
_QUOTED_IDENTIFIER = re.compile(r"\w(?:[\w $#%()/.-]{0,61}[\w#%).])?")
_TABLE = r"""([\w.$`"'-]{1,200})"""
_REQUEST_PATTERNS = {
    r"show (?:full |all )?tables|\.tables?\b": _Request("tables"),
    r"\\d[tv]*\+?$|\\d[tv]+\+? ": _Request("tables", ("schema", "name", "type", "owner")),
    r"pragma table_list": _Request("tables", ("schema", "name", "type")),
    r"\.(?:full)?schema\b|show create table": _Request("ddl"),
    rf"(?:desc(?:ribe)?(?: table)?|\\d\+?|show (?:columns|fields) (?:from|in)) (?!select\b){_TABLE}": _Request(
        "columns", ("field", "type", "null", "key")
    ),
    rf"show full columns (?:from|in) {_TABLE}": _Request("columns", ("field", "type", "collation", "null", "key")),
    rf"(?:pragma |select \* from pragma_)table_x?info ?\( ?{_TABLE}": _Request(
        "columns", ("cid", "name", "type", "notnull", "default", "pk")
    ),
    r"use |\.(?:mode|headers?|width)\b|\\(?:c|x|pset) ": _Request("nothing"),
}
_CATALOG_VIEW = re.compile(
    r"(?i)\b(?:information_schema\.(?:tables|columns)|sqlite_(?:master|schema)|pg_tables|(?:user|all)_tab(?:les|_columns))\b"
)
_DATA_TYPE = re.compile(
    r"""(?ix)(?:nullable\()?((?:tiny|small|medium|big|huge|u)?(?:int(?:eger|\d{1,3})?|serial)|n?(?:var)?char2?
    |character(?:\ varying)?|(?:tiny|medium|long|ci)?(?:text|blob)|string|str|real|float\d{0,2}|double|decimal|numeric
    |number|money|bool(?:ean)?|bit|date(?:time\w{0,6})?|time(?:stamp\w{0,4})?|interval|year|uuid|jsonb?|xml|bytea|bytes
    |(?:var)?binary|clob|enum|set|array|struct|record|map|variant|inet|geometry|geography|vector|tsvector)\b"""
)
_PSQL_TABLE = re.compile(r'(?im)^ *+(?:[a-z]+ )?(?:table|view) "([^"\n]{1,130})" *\n((?:.+\n?)+)')
_PSQL_COLUMN = re.compile(r"(?m)^ ?(\S[^|\n]{0,62}?) *+\| ?([a-z][\w.]*+(?: varying)?)[^|\n]*+\|")
_PSQL_KEY = re.compile(r'(?m)^ +"[^"]+" (PRIMARY KEY|FOREIGN KEY)(?:, \w+)? (\(.*\))')
_PSQL_RELATION = re.compile(r"(?m)^ ?\w+ *+\| ?(\w+) *+\| ?(?:[a-z]+ )?(?:table|view) *+\|")
_GRID_DECORATION = re.compile(r"[\s|+=:─-╿-]*+$|\(?\d+ (?:rows?|columns?)\b")
_CELL_SEPARATORS = tuple(map(re.compile, (r"[|│┃]", r"\t", r",(?![\d ]*+\))", r" {2,}", "^$")))
_TABLE_FIELDS = ("table_name", "tablename", "table", "table_id", "tbl_name", "name")
_COLUMN_FIELDS = ("column_name", "col_name", "field", "column", "name")
_TYPE_FIELDS = ("data_type", "column_type", "type", "datatype")
_KEY_FIELDS = ("key", "column_key", "pk", "primary_key", "is_primary_key")
# DuckDB prints `varchar` below the header.
_NON_TABLE_CELLS = frozenset(("information_schema", "pg_catalog", "index", "sequence", "trigger", "varchar"))
_ENVELOPE_FIELDS = ("content", "rows", "tables", "columns", "fields", "schema", "data", "results", "result", "items")


@lru_cache(maxsize=512)
def parse_listing(
    statements: tuple[str, ...], output: str, has_foreign_output: bool
) -> tuple[list[str], ColumnsByTable]:
    """Return the table names and the columns by table that are listed in `output`, the result of `statements`."""
    parsed = list(map(parse_catalog_request, statements))
    requests = [request for request in parsed if request and request.target != "nothing"]
    targets = {request.target for request in requests}
    value = _decode_output(output)
    rows = _parse_rows(value)
    text = value if isinstance(value, str) else "\n".join(cell for row in rows for cell in row)
    columns = parse_create_tables(text) | dict(_parse_psql_tables(text)) | dict(_parse_json_tables(value))
    tables = list(columns) if "ddl" in targets and len(columns) > 1 else []
    if any("owner" in request.header for request in requests):
        tables = _PSQL_RELATION.findall(text)
    elif not columns and all(parsed) and targets == {"columns"}:
        columns = _parse_column_grids(rows, requests)
    elif not columns and all(parsed) and targets == {"tables"} and len(requests) == 1 and not has_foreign_output:
        tables = _parse_table_grid(rows, requests[0].header)
    return (
        sorted(set(filter(_is_user_table, tables))),
        {
            table: {name: detail for name, detail in details.items() if _QUOTED_IDENTIFIER.fullmatch(name)}
            for table, details in columns.items()
            if details and _is_user_table(table)
        },
    )


@lru_cache(maxsize=4096)
def parse_catalog_request(statement: str) -> _Request | None:
    line = " ".join(statement.split())
    for pattern, request in _REQUEST_PATTERNS.items():
        if match := re.match(pattern, line, re.I):
            return request._replace(table=_strip_schema_and_quotes(match[1]) if match.groups() else "")
    if not (view := _CATALOG_VIEW.search(line)) or len((names := parse_statement(statement)).tables) != 1:
        return None
    if view[0].lower().endswith("columns"):
        table = re.search(r"(?i)table_name ?= ?'([\w$]+)'", line)
        return _Request("columns", names.selected_names, table[1] if table else "")
    lists_tables = "sql" not in names.selected_names and not re.search("'index'|'trigger'", line)
    return _Request("tables" if lists_tables else "ddl", names.selected_names)


def _strip_schema_and_quotes(name: str) -> str:
    return name.rpartition(".")[2].strip("`\"'[]")


def _is_user_table(name: str) -> bool:
    return bool(IDENTIFIER.fullmatch(name)) and not name.startswith(("sqlite_", "pg_", "sql_"))


def _get_field(record: dict[str, Any], names: Sequence[str]) -> Any:
    return next((record[name] for name in names if name in record), "")


def _decode_output(output: str) -> Any:
    """Parse `output` as JSON or a Python literal, unwrapping an MCP text block. Return other text unchanged."""
    match value := parse_literal(output.strip()) if output.lstrip().startswith(("[", "{")) else None:
        case [{"type": "text", "text": str(text)}] | {"content": [{"type": "text", "text": str(text)}]}:
            return _decode_output(text)
    return output if value is None else value


def _parse_rows(value: Any) -> list[list[str]]:
    """Return the rows of cells in `value`, a text grid or decoded JSON. The keys of records become a header row."""
    match value:
        case str():
            lines = (line.strip() for line in value.splitlines() if not _GRID_DECORATION.match(line))
            return [_split_cells(line.strip("|│┃").strip() if line[0] in "|│┃" else line) for line in lines]
        case [dict() as first, *_]:
            return _parse_rows([list(first), *(list(map(row.get, first)) for row in value if isinstance(row, dict))])
        case list():
            rows = (row if isinstance(row, list) else [row] for row in value)
            return [[str(cell) if isinstance(cell, str | int) else "" for cell in row] for row in rows if row]
        case {"columns": [str(), *_] as header, "rows": [list(), *_] as rows}:
            return _parse_rows([header, *rows])
        case dict():
            return _parse_rows(_get_field(value, _ENVELOPE_FIELDS) or list(map(list, value.items())))
    return []


def _split_cells(line: str) -> list[str]:
    separator = next((pattern for pattern in _CELL_SEPARATORS if pattern.search(line)), _CELL_SEPARATORS[-1])
    return [cell.strip(' "`') for cell in separator.split(line)]


def _parse_psql_tables(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    for table, description in _PSQL_TABLE.findall(text):
        types = dict(_PSQL_COLUMN.findall(description))
        definitions = [*(f'"{name}"' for name in types), *map(" ".join, _PSQL_KEY.findall(description))]
        keys = parse_create_tables(f"create table t ({', '.join(definitions)})").get("t", {})
        yield (
            _strip_schema_and_quotes(table),
            {name: ", ".join(filter(None, (types[name], keys.get(name)))) for name in types},
        )


def _parse_json_tables(value: Any) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield (table, columns) from `value`: records with a name and columns, or a mapping of tables to columns."""
    match value:
        case {"tables": dict(tables)}:
            yield from _parse_json_tables([{"name": name, "columns": columns} for name, columns in tables.items()])
        case {"tables": list(items)} | list(items):
            yield from (table for item in items if isinstance(item, dict) for table in _parse_json_tables(item))
        case {"columns": columns} | {"fields": columns} if type(name := _get_field(value, _TABLE_FIELDS)) is str:
            rows = _parse_rows(columns)
            header = ("name", "type") if any(row[1:] for row in rows) else ("name",)
            yield from (
                _parse_column_grids(rows, [_Request("columns", header, _strip_schema_and_quotes(name))]).items()
                if name
                else ()
            )


def _parse_table_grid(rows: list[list[str]], header: tuple[str, ...]) -> list[str]:
    names: list[str] = []
    for row in rows:
        cells = tuple("name" if cell.lower().startswith("tables_in_") else cell.lower() for cell in row)
        if not names and not set(cells).isdisjoint(_TABLE_FIELDS) and cells[2:3] != ("table",):
            header = cells
        elif not header:
            names += row[:1] if row[1:2] in (["BASE TABLE"], ["VIEW"]) else row
        elif len(row) >= len(header) and _NON_TABLE_CELLS.isdisjoint(cells):
            names.append(_get_field(dict(zip(header, row, strict=False)), _TABLE_FIELDS))
    return list(map(_strip_schema_and_quotes, names))


def _parse_column_grids(rows: list[list[str]], requests: Sequence[_Request]) -> ColumnsByTable:
    """Return columns by table from `rows`. A repeated header or column id 0 starts the next result of `requests`."""
    header = requests[0].header
    results: list[list[dict[str, str]]] = [[]]
    for row in rows:
        has_column_id = header[:1] == ("cid",)
        if has_column_id and len(row) == len(header) - 1:  # aligned text has no cell for an empty default
            row = [*row[:-1], "", row[-1]]
        cells = tuple(cell.lower() for cell in row)
        is_header = not set(cells).isdisjoint(_COLUMN_FIELDS) and not any(map(_DATA_TYPE.match, row))
        is_header = is_header and (not results[-1] or cells == header) and not row[0].isdigit()
        if results[-1] and (is_header or (has_column_id and row[0] == "0")):
            results.append([])
        if is_header:
            header = cells
        elif set(cells) - {"varchar", "int32", "boolean"}:  # DuckDB prints types below the header
            results[-1].append(dict(zip(header, row, strict=False)))
    tables: ColumnsByTable = {}
    for request, records in zip(requests, results, strict=True) if len(requests) == len(results) else ():
        # A result without any known data type is not a column listing, unless only the names were selected.
        has_types = any(_DATA_TYPE.match(_get_field(record, _TYPE_FIELDS)) for record in records)
        for record in records if has_types or set(header).isdisjoint(_TYPE_FIELDS) else ():
            name, key = _get_field(record, _COLUMN_FIELDS), _get_field(record, _KEY_FIELDS)
            data_type = _DATA_TYPE.match(_get_field(record, _TYPE_FIELDS))
            if data_type or (len(record) == len(header) and IDENTIFIER.fullmatch(name)):
                is_primary = key in ("PRI", "True") or (key.isdigit() and key != "0")
                details = ([data_type[1].lower()] if data_type else []) + ["primary key"] * is_primary
                tables.setdefault(record.get("table_name") or request.table, {})[name] = ", ".join(details)
    return tables
