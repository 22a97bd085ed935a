"""From logs to the library and back again, through the command line."""

import json
import random
import re
from itertools import product

import pytest

from tests.library.builders import format_day, read_all_text
from tests.logs import call, mistaken_run, run, shell, user


def list_proposals(curator, *flags):
    return json.loads(curator("review", "list", "--status", "all", "--format", "json", *flags).stdout)


def build_visit_run(run_id, goal="move_visit", **fields):
    found = call("find_guest", {"name": "Kim"}, '{"guest_id": "g-1041"}')
    visit = call("get_visit", {"guest_id": "g-1041"}, '{"visit_id": "v-2077"}')
    return run(run_id, user("Kim here, about my visit"), found, visit, call(goal, {"visit_id": "v-2077"}), **fields)


def build_failing_run(run_id, tool, **fields):
    """Return a run that fails and recovers. The valid values are specific to `tool`, so each gives its own lesson."""
    error = f"Error: invalid mode; must be one of: {tool}_now, {tool}_later"
    failed = call(tool, {"mode": "soon"}, error, is_error=True)
    return run(run_id, user("Please help"), failed, call(tool, {"mode": f"{tool}_now"}), **fields)


def build_memory_event(text, personal=False):
    return {"type": "memory", "text": text, "personal": personal}


def test_decisions_and_exports_stay_consistent_over_thirty_sweeps(curator, output_directory):
    tools = ["book_slot", "hold_room", "order_meal", "plan_route", "rent_bike"]
    first_night = dict(zip(tools, (0, 0, 2, 9, 18), strict=True))
    generator, approved, ids = random.Random(5), {}, {}
    for night in range(30):
        date_fields = {"day": format_day(night - 31)}
        active = [tool for tool in tools if night >= first_night[tool]]
        runs = [
            build_failing_run(f"{night}-{tool}", tool, **date_fields) for tool in active if generator.random() < 0.8
        ]
        curator.sweep([*runs, build_visit_run(f"{night}-visit", outcome="success", **date_fields)])

        cards = list_proposals(curator)
        for lesson in [*tools, "move_visit"]:
            matching = [card for card in cards if lesson in card["body"]]
            assert len(matching) <= 1, f"night {night}: {lesson} twice"
            assert all(ids.setdefault(lesson, card["proposal_id"]) == card["proposal_id"] for card in matching)
        assert len(cards) == len(ids)
        for card in cards:
            proposal_id = card["proposal_id"]
            if proposal_id in approved:
                assert card["body"] == approved[proposal_id] and card["status"] in ("approved", "retired")
            elif proposal_id == ids.get("hold_room"):
                if card["decided_at"] is None:
                    curator("review", "reject", proposal_id, "--reason", "the desk is being replaced")
                else:
                    assert card["status"] == "rejected"
            elif proposal_id != ids.get("rent_bike"):
                curator("review", "approve", proposal_id)
                approved[proposal_id] = card["body"]
        if night == 20:
            curator("review", "retire", ids["book_slot"])

        curator("export", output_directory)
        in_force = {
            proposal_id: body for proposal_id, body in approved.items() if night < 20 or proposal_id != ids["book_slot"]
        }
        assert [read_all_text(output_directory).count(body) for body in approved.values()] == [
            proposal_id in in_force for proposal_id in approved
        ]
        assert "hold_room" not in read_all_text(output_directory) and "rent_bike" not in read_all_text(output_directory)
    assert len(ids) == 6 and len(approved) == 4 and "book_slot" not in read_all_text(output_directory)


def test_an_exported_library_is_not_learned_again(curator, new_curator, output_directory):
    missing = shell("jq . a.json", "bash: jq: command not found", 127)
    runs = [
        item
        for index, department in product(range(4), ("support", "sales"))
        for item in (
            mistaken_run(f"m{index}", department=department, project="shop"),
            build_visit_run(f"v{index}", outcome="success", department=department),
            build_visit_run(f"c{index}", "cancel_visit", outcome="success", department=department),
            run(f"k{index}", missing, build_memory_event("Refunds need a second approver"), department=department),
            run(f"n{index}", build_memory_event("The desk closes at six on Fridays"), department=department),
        )
    ]
    curator.sweep(runs)
    lessons = curator.pending()
    assert {row["kind"] for row in lessons} == {"rule", "skill", "knowledge"}
    sales_titles = [row["title"] for row in lessons if row["department"] == "sales"]
    curator("review", "bulk", "approve", "--department", "support", "--yes")
    curator("export", output_directory)

    fresh = new_curator()
    fresh("sweep", curator.logs, "--library", output_directory)
    assert [(row["department"], row["title"]) for row in fresh.pending()] == [
        ("sales", title) for title in sales_titles
    ]
    assert len(fresh.query("from patterns where held_back_reason like 'covered by%'")) == len(lessons) - len(
        sales_titles
    )

    # A copy of the Markdown alone is recognised by its text.
    (output_directory / ".curator-export.json").unlink()
    fresh = new_curator()
    fresh("sweep", curator.logs, "--library", output_directory)
    assert fresh.pending() == []


