import re
from datetime import date
from html import unescape
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_batch.cards import Budget, Card, Contrast, Example, Rationale
from curator_batch.review import decisions
from curator_batch.review.auth.access import get_operator
from curator_batch.review.recording import record_drafts
from curator_batch.review.storage.tables import proposals
from curator_batch.scope import Scope
from curator_batch.web import charts
from curator_batch.web.render import render_inline, render_markdown
from tests.logs import call, mistaken_run, run, write_log
from tests.review.builders import ADMIN, SUPPORT, add_draft, build_draft, get_proposal, list_exported

MARKUP = "\"'></textarea></title><marquee onstart=x>[a](javascript:x) ![b](/planted) `<marquee>` {{7*7}}"
HARMLESS = {"p", "code", "pre", "em", "strong", "ul", "ol", "li", "blockquote", "hr", "br"}
HARMLESS |= {"table", "thead", "tbody", "tr", "th", "td", *(f"h{index}" for index in range(1, 7))}


class ParsedHtml(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), [], ""
        self.feed(str(html))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def extract_text(response):
    return " ".join(ParsedHtml(response.raise_for_status().text).text.split())


def list_row_ids(response):
    return re.findall(r'data-row="(\w+)"', response.text)


def test_markup_injected_anywhere_stays_text_on_every_page(curator, site):
    failing = call(MARKUP, {MARKUP: "1"}, f"Error: {MARKUP} is invalid", is_error=True)
    fields = {"department": MARKUP, "workflow": MARKUP, "project": MARKUP, "outcome": "success"}
    log = write_log(
        curator.logs / "<marquee>.jsonl", [run(f"{MARKUP}{index}", failing, **fields) for index in range(3)]
    )
    log.write_text(log.read_text() + MARKUP + "\n")
    curator("sweep", log)
    contrast = Contrast(feature=MARKUP, failed_with=1, calls_with=1, failed_without=0, calls_without=0)
    lists = dict.fromkeys(("findings", "counter_evidence", "warnings", "source_ids"), (MARKUP,))
    template = Card(kind="rule", title=MARKUP, body=MARKUP)
    example = Example(run_id=MARKUP, source_file=MARKUP, source_line=1)
    why = Rationale(
        **lists, contrasts=[contrast], examples=[example], source_type=MARKUP, worded_by=MARKUP, template=template
    )
    card = {"kind": "skill", "metadata": {MARKUP: MARKUP}} | dict.fromkeys(("title", "name", "description"), MARKUP)
    common = {
        "body": MARKUP,
        "why": why,
        "budget": Budget(budget_basis=MARKUP),
        "scope": Scope("acme", MARKUP, MARKUP),
    }
    skill = add_draft(site.store, "skill", card=card, **common)
    patch = add_draft(
        site.store, "patch", card={"target_skill": MARKUP}, change={"action": "patch", "base_text": MARKUP}, **common
    )
    batch_id = decisions.apply_decision(site.store, ADMIN, "approve", {skill: None}, MARKUP)
    with site.store.begin_write() as connection:
        connection.execute(proposals.update().where(proposals.c.proposal_id == skill).values(flag=MARKUP))
    client = site.client()
    parameters = {"status": "all", "done": batch_id}
    paths = [
        "/",
        "/library",
        "/overview",
        *(f"/proposals/{key}" for key in list_row_ids(client.get("/", params=parameters))),
    ]
    responses = [client.get(path, params=parameters) for path in paths]
    responses += [
        client.get("/", params={"search": MARKUP, "department": MARKUP}),
        client.get(f"/proposals/{skill}/evidence"),
        client.get("/proposals/<marquee>"),
        client.get("/preview", params={"action": "approve", "every_match": "true"}),
        client.post(f"/proposals/{patch}/edit", data={"version": "stale", "title": MARKUP, "text": MARKUP}),
    ]
    assert [response.status_code for response in responses] == [200] * (len(paths) + 2) + [404, 200, 409]
    for response in responses:
        parsed = ParsedHtml(response.text)
        assert "<marquee" in unescape(response.text), response.url
        assert "marquee" not in parsed.tags, response.url
        assert not [name for name, _ in parsed.attributes if name.startswith("on") or name == "style"]
        urls = [value for name, value in parsed.attributes if name in ("href", "src", "action")]
        assert all(re.match(r"/(?!/|planted)", url) for url in urls)


PIECES = [
    "<b>",
    "<!--",
    "-->",
    "[a]",
    "(http://x)",
    "[a]: ",
    "![",
    "](",
    "`",
    "```",
    "\n",
    " ",
    "|",
    "|-|\n",
    ":-",
    "&lt;",
    "word",
]


@given(st.lists(st.sampled_from([*PIECES, "# ", "- ", "> ", "*", "\\", "secret", "\u202e"]), max_size=14).map("".join))
def test_rendered_markdown_has_no_link_or_foreign_tag_and_hides_no_word(text):
    for html in (render_markdown(text), render_inline(text)):
        parsed = ParsedHtml(html)
        assert parsed.tags <= HARMLESS
        assert {name for name, _ in parsed.attributes} <= {"start", "class"}
        assert "\u202e" not in parsed.text
        for word in ("secret", "http", "word"):
            assert parsed.text.count(word) == text.count(word)


