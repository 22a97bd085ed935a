"""Claims about failures: what each scenario teaches, and what only looks like a lesson."""

import json
import random

import pytest

from curator_batch.claims import ArgumentConstraint, EnvironmentFact, Precondition, Substitution
from curator_batch.detectors.failures import detect_failure_claims
from curator_batch.detectors.states import detect_failing_states
from curator_batch.rendering import render_claim
from tests.conftest import Curator
from tests.detectors.scenarios import detect_scenario_claims, repeat_run
from tests.logs import call, mistaken_run, run, shell, user

EDIT = call("Edit", {"file_path": "notes.md"})


def fail(tool, arguments, message):
    return call(tool, arguments, message, is_error=True)


def vary_runs(build_events, times=4, **fields):
    return [log for number in range(times) for log in repeat_run(*build_events(number), times=1, **fields)]


def renew_loan(number):
    status = "overdue" if number % 4 == 0 else "open"
    loan = {"loan_id": f"L{number}07"}
    lookup = call("get_loan", loan, json.dumps({**loan, "status": status}))
    return [
        lookup,
        fail("renew_loan", loan, "Error: not possible") if status == "overdue" else call("renew_loan", loan),
    ]


def waive_fee(number):
    tier, card = ["guest", "member"][number % 2], {"card_id": f"C{number}07"}
    is_waived = tier == "member" or number % 3 > 0
    events = [call("get_card", card, json.dumps({**card, "tier": tier})), *[call("waive_fee", card)] * is_waived]
    return run(f"w{number}", *events, outcome="failure" if is_waived and tier == "guest" else "success")


def ship_parcel(number):
    if number % 5 == 0:
        return [fail("ship_parcel", {"region": "north", "label": f"AB-{number}"}, "Error: route is closed")]
    return [call("ship_parcel", {"region": "south", "label": str(1000 + number)})]


def search_books(query, is_found=True, **filters):
    arguments = {"query": query, **filters}
    return call("search_books", arguments) if is_found else fail("search_books", arguments, "Error: No books found.")


def install_program(number):
    commands = ["git stash"] * (number == 0) + ["apt-get update"] * (number < 2) + ["apt-get install -y jq"]
    return [shell("jq . a.json", "bash: jq: command not found", 127), *map(shell, commands), shell("jq . a.json")]


