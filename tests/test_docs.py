import re
from pathlib import Path

import pytest

from curator_batch.demo import write_samples
from docs.generate import render_pages
from tests.logs import run, shell

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_generated_pages_are_fresh():
    for name, text in render_pages().items():
        assert (ROOT / "docs" / name).read_text(encoding="utf-8") == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_every_query_for_analysts_finds_something_in_the_demo(curator):
    write_samples(curator.logs)
    curator("sweep", curator.logs)
    rules = [row["proposal_id"] for row in curator.pending() if row["kind"] == "rule"]
    curator("review", "approve", rules[0])
    curator("review", "reject", rules[1], "--reason", "Known already")
    curator("sweep", curator.logs)
    queries = re.findall(r"```sql\n(.*?)```", (ROOT / "docs" / "analysing.md").read_text(encoding="utf-8"), re.S)
    assert len(queries) >= 10
    assert [query for query in queries if not curator.query(query)] == []


def test_the_mined_card_in_the_readme_is_what_the_template_writes(curator):
    mistake = shell("gh pr diff 7 --stat", "unknown flag: --stat", 1)
    curator.sweep([run(number, mistake, shell("gh pr diff 7 --name-only")) for number in range(3)])
    [card] = curator.pending()
    readme = PAGES[0].read_text(encoding="utf-8").replace("\n>", " ").replace("**", "")
    assert " ".join(f"{card['title']} {card['body']}".split()) in " ".join(readme.split())
