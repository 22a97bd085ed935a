import re
from html import unescape

from curator_batch.scope import Scope
from tests.logs import call, mistaken_run, run


def test_every_row_opens_its_failures_and_their_card(curator, site):
    curator.sweep([mistaken_run(index, project="shop", model="gpt-4o", agent="desk") for index in range(3)])
    [proposal] = curator.pending()
    client = site.client()
    urls = list(map(unescape, re.findall(r'href="(/overview/failures.*?)"', client.get("/overview").text)))
    assert {re.search(r"by=(\w+)", url)[1] for url in urls} == {
        "error_type",
        "project",
        "model",
        "agent_version",
        "workflow",
    }
    for url in urls:
        html = client.get(url).text
        assert "3 failures" in html
        assert html.count(f'href="/proposals/{proposal["proposal_id"]}"') == 3


def test_failures_are_paged_and_limited_to_the_reviewers_department(curator, site):
    failure = call("quote", output="Error: no such price list", is_error=True)
    curator.sweep([*(run(index, failure, department="sales") for index in range(60)), mistaken_run("own")])
    query = {"by": "project", "key": "", "department": "sales"}
    pages = [site.client().get("/overview/failures", params=query | {"page": page}).text for page in (1, 2)]
    assert len({run_id for html in pages for run_id in re.findall(r", run (\w+)", html)}) == 60
    html = site.client("reviewer", Scope("acme", "support")).get("/overview/failures", params=query).text
    assert re.findall(r", run (\w+)", html) == ["own"]
    assert ", run " not in site.client("admin", Scope("rival")).get("/overview/failures", params=query).text


def test_the_overview_shows_a_decision_at_once(curator, site):
    curator.sweep([mistaken_run(index) for index in range(3)])
    assert "(pending)" in site.client().get("/overview").text
    curator("review", "approve", curator.pending()[0]["proposal_id"])
    assert "(approved)" in site.client().get("/overview").text
