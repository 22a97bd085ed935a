import json
import random
import re

import duckdb
import pytest
from markdown_it import MarkdownIt

from tests.logs import call, mistaken_run, run, shell, user

USD_PER_INPUT_TOKEN = {"claude-sonnet-4-5": 3e-6, "gpt-4o": 2.5e-6, "gpt-4o-mini": 0.15e-6}


def get_report(curator, *flags):
    return json.loads(curator("report", "--format", "json", *flags).stdout)


def build_run(run_id, day, *failing_tools, **fields):
    failures = [call(tool, output=f"Error: {tool} has no such record", is_error=True) for tool in failing_tools]
    defaults = {"model": "gpt-4o", "input_tokens": 9000, "output_tokens": 0}
    return run(run_id, user("Help"), call("greet"), *failures, day=f"2026-03-{day:02}", **defaults | fields)


def test_every_breakdown_adds_up_to_the_logs_and_the_tables(curator):
    generator = random.Random(16)
    runs = [
        build_run(
            index,
            generator.randint(1, 20),
            *generator.sample(["find", "book", "refund", "mail"], generator.randint(0, 2)),
            project=generator.choice([None, "shop", "billing", "docs"]),
            workflow=generator.choice([None, "refund", "booking", "greeting"]),
            model=generator.choice(list(USD_PER_INPUT_TOKEN)),
            input_tokens=generator.randrange(1000, 90_000),
        )
        for index in range(80)
    ]
    curator.sweep(runs)
    report = get_report(curator, "--limit", 2)

    costs = [logged["input_tokens"] * USD_PER_INPUT_TOKEN[logged["model"]] for logged in runs]
    event_counts = [len(logged["events"]) for logged in runs]  # also the request counts
    waste = sum(cost * (count - 2) / count for cost, count in zip(costs, event_counts, strict=True))
    for rows in ([report["total"]], *report["usage"].values(), report["days"]):
        assert sum(row["cost_usd"] for row in rows) == pytest.approx(sum(costs))
        assert sum(row["waste_usd"] for row in rows) == pytest.approx(waste)
    assert [len(report["usage"]["model"]), len(report["error_types"])] == [3, 3]
    assert sum(row["waste_usd"] for row in report["error_types"]) == pytest.approx(waste)
    for table in ("failures", "calls where waste_kind is not null"):
        assert curator.query(f"select sum(est_cost_usd) as usd from {table}") == [{"usd": pytest.approx(waste)}]


def test_a_failure_rate_states_how_many_outcomes_are_known(curator):
    curator.sweep([run(index, outcome="failure" if index < 2 else "unknown") for index in range(11)])
    markdown = curator("report").stdout
    assert "11 runs" in markdown
    assert "Failed runs: 2 of 2 known" in markdown
    assert "Spend: unknown" in markdown


def test_new_rising_and_gone_errors_name_their_day_and_model(curator):
    runs = []
    for day in range(1, 15):
        for index in range(6):
            model = "gpt-4o-mini" if day >= 10 and index < 4 else "gpt-4o"
            tools = (
                ["steady"] * (index == 0) + ["fixed"] * (day < 6 and index < 3) + ["fresh"] * (day >= 12 and index == 5)
            )
            tools += ["worse"] * (model == "gpt-4o-mini" or (day, index) == (2, 0))
            runs.append(build_run(f"{day}-{index}", day, *tools, model=model))
    curator.sweep(runs)
    changes = {
        row["tool"]: (row["trend"], row["since_day"], row["since_model"]) for row in get_report(curator)["changes"]
    }
    assert changes == {
        "worse": ("rising", "2026-03-10", "gpt-4o-mini"),
        "fixed": ("gone", "2026-03-06", None),
        "fresh": ("new", "2026-03-12", None),
    }


def test_more_runs_at_the_same_failure_rate_are_no_change(curator):
    curator.sweep([build_run(index, 2 if index < 8 else 10, *["find"] * (index % 2)) for index in range(60)])
    assert get_report(curator)["changes"] == []


