"""Extracts table, column and join names from SQL. Importing this module imports sqlglot, which is slow."""

import logging
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from sqlglot import exp, parse_one
from sqlglot.optimizer.scope import Scope, traverse_scope

logging.getLogger("sqlglot").setLevel(logging.CRITICAL)  # its warnings quote the statement, values included

_CREATE_TABLE = re.compile(r"(?im)(?:^|[\t|]) {0,8}(?=create (?:\w+ ){0,3}table )")
_QUOTED_PATH = re.compile(r"`[\w-]++(?:\.\w++)++`")
_STRING_OR_PARENTHESIS = re.compile(r"'[^']*'|[()]")


class StatementNames(NamedTuple):
    """The table, column and join names in one SQL statement, in lower case."""

    tables: frozenset[str] = frozenset()
    columns: frozenset[tuple[str, str]] = frozenset()  # table and column; the table is empty if it is ambiguous
    joins: frozenset[str] = frozenset()  # `a.x joins b.y`, sorted; redaction would mask `a.token = b.y`
    added_columns: frozenset[tuple[str, str]] = frozenset()
    selected_names: tuple[str, ...] = ()


@lru_cache(maxsize=16384)
def parse_statement(sql: str) -> StatementNames:
    """Return the names in the statement `sql`. The result is empty if no dialect parses it."""
    tree = _parse_tree(sql)
    if isinstance(tree, exp.Alter):
        added = ((tree.this.name.lower(), column.name.lower()) for column in tree.find_all(exp.ColumnDef))
        return StatementNames(added_columns=frozenset(added))
    if not isinstance(tree, exp.Query):
        return StatementNames()
    tables, columns, joins = set(), set(), set()
    try:
        for scope in traverse_scope(tree):
            tables |= {source.name.lower() for source in scope.sources.values() if isinstance(source, exp.Table)}
            for node in scope.find_all(exp.Column, exp.EQ):
                if isinstance(node, exp.EQ):
                    sides = sorted(_resolve_column(side, scope) for side in (node.left, node.right))
                    if sides[0][0] and sides[0][0] != sides[1][0]:
                        joins.add(" joins ".join(map(".".join, sides)))
                # SQLite and MySQL accept a string value in double quotes.
                elif not node.is_star and (node.args.get("table") or f'"{node.name}"' not in sql):
                    columns.add(_resolve_column(node, scope))
    except Exception:  # as in `_parse_tree`
        return StatementNames()
    selected_names = tuple(selected.unalias().name.lower() for selected in tree.selects)
    return StatementNames(frozenset(tables - {""}), frozenset(columns), frozenset(joins), frozenset(), selected_names)


def parse_create_tables(text: str) -> dict[str, dict[str, str]]:
    """Return each column's type and keys by table, from the `CREATE TABLE` statements anywhere in `text`."""
    tables = {}
    for part in _CREATE_TABLE.split(text.replace("\\n", "\n"))[1:]:
        tree = _parse_tree(_strip_table_options(part))
        if isinstance(tree, exp.Create) and isinstance(schema := tree.this, exp.Schema):
            columns = [node for node in schema.expressions if isinstance(node, exp.ColumnDef | exp.Identifier)]
            keys = list(schema.find_all(exp.PrimaryKey, exp.ForeignKey))
            tables[schema.this.name] = {column.name: _describe_column(column, keys) for column in columns}
    return tables


def _parse_tree(sql: str) -> exp.Expr | None:
    preferred = ["bigquery"] if _QUOTED_PATH.search(sql) else ["mysql"] if "`" in sql else []
    for dialect in dict.fromkeys([*preferred, "sqlite", "postgres", "mysql", "tsql"]):
        try:
            if not isinstance(tree := parse_one(sql, dialect=dialect), exp.Command):
                return tree
        except Exception:  # on malformed SQL, sqlglot also raises built-in errors such as RecursionError
            continue
    return None


def _resolve_column(node: exp.Expr, scope: Scope) -> tuple[str, str]:
    if not isinstance(node, exp.Column):
        return "", ""
    sources = {alias.lower(): source for alias, (_, source) in scope.selected_sources.items()}
    source = sources.get(node.table.lower() or (next(iter(sources)) if len(sources) == 1 else ""))
    if source is None and node.table and scope.parent:
        return _resolve_column(node, scope.parent)
    return source.name.lower() if isinstance(source, exp.Table) else "", node.name.lower()


def _strip_table_options(statement: str) -> str:
    """Cut `statement` after the parenthesis that closes its column list."""
    depth = 0
    for match in _STRING_OR_PARENTHESIS.finditer(statement):
        depth += {"(": 1, ")": -1}.get(match[0], 0)
        if match[0] == ")" and depth == 0:
            return statement[: match.end()]
    return ""


def _describe_column(column: exp.Expr, table_keys: Sequence[exp.Expr]) -> str:
    """Return the type and keys of `column`, using `table_keys`. Omit defaults, checks and enums, which contain data."""
    data_type = column.args.get("kind")
    details = [data_type.this.name.lower()] if data_type and not data_type.is_type(exp.DType.USERDEFINED) else []
    keys = [key for key in table_keys if column.name in _get_key_columns(key)]
    if column.find(exp.PrimaryKeyColumnConstraint) or any(isinstance(key, exp.PrimaryKey) for key in keys):
        details.append("primary key")
    for owner in (column, *keys):
        if (reference := owner.find(exp.Reference)) and (table := reference.find(exp.Table)):
            index = 0 if owner is column else _get_key_columns(owner).index(column.name)
            details.append("references " + ".".join([table.name, *_get_key_columns(reference.this)[index : index + 1]]))
    return ", ".join(details)


def _get_key_columns(key: exp.Expr) -> list[str]:
    return [name.name for part in key.expressions if (name := part.find(exp.Identifier))]