def test_a_reworded_export_is_recognized_by_fingerprint(curator, new_curator, output_directory):
    curator.sweep([mistaken_run(index) for index in range(3)])
    [rule] = curator.pending()
    curator("review", "edit", rule["proposal_id"], "--title", "Dates", "--body", "Year first, always.", "--approve")
    curator("export", output_directory)
    fresh = new_curator()
    fresh("sweep", curator.logs, "--library", output_directory)
    assert fresh.pending() == []


@pytest.mark.parametrize("seed", range(2))
def test_tenants_are_isolated(curator, tmp_path, seed):
    """Check scopes with the same patterns and distinct markers: `zz` and a letter for company, department and user."""
    generator, runs = random.Random(seed), []
    tenants = list(product("ab", "cdg"))  # `g` has no department, so its items are global
    for company, department in tenants:
        fields = {"company": company, "department": None if department == "g" else department}
        marker = f"zz{company}{department}"
        for index in range(generator.randint(3, 5)):
            user_name = generator.choice("uv")
            edit = {"type": "prompt_edit", "agent": "mailer", "field": "tone", "text": f"Sign as {marker}{user_name}"}
            events = (
                build_memory_event(f"I like {marker}{user_name} tea", True),
                build_memory_event(f"The {marker} desk shuts early"),
                edit,
            )
            runs += [
                build_failing_run(f"{marker}-{index}", f"book_{marker}", user=user_name, **fields),
                build_failing_run(f"{marker}-same-{index}", "hold_room", user=user_name, **fields),
                run(f"{marker}-note-{index}", *events, user=user_name, outcome="success", **fields),
            ]
        runs += [
            build_failing_run(f"{marker}-few-{index}", "rent_bike", **fields)
            for index in range(generator.randint(1, 2))
        ]
    generator.shuffle(runs)
    curator.configure("capture_prompt_edits = true")
    curator.sweep(runs[::2])
    curator.sweep(runs[1::2])
    for flags in ([], ["--user", "u"], ["--user", "v"]):
        curator("review", "bulk", "approve", "--yes", *flags)
    curator.sweep([])  # upkeep and effects now see what was approved

    def extract_markers(value):
        return set(re.findall(r"zz[a-z]+", json.dumps(value)))

    for user_name in ("", "u", "v"):
        for card in list_proposals(curator, *["--user", user_name] * bool(user_name)):
            marker = f"zz{card['company']}{card['department'] or 'g'}"
            assert (
                extract_markers(card)
                and extract_markers(card) <= {marker, marker + user_name}
                and "rent_bike" not in card["body"]
            )
    for row in curator.query(
        "select p.company, p.department, e.run_id from proposals p join evidence e using (proposal_id)"
    ):
        assert extract_markers(row) == {f"zz{row['company']}{row['department'] or 'g'}"}
    tables = [row["name"] for row in curator.query("show tables")]
    published = curator.query(" union all ".join(f"select t::varchar from {name} t" for name in tables))
    assert {"effects", "decisions"} <= set(tables) and {len(marker) for marker in extract_markers(published)} == {4}

    all_markers = extract_markers(runs)
    for (company, department), user_name in product(tenants, ("", "u", "v")):
        directory = tmp_path / f"{company}{department}{user_name}-export"
        flags = ["--company", company, "--department", department.strip("g"), *["--user", user_name] * bool(user_name)]
        curator("export", directory, *flags)
        visible = {f"zz{company}{part}{owner}" for part in (department, "g") for owner in ("", user_name)}
        assert extract_markers(read_all_text(directory)) == visible & all_markers
