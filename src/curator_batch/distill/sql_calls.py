"""Recognises calls that query a database: a tool that takes SQL, a schema tool, or a client in a shell."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import PurePosixPath
from typing import NamedTuple

from curator_batch.distill.transcript import Call
from curator_batch.parsing.identifiers import split_identifier


class SqlCall(NamedTuple):
    call: Call
    client: str  # the program, or the tool's server
    database: str | None
    statements: tuple[str, ...]
    has_foreign_output: bool = False  # another command wrote to the call's output


_FILE_CLIENTS = frozenset(("sqlite3", "sqlite", "duckdb"))
_CLIENTS = _FILE_CLIENTS | {"psql", "mysql", "mariadb", "clickhouse-client", "sqlcmd", "snowsql"}
_CONTAINER_PROGRAMS = frozenset(("docker", "docker-compose", "podman", "kubectl"))
_SILENT_PROGRAMS = frozenset(("cd", "export", "source", ".", "set"))
_DATABASE_FLAGS = ("-d", "-D", "--dbname", "--database")
_VALUE_FLAGS = ("-h", "-U", "-u", "-P", "-p", "-f", "-F", "-v", "-o", "-S", "-cmd", "-separator", "-init")
_SQL_KEYS = ("query", "sql", "statement", "sql_query", "input")
_TABLE_KEYS = ("table", "table_name", "tableName", "table_id", "table_names", "object_name", "name", "input")
_DATABASE_KEYS = ("database", "database_name", "db", "db_name", "dbname", "db_id", "dataset", "dataset_id")
_STATEMENT_START = re.compile(
    r"(?i)[\s(]*+(?:--[^\n]*+\s++)*+"
    r"(?:(?:select|with|show|desc|describe|pragma|use|insert|update|delete|create|alter)\s|\\[a-z]|\.[a-z]+(?:\s|$))"
)
# A client command such as `.tables` ends with its line, and SQL at a semicolon outside a string.
_STATEMENT = re.compile(r"[.\\][a-z][^\n;]*+|(?=[^\s;])(?:'[^']*+'|(?!\n[.\\][a-z])[^;])++")
_DATABASE_NAME = re.compile(r"(?:\w+://[^/]*/)?([A-Za-z_][\w-]{0,62})(?:\?.*)?")
_MAX_SQL_CHARS = 8000


def parse_sql_call(call: Call) -> SqlCall | None:
    if any(command.program in _CLIENTS or command.program in _CONTAINER_PROGRAMS for command in call.commands):
        return _parse_shell_call(call)
    if call.role != "other":
        return None
    statements = _split_statements(_get_argument(call, _SQL_KEYS))
    if not statements and (statement := _get_equivalent_statement(call.tool)):
        table = _get_argument(call, _TABLE_KEYS) if statement == ".schema" else ""
        statements = (f"describe {table}" if table else statement,)
    if not statements:
        return None
    database = _parse_database_name(_get_argument(call, _DATABASE_KEYS))
    return SqlCall(call, call.tool.rpartition("__")[0], database, statements)


def _parse_shell_call(call: Call) -> SqlCall | None:
    targets: set[tuple[str, str | None]] = set()
    statements: list[str] = []
    echoed: tuple[str, ...] = ()
    has_foreign_output = False
    for command in call.commands:
        words = (command.program, *command.args[: 12 * (command.program in _CONTAINER_PROGRAMS)])
        # The last match, because a container may be named after its client.
        if indices := [index for index, word in enumerate(words) if word in _CLIENTS]:
            client, arguments = words[indices[-1]], command.args[indices[-1] :]
            for text in (*arguments, command.stdin, *(echoed if command.is_piped else ())):
                statements += _split_statements(re.sub(r"^--[\w-]+=", "", text))
            targets.add((client, _find_database(client, arguments)))
        elif not command.is_piped and command.program not in _SILENT_PROGRAMS:
            has_foreign_output |= not any(map(_STATEMENT_START.match, command.args))
        echoed = command.args if command.program in ("echo", "printf") else ()
    if len(targets) != 1 or not statements:
        return None
    return SqlCall(call, *targets.pop(), tuple(statements), has_foreign_output)


def _get_argument(call: Call, keys: Sequence[str]) -> str:
    return next((value for value in map(call.arguments.get, keys) if type(value) is str), "")


@lru_cache(maxsize=4096)
def _get_equivalent_statement(tool: str) -> str | None:
    """Return the catalog statement equivalent to `tool`, such as `show tables` for `list_tables`, or None."""
    words = set(split_identifier(tool.rpartition("__")[2]))
    if words & {"create", "update", "delete", "drop", "alter", "add", "data", "rows", "sample", "records"}:
        return None
    if "tables" in words and words & {"list", "show", "get"}:
        return "show tables"
    describes_table = "table" in words and words & {"describe", "info", "details", "structure", "inspect", "metadata"}
    describes_entity = "describe" in words and words & {"object", "sobject", "entity", "collection"}
    return ".schema" if describes_table or describes_entity or words & {"schema", "columns", "ddl"} else None


def _split_statements(text: str) -> tuple[str, ...]:
    return tuple(map(str.strip, _STATEMENT.findall(text[:_MAX_SQL_CHARS]))) if _STATEMENT_START.match(text) else ()


def _find_database(client: str, arguments: Sequence[str]) -> str | None:
    operands = []
    for previous, argument in pairwise(("", *arguments)):
        flag, _, value = argument.partition("=")
        if previous in _DATABASE_FLAGS or (value and flag in _DATABASE_FLAGS):
            return _parse_database_name(value if argument.startswith("-") else argument)
        if not argument.startswith("-") and previous not in _VALUE_FLAGS and not _STATEMENT_START.match(argument):
            operands.append(argument)
    if not operands or operands[0].startswith(("$", ":")):
        return None
    return PurePosixPath(operands[0]).name[:100] if client in _FILE_CLIENTS else _parse_database_name(operands[0])


def _parse_database_name(name_or_url: str) -> str | None:
    return match[1] if (match := _DATABASE_NAME.fullmatch(name_or_url)) else None
