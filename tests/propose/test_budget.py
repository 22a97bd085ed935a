import json

import pytest

from curator_batch.prices import calculate_price, find_model
from tests.logs import call, mistaken_run, run

MODEL = "claude-sonnet-4-5"


def test_weekly_amounts_follow_from_the_logged_tokens_and_days(curator):
    days = ("2026-03-01", "2026-03-07", "2026-03-14")
    curator.sweep([mistaken_run(day, day=day, model=MODEL, input_tokens=30_000, output_tokens=300) for day in days])
    [proposal] = curator.pending()
    # Each run is three requests: two calls and a reply. One call in each was wasted, over two weeks.
    assert proposal["est_weekly_waste_usd"] == pytest.approx(
        3 * calculate_price(find_model(MODEL), 10_000, 100) / 2, rel=1e-3
    )
    assert proposal["est_weekly_cost_usd"] == pytest.approx(
        9 * calculate_price(find_model(MODEL), proposal["est_tokens"], 0) / 2, rel=1e-3
    )
    assert proposal["est_draft_usd"] > 0
    assert proposal["budget_basis"].startswith("3 runs over 14 days")
    assert "estimated" not in proposal["budget_basis"]


def test_the_basis_says_what_was_assumed(curator):
    curator.sweep([mistaken_run(n, day=None, model="home-made") for n in range(3)])
    [proposal] = curator.pending()
    assert proposal["est_weekly_waste_usd"] > 0
    assert all(words in proposal["budget_basis"] for words in ("one week", f"priced as {MODEL}", "text length"))


def test_an_unknown_waste_is_not_zero(curator):
    curator.sweep([mistaken_run(index, input_tokens=0, output_tokens=0) for index in range(3)])
    [proposal] = curator.pending()
    assert proposal["est_weekly_waste_usd"] is None
    assert proposal["est_weekly_cost_usd"] > 0


def test_a_long_run_is_priced_by_the_request_and_not_at_long_context_rates(curator):
    curator.sweep([mistaken_run(1, model=MODEL, input_tokens=450_000, output_tokens=0)])
    assert curator.query("select cost_usd from runs")[0]["cost_usd"] == pytest.approx(
        3 * calculate_price(find_model(MODEL), 150_000, 0)
    )


def test_all_proposals_together_cost_at_most_what_their_runs_spent(curator):
    texts = ("Refunds over 500 need a second approver", "Exports time out on large files", "Quote prices with tax")
    feedback = [{"type": "feedback", "source": "review", "subject": text[:6], "text": text} for text in texts]
    curator.sweep([run(1, *feedback, model=MODEL, input_tokens=10, output_tokens=0)])
    weekly_spend = 7 * curator.query("select sum(cost_usd) as usd from runs")[0]["usd"]
    proposals = curator.pending()
    assert sum(proposal["est_weekly_cost_usd"] for proposal in proposals) == pytest.approx(weekly_spend, rel=1e-3)
    assert ["scaled down" in proposal["budget_basis"] for proposal in proposals] == [True] * 3
    for proposal in proposals:
        curator("review", "approve", proposal["proposal_id"])
    assert json.loads(curator("budget", "--format", "json").stdout)["total"]["library_usd"] == pytest.approx(
        weekly_spend
    )


def test_a_card_that_rests_on_no_failure_is_not_charged_with_its_runs_failures(curator):
    note = {"type": "feedback", "source": "incident", "text": "Refunds over 500 need a second approver"}
    failure = call("refund", output="Error: no such order", is_error=True)
    curator.sweep([run(1, failure, note, model=MODEL, input_tokens=9000, output_tokens=90)])
    [proposal] = curator.pending()
    assert not proposal["est_weekly_waste_usd"]


def test_weekly_amounts_of_a_project_do_not_depend_on_other_projects(curator):
    curator.sweep([mistaken_run(index, project="shop", model=MODEL, input_tokens=30_000) for index in range(3)])
    query = "select est_weekly_cost_usd, est_weekly_waste_usd from proposals where project = 'shop'"
    [expected] = curator.query(query)
    curator.sweep([run("other", call("greet"), project="docs", day="2026-04-20")])
    assert curator.query(query) == [expected]
