"""Effects and upkeep, through real sweeps. Each department of one history is one case."""

import json

import pytest

from curator_batch.library.maintenance.digest import build_digest_draft
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from tests.conftest import Curator
from tests.library.builders import (
    SUPPORT,
    Reviewer,
    build_fact,
    build_playbook,
    build_skill,
    format_day,
    read_all_text,
    write_skill,
)
from tests.logs import call, mistaken_run, run, shell, user


def build_booking_runs(department, offset, failing_count, total=200, **fields):
    def build_successful_run(run_id, **fields):
        return run(run_id, user("Book a visit"), call("book_slot", {"day": "2026-03-02"}), **fields)

    fields |= {"department": department, "day": format_day(offset)}
    return [
        (mistaken_run if index < failing_count else build_successful_run)(f"{offset}-{index}", **fields)
        for index in range(total)
    ]


def build_unrelated_runs(department, offset, total=60, **fields):
    return [
        run(f"other-{offset}-{index}", department=department, day=format_day(offset), **fields)
        for index in range(total)
    ]


def build_closing_runs(offset, successes):
    fields = {"department": "skilled", "day": format_day(offset), "model": "gpt-4o", "input_tokens": 1000 * successes}
    outcomes = ["success"] * successes + ["failure"] * (50 - successes)
    return [
        run(f"{offset}-{index}", call("close_visit"), outcome=item, **fields) for index, item in enumerate(outcomes)
    ]


AFTER = {
    "helped": build_booking_runs("helped", 20, 20),
    "useless": build_booking_runs("useless", 20, 62),
    "worse": build_booking_runs("worse", 20, 120),
    "returned": build_booking_runs("returned", 2, 0) + build_booking_runs("returned", 25, 7, 20),
    "retried": build_booking_runs("retried", 2, 0, task_id="one-task"),
    "unused": build_unrelated_runs("unused", 40),
    "skilled": build_closing_runs(3, 48),
    "unloaded": build_unrelated_runs("unloaded", 40, skills=["something-else"]),
}


@pytest.fixture(scope="module")
def measured_curator(tmp_path_factory):
    curator = Curator(tmp_path_factory.mktemp("effects"))
    with_rules = list(AFTER)[:6]
    curator.sweep(
        [item for name in with_rules for item in build_booking_runs(name, -5, 60)] + build_closing_runs(-5, 20)
    )
    curator("review", "bulk", "approve", "--kind", "rule", "--yes")
    with open_store(curator.settings) as store:
        for item, scope in ((build_playbook("close_visit"), "skilled"), (build_skill("never-loaded"), "unloaded")):
            Reviewer(store).approve(item.model_copy(update={"scope": Scope("acme", scope)}))
        Reviewer(store).approve(build_fact("A private fact.", scope=Scope("acme", "helped", user="u-1")))
    for department in AFTER:
        curator("export", tmp_path_factory.mktemp("export"), "--department", department)
    curator.sweep([item for runs in AFTER.values() for item in runs])
    return curator


def test_each_approved_item_gets_a_verdict(measured_curator):
    effects = {row["department"]: row for row in measured_curator.query("from effects")}
    assert {name: row["verdict"] for name, row in effects.items()} == {
        "helped": "helped",
        "useless": "no clear change",
        "worse": "worse",
        "returned": "helped",
        "retried": "too few runs",
        "unused": "too few runs",
        "skilled": "helped",
        "unloaded": "too few runs",
    }
    rule, playbook = effects["helped"], effects["skilled"]
    assert (rule["before_rate"], rule["after_rate"], rule["scope_after_rate"]) == (0.3, 0.1, 0.1)
    assert rule["change_low"] < -0.2 < rule["change_high"] < 0
    assert (playbook["measure"], playbook["before_rate"], playbook["after_rate"]) == ("success", 0.4, 0.96)
    assert playbook["change_low"] > 0 and playbook["after_cost_usd"] == pytest.approx(2.4 * playbook["before_cost_usd"])


