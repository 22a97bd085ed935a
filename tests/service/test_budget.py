import json

import pytest

from curator_batch.prices import calculate_price, find_model
from curator_batch.review.storage.store import open_store
from curator_batch.service.budget import estimate_weekly_budget
from tests.logs import call, mistaken_run, run, user

MODEL = "gpt-4o"


def build_two_weeks_of_runs(department, count, **fields):
    days = ("2026-03-01", "2026-03-07", "2026-03-14")
    return [
        mistaken_run(f"{department}-{index}", day=days[index % 3], department=department, model=MODEL, **fields)
        for index in range(count)
    ]


def get_budget(curator):
    found = json.loads(curator("budget", "--format", "json").stdout)
    return {line["department"]: line for line in found["departments"]} | {"total": found["total"]}


def test_before_any_sweep_amounts_are_unknown_not_zero(curator):
    assert set(get_budget(curator)["total"].values()) == {None}
    assert "unknown" in curator("budget").stdout


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_without_a_model_only_the_approved_library_has_a_cost(curator, database, request):
    if database == "postgresql":
        curator.configure(f'review_url = "{request.getfixturevalue("postgres_url")}"')
    curator.sweep(
        [
            *build_two_weeks_of_runs("sales", 6, input_tokens=9000),
            *build_two_weeks_of_runs("support", 12, input_tokens=9000),
        ]
    )
    before = get_budget(curator)
    assert [before[name]["weekly_runs"] for name in ("sales", "support", "total")] == [3, 6, 9]
    assert (before["total"]["total_usd"], before["total"]["spent_usd"]) == (0, None)
    assert before["support"]["waste_usd"] == pytest.approx(2 * before["sales"]["waste_usd"], rel=0.01)

    rule = curator.pending()[0]
    curator("review", "approve", rule["proposal_id"])
    after = get_budget(curator)
    assert after["support"]["total_usd"] == 0
    assert after["sales"]["library_usd"] == pytest.approx(rule["est_weekly_cost_usd"], rel=0.01)
    assert after["sales"]["library_usd"] == pytest.approx(
        after["sales"]["library_tokens"] * calculate_price(find_model(MODEL), 1, 0), 0.01
    )
    assert after["total"]["total_usd"] == after["sales"]["library_usd"] > 0


def test_a_company_wide_item_counts_in_every_department_of_its_company(curator):
    curator.sweep(
        [
            *build_two_weeks_of_runs(None, 3),
            *build_two_weeks_of_runs("sales", 6),
            *build_two_weeks_of_runs("abroad", 3, company="other"),
        ]
    )
    [rule] = [item for item in curator.pending() if item["scope"] == "global"]
    curator("review", "approve", rule["proposal_id"])

    found = get_budget(curator)
    assert found["sales"]["library_usd"] == pytest.approx(2 * found[None]["library_usd"])
    assert found["abroad"]["library_usd"] == 0 < found["sales"]["library_usd"]


def test_the_total_includes_only_visible_departments(curator):
    curator.sweep([*build_two_weeks_of_runs("sales", 6), *build_two_weeks_of_runs("support", 12)])
    with open_store(curator.settings) as store:
        found = estimate_weekly_budget(curator.settings, store, lambda scope: scope.department == "sales")

    assert ([line.department for line in found.departments], found.total.weekly_runs) == (["sales"], 3)


def test_a_skill_costs_the_same_on_its_card_and_in_the_budget(curator):
    steps = [
        user("Book a room for ann@example.com"),
        call("find_guest", {"email": "ann@example.com"}, '{"guest_id": "guest_48213"}'),
        call("find_room", {"guest_id": "guest_48213"}, '{"room_id": "room_90412"}'),
        call("book_room", {"guest_id": "guest_48213", "room_id": "room_90412"}),
    ]
    days = ("2026-03-01", "2026-03-07", "2026-03-14")
    booked = [
        run(index, *steps, outcome="success", task_id=f"t{index % 6}", day=days[index % 3], model=MODEL)
        for index in range(12)
    ]
    curator.sweep(
        [*booked, *(run(f"other-{index}", call(f"tool_{index}"), model=MODEL, day=days[0]) for index in range(20))]
    )
    [skill] = curator.pending()
    curator("review", "approve", skill["proposal_id"])
    assert (skill["kind"], skill["support"]) == ("skill", 6)
    assert get_budget(curator)["total"]["library_usd"] == pytest.approx(skill["est_weekly_cost_usd"], rel=0.001)
    curator("backfill", curator.logs, "--from", "2001-01-01", "--to", "2001-01-31")
    assert get_budget(curator)["total"]["library_usd"] == pytest.approx(skill["est_weekly_cost_usd"], rel=0.001)
