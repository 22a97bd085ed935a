"""Renders a database schema claim as a card."""

from curator_batch.cards import Card
from curator_batch.claims import SchemaClaim, SchemaName
from curator_batch.markdown import format_code
from curator_batch.rendering.lists import join_code

_MAX_NAMES = 60  # tables in the list, and columns of one table
_MAX_LINES = 20  # in one section


def render_schema(claim: SchemaClaim) -> Card:
    by_support = sorted(claim.names, key=lambda name: -name.support)
    tables = [name.name for name in by_support if name.kind == "table"]
    described = list(dict.fromkeys(name.table for name in by_support if name.kind == "column"))
    sections = {
        "Columns:": [_render_columns(claim, table) for table in described[:_MAX_LINES]],
        "Join keys:": [join_code(name.name.split(" = "), "joins") for name in by_support if name.kind == "join"],
        "Names that fail:": [_render_missing_name(name) for name in by_support if name.kind.startswith("missing")],
    }
    main_tables = join_code((described or tables)[:3])
    if claim.database:
        database = f"the database {format_code(claim.database)}"
    else:  # one tool may reach many databases
        database = "the database " + (
            f"with {main_tables}" if main_tables else f"behind {join_code(claim.watch.tools)}"
        )
    blocks = [f"In {database}, use these names instead of guessing them."]
    if tables:
        omitted = f" and {len(tables) - _MAX_NAMES} more" * (len(tables) > _MAX_NAMES)
        blocks.append(f"Tables: {', '.join(map(format_code, sorted(tables[:_MAX_NAMES])))}{omitted}.")
    blocks += ["\n- ".join([heading, *lines[:_MAX_LINES]]) for heading, lines in sections.items() if lines]
    title = f"More of the schema of {database}" if claim.is_addition else f"Schema of {database}"
    return Card(kind="knowledge", title=title, body="\n\n".join(blocks))


def _render_columns(claim: SchemaClaim, table: str) -> str:
    columns = []
    for column in (name for name in claim.names if name.kind == "column" and name.table == table):
        details = ", ".join(filter(None, (column.detail, "" if column.name.isidentifier() else "quote it")))
        columns.append(format_code(column.name) + f" ({details})" * bool(details))
    return f"{format_code(table)}: {', '.join(columns[:_MAX_NAMES])}" + ", …" * (len(columns) > _MAX_NAMES)


def _render_missing_name(name: SchemaName) -> str:
    subject = f"{format_code(name.table)} has no column" if name.table else "There is no table"
    return f"{subject} {format_code(name.name)}" + (f": use {format_code(name.detail)}." if name.detail else ".")