def test_the_effects_command_prints_observational_verdicts(measured_curator):
    [row] = json.loads(measured_curator("effects", "--department", "helped", "--format", "json").stdout)
    assert (row["verdict"], row["after_occurrences"]) == ("helped", 200)
    shown = measured_curator("effects").stdout
    assert "30% of 200" in shown and "observational" in shown and "private" not in shown


def test_ineffective_items_are_reopened_or_proposed_for_retirement(measured_curator, tmp_path):
    upkeep = {row["department"]: row for row in measured_curator.pending() if row["origin"] == "upkeep"}
    assert set(upkeep) == {"useless", "worse", "returned", "unused", "unloaded"}
    assert [name for name, row in upkeep.items() if not row["title"].startswith("Retire")] == ["returned"]
    for name, copies in (("returned", 1), ("useless", 0)):
        measured_curator("review", "approve", upkeep[name]["proposal_id"])
        measured_curator("export", tmp_path / name, "--department", name)
        assert read_all_text(tmp_path / name).count("<!-- curator:p") == copies


def test_obsolete_maintenance_proposals_are_withdrawn(curator, reviewer):
    _, *facts = map(
        reviewer.approve,
        (build_skill("rare"), build_fact("One.", "1"), build_fact("Two.", "2"), build_fact("Three.", "3")),
    )
    curator("export", "output")
    curator.sweep(build_unrelated_runs("support", 40, skills=["something-else"]))
    assert sorted(row["title"] for row in curator.pending()) == ["Retire: A skill", "What this department knows"]
    reviewer.retire(facts[0])
    curator.sweep(build_unrelated_runs("support", 41, 1, skills=["rare"]))
    assert curator.pending() == []


def test_effects_work_before_the_first_sweep(curator, reviewer):
    reviewer.approve(build_fact("A fact."))
    assert "too few runs" in curator("effects").stdout


def test_a_skill_whose_runs_keep_failing_gets_each_pitfall_once(curator, tmp_path):
    write_skill(tmp_path / "library", "visits", "Look the visit up, then move it.")
    locked = {"outcome": "failure", "error": "the calendar is locked", "skills": ["visits"]}
    runs = [mistaken_run(index, skills=["plugin:visits"]) for index in range(3)] + [
        run(f"l{index}", **locked) for index in range(3)
    ]
    curator.sweep(runs, "--library", tmp_path / "library")
    patches = curator.pending()
    assert [row["target_skill"] for row in patches] == ["visits", "visits"]
    assert {("YYYY-MM-DD" in row["body"], "calendar is locked" in row["body"]) for row in patches} == {(1, 0), (0, 1)}


def test_overlapping_skills_are_merged(curator, reviewer, tmp_path, output_directory):
    shared = "Open the calendar.\nFind the guest by surname.\nOffer three free slots.\nConfirm by letter."
    write_skill(tmp_path / "library", "book", f"{shared}\nNote the wheelchair access.")
    write_skill(tmp_path / "library", "schedule", f"{shared}\nMind holidays.")
    write_skill(tmp_path / "library", "invoice", "Open the ledger.\nFind the guest by surname.\nAdd tax and print.")
    stock = "Count the shelves.\nWeigh the crates.\nOrder what is short."
    for name, user_text in (("stock", "Label the boxes twice."), ("stocktake", "Lock up.")):
        reviewer.approve(build_skill(name, f"{stock}\n{user_text}"))
    curator.sweep([run(1)], "--library", tmp_path / "library")
    assert sorted(row["target_skill"] for row in curator.pending()) == ["book", "stock"]
    curator("review", "bulk", "approve", "--yes")
    curator("export", output_directory, "--department", "support")
    assert sorted(path.parent.name for path in output_directory.rglob("SKILL.md")) == ["book", "stock"]
    assert all(
        read_all_text(output_directory).count(line) == 1
        for line in ("Confirm by", "Mind holidays.", "Weigh the", "Lock up.")
    )