ESCALATED = call("exec_command", {"cmd": "git fetch", "sandbox_permissions": "require_escalated"}, exit_code=0)
LESSONS = {
    "layout": (
        (ArgumentConstraint, "form", "day", ("layout:YYYY-MM-DD",)),
        repeat_run(fail("book", {"day": "03/02/2026"}, "Error: bad format"), call("book", {"day": "2026-03-02"})),
    ),
    "type": (
        (ArgumentConstraint, "type", "tags", ("array",)),
        repeat_run(fail("label", {"tags": "a"}, "Error: cannot append"), call("label", {"tags": ["a"]})),
    ),
    "required": (
        (ArgumentConstraint, "type", "branch", ("string",)),
        repeat_run(fail("hold", {}, "Error: branch is required"), call("hold", {"branch": "east"})),
    ),
    "choices": (
        (ArgumentConstraint, "listed", "shelf", ("New", "On Loan")),
        repeat_run(fail("move", {"shelf": "Lent Out"}, "Error: shelf must be one of: 'New', 'On Loan'"))
        + repeat_run(call("move", {"shelf": "New"})),
    ),
    "state": ((Precondition, "field", "loan_id", ("open",)), vary_runs(renew_loan, times=40)),
    "directory": (
        (Precondition, "folder", "", (".",)),
        repeat_run(
            shell("cd web && git add web/a.ts", "fatal: pathspec 'web/a.ts' did not match any files", 128),
            shell("git add web/a.ts"),
        ),
    ),
    "earlier step": (
        (Precondition, "before", "open_session", ("yes",)),
        repeat_run(fail("export", {}, "Error: no session"), call("open_session"), call("export")),
    ),
    "flag": (
        (Substitution, "flag", "--tree", ("absent",)),
        repeat_run(shell("helm list --tree", "Error: unknown flag: --tree", 1), shell("helm list")),
    ),
    "launcher": (
        (Substitution, "launch", "", ("poetry run",)),
        repeat_run(shell("pytest", "bash: pytest: command not found", 127), EDIT, shell("poetry run pytest")),
    ),
    "other tool": (
        (Substitution, "instead", "find_reader_by_card", ("find_reader_by_card",)),
        repeat_run(fail("find_reader_by_phone", {}, "Error: no such reader"), call("find_reader_by_card")),
    ),
    "sandbox": (
        (EnvironmentFact, "setting", "escalated", ("yes",)),
        repeat_run(
            call("exec_command", {"cmd": "git fetch"}, "error: cannot open lock: Operation not permitted", exit_code=1),
            ESCALATED,
        ),
    ),
    "dropped filter": (
        (Substitution, "omitted", "year", ("yes",)),
        repeat_run(search_books("river", year=1990, is_found=False), search_books("river"))
        + repeat_run(search_books("river", year=2001), times=9)
        + repeat_run(call("list_shelves"), search_books("lake", is_found=False), times=2),
    ),
    "shorter query": (
        (Substitution, "shortened", "query", ("yes",)),
        repeat_run(search_books("old man river", is_found=False), search_books("old man")),
    ),
    "installation": (
        (EnvironmentFact, "before", "apt-get install", ("yes",)),
        vary_runs(install_program, times=3),
    ),
    "occasional flag": (
        (Substitution, "flag", "--refresh", ("yes",)),
        repeat_run(shell("helm lint", "Error: stale index", 1), shell("helm lint --refresh"), times=6)
        + repeat_run(shell("helm lint"), shell("helm lint --refresh"), times=9, day="2026-03-09"),
    ),
    "missing program": (
        (EnvironmentFact, "instead", "", ()),
        repeat_run(shell("tree src", "bash: tree: command not found", 127)),
    ),
}
NON_LESSONS = {
    "no remedy": repeat_run(fail("charge", {"amount": 5}, "Error: declined")),
    "other job": repeat_run(fail("delete_reader", {"id": "7"}, "Error: reader not found"), call("add_reader")),
    "same server": repeat_run(fail("mcp__maps__get_route", {}, "Error: bad city"), call("mcp__maps__get_weather")),
    "two flags": repeat_run(shell("zig build", "error: bad cache", 1), shell("zig build --release --verbose")),
    "correlated shape": vary_runs(ship_parcel, times=60),
    "shorter query fails too": repeat_run(search_books("old man river", is_found=False), search_books("old man"))
    + repeat_run(search_books("old man river", is_found=False), search_books("old man", is_found=False), times=9),
    "red test": repeat_run(shell("pytest", "1 failed in 0.1s", 1), EDIT, shell("pytest -q", "1 passed")),
    "force": repeat_run(shell("git push", "error: failed to push some refs", 1), shell("git push --force")),
    "override": repeat_run(
        fail("close_account", {"id": "7"}, "Error: balance remains"), call("close_account", {"id": "7", "force": True})
    ),
    "timeout": repeat_run(
        fail("send_invoice", {"id": "7"}, "Error: request timed out"), call("send_invoice", {"id": "7"})
    ),
    "harness": repeat_run(fail("Edit", {}, "File has not been read yet. Read it first before writing to it."), EDIT),
    "installed since": repeat_run(shell("tree src", "bash: tree: command not found", 127), times=30)
    + repeat_run(shell("tree src"), day="2026-03-09"),
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    curator = Curator(tmp_path_factory.mktemp("failures"))
    scenarios = {name: runs for name, (_, runs) in LESSONS.items()} | NON_LESSONS
    scenarios["outcome"] = [waive_fee(number) for number in range(80)]
    claims = detect_scenario_claims(
        curator, lambda history: [*detect_failure_claims(history), *detect_failing_states(history)], scenarios
    )
    return curator, claims, [proposal["department"] for proposal in curator.pending() if proposal["kind"] != "skill"]


@pytest.mark.parametrize("name", LESSONS)
def test_lesson_gives_one_verified_claim(swept, name):
    _, claims, proposed = swept
    [claim] = claims[name]
    condition = claim.conditions[0]
    assert (type(claim), condition.kind, condition.name, condition.working_values) == LESSONS[name][0]
    assert proposed.count(name) == 1


@pytest.mark.parametrize("name", NON_LESSONS)
def test_look_alike_gives_no_card(swept, name):
    assert name not in swept[2]


@pytest.mark.parametrize(
    ("name", "reason"),
    [("no remedy", "no remedy"), ("force", "unsafe"), ("override", "unsafe"), ("installed since", "contradicted")],
)
def test_held_back_pattern_has_its_reason(swept, name, reason):
    [pattern] = swept[0].query(f"select held_back_reason from patterns where department = '{name}'")
    assert pattern["held_back_reason"].startswith(reason)


def test_state_that_fails_the_run_without_an_error(swept):
    _, claims, proposed = swept
    [claim] = claims["outcome"]
    assert claim.conditions[0][:5] == (("waive_fee",), "field", "card_id", "get_card.tier", ("guest",))
    assert "outcome" in proposed


@pytest.mark.parametrize(
    ("name", "title", "body"),
    [
        (
            "type",
            "`label`: pass `tags` as a list",
            "When calling `label`, pass `tags` as a list, not a string. "
            "Otherwise it fails with `Error: cannot append`.",
        ),
        (
            "state",
            "`renew_loan`: only when `status` is `open`",
            "Before calling `renew_loan`, check `status` in the `get_loan` result for `loan_id`. Call it only when "
            "`status` is `open`, not `overdue`. Otherwise it fails with `Error: not possible`.",
        ),
        (
            "flag",
            "`helm list`: leave out `--tree`",
            "Leave `--tree` out of `helm list`. Otherwise it fails with `Error: unknown flag: --tree`.",
        ),
        ("missing program", "`tree` is not installed", "`tree` is not installed. Do not call it."),
    ],
)
def test_template_snapshot(swept, name, title, body):
    card = render_claim(swept[1][name][0])
    assert (card.title, card.body) == (title, body)


@pytest.mark.parametrize(
    ("name", "body"),
    [
        (
            "dropped filter",
            "If `search_books` fails with `Error: No books found.`, search again without `year` before you conclude "
            "that there is no match.",
        ),
        (
            "installation",
            "`jq` is often not installed. Check before use, and install what is missing, as in "
            "`apt-get update && apt-get install -y jq`.",
        ),
        (
            "occasional flag",
            "If `helm lint` fails with `Error: stale index`, add `--refresh` to `helm lint`, as in "
            "`helm lint --refresh`.",
        ),
    ],
)
def test_card_says_no_more_than_the_occurrences_share(swept, name, body):
    assert [proposal["body"] for proposal in swept[0].pending() if proposal["department"] == name] == [body]


def test_broader_search_that_finds_nothing_is_no_fix(swept):
    assert swept[0].query("from fixes where detail = 'failed'") == []


def test_rejected_lesson_does_not_absorb_the_same_mistake_with_another_tool(curator):
    curator.sweep([mistaken_run(number, "book_slot") for number in range(3)])
    curator("review", "reject", curator.pending()[0]["proposal_id"], "--reason", "fixed in the tool")
    curator.sweep([mistaken_run(number, "rent_bike") for number in range(3, 6)])
    assert [proposal["title"] for proposal in curator.pending()] == ["`rent_bike`: give `day` as `YYYY-MM-DD`"]


def test_outage_is_listed_for_the_operator(curator):
    outage = repeat_run(fail("get_rates", {}, "503 Service Unavailable"), call("get_old_rates"))
    curator.sweep(outage + repeat_run(call("get_rates"), day="2026-03-09"))
    assert curator.query("select held_back_reason, is_for_operator from patterns") == [
        {"held_back_reason": "outage: for the operator", "is_for_operator": True}
    ]


def build_random_run(rng, number):
    """Steps, arguments, results, errors, requests and outcomes are independent of each other."""
    is_shell = number % 2
    commands = ["git commit -m x", "git push", "gh pr view 3", "scripts/seed.sh", "docker compose up", "git pull"]
    events = [user(" ".join(rng.sample(["fix", "tidy", "report", "import", "update", "billing", "cache"], 3)))]
    for _ in range(rng.randint(1, 6)):
        has_failed = rng.random() < 0.08
        error = f"Error: {rng.choice(['quota', 'record', 'gateway'])} is in an invalid state"
        if is_shell:
            command = rng.choice(commands) + rng.choice(["", " -v", " --quiet"])
            events.append(shell(command, error * has_failed, int(has_failed)))
            continue
        arguments = {"item_id": f"I{rng.randrange(40)}", "mode": rng.choice(["fast", "full"])}
        result = json.dumps({"item_id": f"I{rng.randrange(40)}", "status": rng.choice(["open", "closed"])})
        tool = rng.choice(["get_item", "list_items", "update_item", "send_item", "find_owner"])
        events.append(call(tool, arguments, error if has_failed else result, is_error=has_failed))
    day, outcome = f"2026-03-{rng.randint(1, 28):02}", rng.choice(["success", "failure"])
    return run(number, *events, day=day, outcome=outcome, project=f"project-{rng.randrange(6)}")


def test_runs_with_nothing_to_learn_give_no_card(curator):
    rng = random.Random(0)
    curator.sweep([build_random_run(rng, number) for number in range(10_000)])
    assert [proposal["title"] for proposal in curator.pending()] == []
    assert len(curator.query("select * from patterns")) > 10
