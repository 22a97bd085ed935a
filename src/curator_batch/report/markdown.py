"""Renders the usage report as Markdown."""

import re
from collections.abc import Iterator

from curator_batch.markdown import collapse_whitespace, format_code
from curator_batch.report.models import UsageReport
from curator_batch.report.tables import Cell, Layout, Table, Text, describe_method, describe_totals

_MARKUP = re.compile(r"(?<!`)`(?P<code>[^`]+)`(?!`)|[\\`*\[\]<>&~]|(?<![^\W_])_|_(?![^\W_])")


def render_markdown(report: UsageReport, layout: Layout) -> str:
    blocks = ["# Where time and money go", describe_totals(report)]
    for table in layout.build_tables(report):
        blocks += [f"## {table.title}", table.note, "\n".join(_render_rows(table)) if table.rows else "None."]
    return "\n\n".join(filter(None, [*blocks, "## Method", describe_method(report)]))


def _render_rows(table: Table) -> Iterator[str]:
    alignments = ["--:" if isinstance(cell, str) else "---" for cell in table.rows[0].cells]
    for cells in (table.columns, alignments, *(row.cells for row in table.rows)):
        yield "| " + " | ".join(map(_render_cell, cells)) + " |"


def _render_cell(cell: Cell) -> str:
    return cell if isinstance(cell, str) else " ".join(map(_render_text, cell)).replace("|", "\\|")


def _escape_markup(match: re.Match[str]) -> str:
    """Return `match` as a code span if it is one, and otherwise backslash-escaped."""
    return format_code(match["code"]) if match["code"] else f"\\{match[0]}"


def _render_text(text: Text) -> str:
    escaped = format_code(text.text) if text.is_code else _MARKUP.sub(_escape_markup, collapse_whitespace(text.text))
    return f"[{escaped}]({text.url})" if text.url else escaped