def test_a_digest_replaces_its_facts_until_one_is_retired(curator, reviewer, output_directory):
    facts = ["Visits last an hour.", "The desk closes at six.", "Rooms are numbered by floor."]
    proposal_ids = [reviewer.approve(build_fact(text, text)) for text in facts[:2]]
    assert build_digest_draft(reviewer.store, SUPPORT) is None
    reviewer.approve(build_fact(facts[2], facts[2]))
    curator.sweep([run(1)])
    [digest] = curator.pending()
    assert reviewer.submit(build_digest_draft(reviewer.store, SUPPORT)) == digest["proposal_id"]
    reviewer.approve(digest["proposal_id"])
    curator("export", output_directory)
    assert [read_all_text(output_directory).count(text) for text in facts] == [1, 1, 1]
    reviewer.retire(proposal_ids[0])
    curator("export", output_directory)
    assert [text in read_all_text(output_directory) for text in facts] == [False, True, True]


def test_an_effect_is_measured_from_the_first_export(curator):
    curator.sweep(build_booking_runs("support", -5, 20, 40))
    curator("review", "bulk", "approve", "--yes")
    curator.sweep(build_booking_runs("support", 20, 0, 40))
    [effect] = curator.query("from effects")
    assert (effect["exported_at"], effect["before_occurrences"], effect["after_occurrences"]) == (None, 80, 0)
    assert "not exported yet" in curator("effects").stdout
    curator("export", "output")
    curator("sweep", curator.logs)
    [effect] = curator.query("from effects")
    assert (effect["verdict"], effect["before_rate"], effect["after_rate"]) == ("helped", 0.5, 0)


def test_a_promoted_item_keeps_its_measurement(curator):
    curator.sweep(build_booking_runs("support", -5, 30, 50) + build_booking_runs("sales", -5, 0, 300))
    [rule] = curator.pending()
    curator("review", "approve", rule["proposal_id"])
    curator("export", "output")
    curator("review", "promote", rule["proposal_id"], "--to", "global")
    curator.sweep(build_booking_runs("support", 20, 2, 50) + build_booking_runs("sales", 20, 0, 300))
    [effect] = json.loads(curator("effects", "--department", "support", "--format", "json").stdout)
    assert (effect["verdict"], effect["before_rate"], effect["promoted_from"]) == ("helped", 0.6, rule["proposal_id"])
    assert curator.pending() == []


def test_an_instruction_is_measured_by_how_often_users_repeat_it(curator):
    def build_runs(offset, repeating_count):
        events = [user("Fix the build"), shell("ls"), user("Never push directly to the release branch."), shell("ls")]
        return [
            run(f"{offset}-{index}", *events[: 4 if index < repeating_count else 2], day=format_day(offset))
            for index in range(40)
        ]

    curator.sweep(build_runs(-5, 24))
    curator("review", "bulk", "approve", "--yes")
    curator("export", "output")
    curator.sweep(build_runs(5, 2))
    [effect] = curator.query("select measure, verdict, before_rate, after_rate from effects")
    assert list(effect.values()) == ["repetition", "helped", 0.6, 0.05]


def test_the_budget_basis_notes_a_card_that_costs_more_than_it_saves(curator):
    usage = {"model": "gpt-4o", "input_tokens": 3000, "output_tokens": 10}
    curator.sweep(build_booking_runs("rare", -5, 3, 200, **usage) + build_booking_runs("frequent", -5, 3, 3, **usage))
    notes = {row["department"]: "more to carry" in row["budget_basis"] for row in curator.pending()}
    assert notes == {"rare": True, "frequent": False}


def test_a_merge_keeps_the_better_supported_skill_and_repeats_no_step(curator, reviewer):
    steps = ["find_guest", "get_visit", "free_slots", "hold_slot", "move_visit"]
    for name, tools, support in (("move", steps, 9), ("greet", ["greet_guest", *steps], 3)):
        body = "\n".join(f"{number}. Call `{tool}`." for number, tool in enumerate(tools, 1))
        skill = build_skill(name, body, scope=Scope("acme", "support", "shop"))
        reviewer.approve(skill.model_copy(update={"support": support}))
    curator.sweep([run(1)])
    [merge] = curator.pending()
    assert (merge["target_skill"], merge["body"].count("Call"), "applies only" in merge["body"]) == ("move", 6, False)
