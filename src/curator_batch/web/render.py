"""The Jinja environment, and filters that escape untrusted log text."""

import re
from collections.abc import Iterator
from datetime import date
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markdown_it import MarkdownIt
from markupsafe import Markup, escape
from starlette.requests import Request
from starlette.responses import HTMLResponse

from curator_batch.library.loading.approved import describe_restriction, render_agent_text
from curator_batch.library.risks import get_proposal_warnings
from curator_batch.library.submission.editing import get_editable_text, render_diff
from curator_batch.markdown import strip_invisible_characters
from curator_batch.report import tables
from curator_batch.report.models import UsageReport
from curator_batch.review import formatting
from curator_batch.review.models import Proposal
from curator_batch.review.submissions import widen_scope
from curator_batch.web import charts
from curator_batch.web.listing import SOURCES

# Links, images and definitions are shown verbatim: rendering them would hide text that the agent reads.
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_MARKDOWN.disable(["link", "image", "autolink", "reference", "entity"])
_CODE_SPAN = re.compile("`([^`]+)`")
MAX_MARKDOWN_CHARS = 20_000  # longer text is shown verbatim, which takes linear time for any input
MAX_ROW_CHARS, MAX_ROW_LINES = 700, 9


def escape_invisible(text: str) -> str:
    """Return `text` with invisible characters, which agents read but reviewers cannot see, as `<U+XXXX>`."""
    text = text.replace("\r\n", "\n")
    if strip_invisible_characters(text) == text:
        return text
    return "".join(char if strip_invisible_characters(char) == char else f"<U+{ord(char):04X}>" for char in text)


def render_markdown(text: str) -> Markup:
    """Return the Markdown `text` as HTML, or verbatim if it is too long or rendering would drop a word."""
    text = escape_invisible(text)
    if len(text) <= MAX_MARKDOWN_CHARS:
        html = Markup(_MARKDOWN.render(text))
        if _extract_letters(text) == _extract_letters(html.striptags()):
            return html
    return Markup("<pre>{}</pre>").format(text)


def _extract_letters(text: str) -> str:
    return "".join(filter(str.isalpha, text))


def render_inline(text: str | None) -> Markup:
    """Escape `text`, rendering only its code spans."""
    return Markup(_CODE_SPAN.sub(r"<code>\1</code>", str(escape(escape_invisible(text or "")))))


def classify_diff_lines(diff: str) -> Iterator[tuple[str, str]]:
    """Yield the CSS class and text of each line in `diff`. `---` and `+++` are headers only before the first hunk."""
    in_hunk = False
    for text in escape_invisible(diff).rstrip("\n").split("\n"):
        in_hunk |= text.startswith("@@")
        yield {"+": "added", "-": "removed", "@": "hunk"}.get(text[:1], "same") if in_hunk else "hunk", text


def is_fully_shown_in_row(proposal: Proposal) -> bool:
    """Return True if a queue row shows everything that an approval of `proposal` covers."""
    card = proposal.card
    is_plain = card.change.action == "create" and not (card.change.supersedes or card.target_skill or card.metadata)
    is_short = len(card.body) <= MAX_ROW_CHARS and card.body.count("\n") < MAX_ROW_LINES
    return is_plain and is_short and not (get_proposal_warnings(proposal) or proposal.flag or proposal.approved_hash)


def format_day(moment: date | None) -> str:
    return f"{moment.day} {moment:%b %Y}" if moment else "unknown"


def build_url(path: str, query: dict[str, Any], **changes: Any) -> str:
    parameters = {name: value for name, value in (query | changes).items() if value not in (None, "")}
    return f"{path}?{urlencode(parameters)}" if parameters else path


TEMPLATES = Environment(
    loader=PackageLoader("curator_batch.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {
    "markdown": render_markdown,
    "line": render_inline,
    "marked": escape_invisible,
    "day": format_day,
    "moment": lambda at: f"{format_day(at)}, {at:%H:%M} UTC",
    "diff_lines": classify_diff_lines,
    "dollars": formatting.format_usd,
    "plural": formatting.pluralize,
    "number": "{:,}".format,
    "percent": formatting.format_percent,
}
TEMPLATES.globals |= {
    "formatting": formatting,
    "charts": charts,
    "tables": tables,
    "link": build_url,
    "widen_scope": widen_scope,
    "sources": SOURCES,
    "render_agent_text": render_agent_text,
    "describe_restriction": describe_restriction,
    "render_diff": render_diff,
    "get_editable_text": get_editable_text,
    "get_proposal_warnings": get_proposal_warnings,
    "is_fully_shown_in_row": is_fully_shown_in_row,
}


def render_page(request: Request, name: str, status: int = 200, /, **context: Any) -> HTMLResponse:
    query = {name: value for name, value in request.query_params.items() if name not in ("done", "token")}
    path = request.scope["path"]
    # `here` is where a form leads back to, which must be a page that can be fetched.
    common = {"visitor": getattr(request.state, "visitor", None), "path": path, "query": query, "here": "/"}
    return HTMLResponse(TEMPLATES.get_template(f"{name}.html").render(common | context), status)


def render_report_file(report: UsageReport, layout: tables.Layout) -> str:
    """Return `report` as a self-contained HTML document with inline styles."""
    static = files("curator_batch.web") / "static"
    styles = "".join((static / name).read_text(encoding="utf-8") for name in ("page.css", "report.css"))
    return TEMPLATES.get_template("report_file.html").render(report=report, layout=layout, styles=Markup(styles))