@pytest.mark.parametrize("text", ["```secret\nsecret\n```", "|a|\n|-|\n|secret|secret|", "[x]: /secret 'secret'"])
def test_text_that_markdown_rendering_would_drop_is_shown(text):
    assert ParsedHtml(render_markdown(text)).text.count("secret") == 2


def test_the_queue_pages_and_filters(site):
    drafts = [build_draft(f"f{index}", score=-index) for index in range(27)]
    drafts.append(build_draft("g", scope=Scope("acme"), origin="feedback", why=Rationale(source_type="job"), score=-99))
    keys, client = [result.proposal_id for result in record_drafts(site.store, drafts)], site.client()
    assert list_row_ids(client.get("/")) + list_row_ids(client.get("/?page=2")) == keys
    assert list_row_ids(client.get("/?page=9")) == keys[25:]
    for query in ("department=(global)", "source=feedback:job", f"search={keys[-1]}"):
        assert list_row_ids(client.get(f"/?{query}")) == keys[-1:]
    assert "No proposal matches" in extract_text(client.get("/?kind=skill"))


def test_the_queue_offers_approval_only_where_it_shows_the_whole_text(site):
    plain = add_draft(site.store, "plain")
    add_draft(site.store, "long", body="word " * 200)
    add_draft(site.store, "risky", why=Rationale(warnings=["It deletes."]))
    add_draft(site.store, "retires", change={"supersedes": [plain]})
    approvals = re.findall(
        r'value="approve">\s*<input type="hidden" name="chosen" value="(\w+)', site.client().get("/").text
    )
    assert approvals == [plain]


def test_a_bulk_action_by_filter_decides_only_what_its_preview_showed(site):
    client = site.client()
    add_draft(site.store, "a", body="Shown.")
    add_draft(site.store, "b", card={"kind": "skill"})
    preview = client.get("/preview", params={"kind": "rule", "action": "approve", "every_match": "true"})
    assert ("Shown." in preview.text, list_exported(site.store)) == (True, [])
    add_draft(site.store, "c", body="Came later.")
    chosen = re.findall(r'name="chosen" value="([\w:]+)"', preview.text)
    assert "Approved: About a" in extract_text(client.post("/decide", data={"action": "approve", "chosen": chosen}))
    assert list_exported(site.store) == ["Shown."]


def test_a_rejected_edit_keeps_the_form_input(site):
    seen = get_proposal(site.store, add_draft(site.store, "a"))
    add_draft(site.store, "a", body="Changed meanwhile.")
    form = {"version": seen.version, "title": "Mine", "text": "An hour of work.", "and_approve": "true"}
    response = site.client().post(f"/proposals/{seen.proposal_id}/edit", data=form)
    assert (response.status_code, list_exported(site.store)) == (409, [])
    assert "An hour of work.</textarea>" in response.text
    assert "Changed meanwhile." in response.text


def test_the_library_shows_the_text_in_force_with_its_history_and_effect(curator, site):
    curator.sweep([mistaken_run(index) for index in range(3)])
    [row] = curator.pending()
    decisions.apply_decision(site.store, get_operator(), "approve", {row["proposal_id"]: None}, "seen it myself")
    curator.sweep([mistaken_run(3)])
    card = get_proposal(site.store, row["proposal_id"]).card
    decisions.edit_proposal(
        site.store, ADMIN, row["proposal_id"], card.model_copy(update={"body": "Not yet approved."}), None
    )
    library = extract_text(site.client("reviewer", SUPPORT).get("/library"))
    assert ("too few runs" in library, "seen it myself" in library, "Not yet approved." in library) == (
        True,
        True,
        False,
    )


def test_the_overview_counts_the_scope_and_says_what_was_not_read(curator, site):
    reviewer = site.client("reviewer", SUPPORT)
    assert "Nothing has been swept yet" in extract_text(reviewer.get("/overview"))
    curator.sweep([mistaken_run(index, day=f"2026-03-0{index + 1}") for index in range(3)])
    log = write_log(curator.logs / "sales.jsonl", [run("s", call("quote"), department="sales")])
    log.write_text(log.read_text() + "not a run\n")
    curator("sweep", curator.logs)
    department_text, company_text = (
        extract_text(reviewer.get("/overview")),
        extract_text(site.client().get("/overview")),
    )
    for expected in (
        "read everything",
        "spent on 3 runs",
        "3 of 6 calls failed",
        "Failures a day",
        "book_slot",
    ):
        assert expected in department_text
    assert "sales" not in department_text
    for expected in ("could not read everything", "spent on 4 runs", "1 unread record", "sales.jsonl:2"):
        assert expected in company_text


def test_a_chart_omits_empty_weeks_and_scales_stacks_to_the_peak():
    first, last = date(2026, 1, 5), date(2026, 3, 9)
    chart = charts.build_stacked_chart([{first: 1, last: 3}, {last: 1}])
    assert (chart.first, chart.last, chart.peak) == (first, last, 4)
    assert [(int(bar.x // 10), bar.y, bar.height) for bar in chart.bars] == [(0, 75, 25), (9, 25, 75), (9, 0, 25)]
    assert charts.build_stacked_chart([{}]) is None


def test_an_unknown_proposal_is_reported_as_not_found(site):
    assert "<h1>Not found</h1>" in site.client().get("/proposals/p00000000").text


def test_a_users_library_says_that_it_is_private(site):
    assert "No one else can see them here." in site.client("user", Scope("acme", user="u-1")).get("/library").text