def test_a_failure_links_to_its_card_with_the_current_status(curator):
    curator.sweep([*(mistaken_run(index) for index in range(3)), build_run("alone", 2, "refund")])
    [proposal] = curator.pending()
    curator("review", "approve", proposal["proposal_id"])
    report = get_report(curator)
    statuses = {row["tool"]: [card["status"] for card in row["cards"]] for row in report["error_types"]}
    assert statuses == {"book_slot": ["approved"], "refund": []}
    assert [row["tool"] for row in report["uncovered"]] == ["refund"]
    assert (
        f"[{proposal['title']} (approved)](http://127.0.0.1:8377/proposals/{proposal['proposal_id']})"
        in curator("report").stdout
    )


def test_filters_select_runs_and_one_that_matches_nothing_is_an_error(curator):
    assert "swept" in curator("report", ok=False).stderr
    curator.sweep([build_run(1, 1, project="shop"), build_run(2, 1), build_run(3, 1, department="sales")])
    counts = [
        get_report(curator, *flags)["total"]["item_count"]
        for flags in ([], ["--project", "shop"], ["--department", "support"])
    ]
    assert counts == [3, 1, 2]
    assert "--project 'shpo'" in curator("report", "--project", "shpo", ok=False).stderr


def test_tables_from_before_the_upgrade_require_a_sweep(curator):
    curator.sweep([build_run(1, 1)])
    with duckdb.connect(curator.settings.home_paths.tables) as connection:
        connection.execute("alter table runs drop column est_waste_usd")
    assert "run `curator sweep`" in curator("report", ok=False).stderr


def test_log_text_is_escaped_and_the_html_file_has_no_external_resources(curator):
    text = "<marquee> | ![x](//example.com) *a* `"
    curator.sweep([build_run(1, 1, text, project=text, workflow=text, agent=text, model=text)])
    rendered = MarkdownIt().enable("table").render(curator("report").stdout)
    html = curator("report", "--format", "html").stdout
    for document in (rendered, html):
        assert "&lt;marquee&gt; | ![x](//example.com) *a*" in document
        assert not re.search(r"<(marquee|img|script|link|em)\b", document)
        assert {url[:22] for url in re.findall(r'href="(.*?)"', document)} == {"http://127.0.0.1:8377/"}
    assert html.count("<svg") == 2


def test_status_links_the_best_shared_cards_of_the_last_sweep_only(curator):
    note = {"type": "memory", "text": "I prefer short answers", "personal": True}
    curator.sweep([mistaken_run(f"old-{index}") for index in range(3)])
    runs = [
        mistaken_run(f"{tool}-{index}", department=f"team-{tool}") for tool in range(4) for index in range(3 + tool)
    ]
    curator.sweep([*runs, run("private", note, user="uma")])
    cards = json.loads(curator("status", "--format", "json").stdout)["new_cards"]
    assert [card["proposal_id"] for card in cards] == [row["proposal_id"] for row in curator.pending()[:1:-1]]
    curator("sweep", curator.logs)
    assert "New:" not in curator("status").stdout


def test_a_failing_instruction_is_listed_with_its_correction(curator, tmp_path):
    instructions = tmp_path / "AGENTS.md"
    instructions.write_text("# Tests\n\nRun `pytest tests/unit`.\n")
    failure = shell("pytest tests/unit", "bash: pytest: command not found", 127)
    events = (user("Test it"), failure, shell("uv run pytest tests/unit", "3 passed in 0.1s"))
    curator.sweep([run(index, *events, project="shop") for index in range(3)], "--library", instructions)
    [finding] = get_report(curator)["instructions"]
    assert (finding["line"], finding["status"], len(finding["cards"])) == (3, "failing", 1)
    assert "| failing | 3 | `uv run pytest tests/unit` |" in curator("report").stdout
    assert "Cost a week" in curator("report", "--format", "html").stdout
