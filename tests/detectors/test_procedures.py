"""Procedures and checks: their steps, order and conditions, and what is no news."""

import json

import pytest

from curator_batch.claims import Procedure, ProjectChecks
from curator_batch.detectors.checks import detect_checks
from curator_batch.detectors.procedures import detect_procedures
from curator_batch.rendering import render_claim
from tests.conftest import Curator
from tests.detectors.scenarios import detect_scenario_claims, repeat_run
from tests.logs import call, shell, user

WORK = [user("speed up the parser"), call("Edit", {"file_path": "src/parser.py"})]
DELIVERY = [shell("git add -A"), shell("git commit -m x"), shell("git push"), shell("gh pr create --title x")]


def build_renewal(number):
    loan, is_open = {"loan_id": f"L{number}07"}, number % 3 > 0
    events = [
        user("I need my book for longer"),
        call("get_opening_hours"),
        call("find_loans", {"card": f"K{number}"}, json.dumps([loan])),
        call("get_loan", loan, json.dumps({**loan, "status": "open" if is_open else "lost"})),
        call("get_fines", loan, json.dumps({"status": "none"})),
        call("stamp_card", loan),
        *[user("Yes, please"), call("renew_loan", loan)] * is_open,
    ]
    return repeat_run(*events, times=1, outcome="success")[0]


def build_sessions(*events, times=6, **fields):
    return repeat_run(*events, times=times, project="shop", **fields)


SCENARIOS = {
    "tools": [build_renewal(number) for number in range(30)],
    "requested": build_sessions(*WORK, times=20)
    + build_sessions(user("sync the fork"), shell("git fetch upstream"), shell("git rebase upstream/main")),
    "release": build_sessions(
        user("cut it"),
        call("Edit", {"file_path": "NEWS.md"}),
        shell("git status"),
        user("ok"),
        shell("cd lib && cargo publish"),
    ),
    "everyday": build_sessions(*WORK, times=20) + build_sessions(user("ship this change"), *DELIVERY),
    "forced": build_sessions(*WORK, times=20)
    + build_sessions(user("sync the fork"), shell("git rebase upstream/main"), shell("git push --force origin topic")),
    "requested checks": build_sessions(*WORK, times=20)
    + build_sessions(user("finish the plan"), shell("npm install"), shell("npm run build"), shell("npm test")),
    "graphql": build_sessions(*WORK, times=20)
    + build_sessions(
        user("answer the reviewers"),
        shell("gh api graphql -f query='{ reviewThreads(first: 9) { id } }'"),
        shell("gh api graphql -f query='mutation { resolveReviewThread(input: {}) { id } }'"),
    ),
    "one command": build_sessions(*WORK, times=20)
    + build_sessions(user("look at the ticket"), shell("gh issue view 7"), call("Edit")),
    "unnamed job": build_sessions(*WORK, times=20)
    + build_sessions(user("answer the bot"), shell("gh pr list"), call("Edit"), *DELIVERY[:2], shell("gh pr list")),
    "missing edit": build_sessions(shell("git add NEWS.md"), shell("git commit -m x"), shell("cargo publish")),
    "late edit": build_sessions(*WORK, times=20)
    + build_sessions(user("repair the pipeline"), shell("gh run view 7"), DELIVERY[0], call("Edit"), *DELIVERY[1:3]),
    "optional run": build_sessions(*WORK, shell("pnpm run test"), times=2)
    + build_sessions(*WORK, shell("pnpm test"), times=1),
    "switch": [
        log
        for test_filter in ("", "", "parser", "lexer", "printer")
        for log in build_sessions(*WORK, shell(f"cargo test --lib {test_filter}"), times=1)
    ],
    "two areas": build_sessions(call("Edit", {"file_path": "app/ui.ts"}), shell("make test"))
    + build_sessions(*(call("Edit", {"file_path": f}) for f in ("app/ui.ts", "rpc/a.proto")), shell("make stubs")),
    "workspace": build_sessions(call("Edit", {"file_path": "cli/a.ts"}), shell("cd cli && npm test"), times=8)
    + build_sessions(call("Edit", {"file_path": "cli/a.ts"}), shell("npm test")),
    "unknown source": build_sessions(*WORK, shell("make test"), times=20)
    + build_sessions(*WORK, shell("make generate"), times=4),
    "own script": build_sessions(*WORK, shell("echo x > check_it.py"), shell("python check_it.py")),
    "checks": build_sessions(*WORK, shell("uv run pytest -q"), shell("cd web && npm run lint")),
    "generator": build_sessions(*WORK, shell("make test"), times=10)
    + build_sessions(*WORK, call("Edit", {"file_path": "api/shop.proto"}), shell("make stubs"), shell("make test")),
    "replaced": build_sessions(*WORK, shell("yarn test"), times=15)
    + build_sessions(*WORK, shell("pnpm test"), times=6, day="2026-04-01"),
}


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    curator = Curator(tmp_path_factory.mktemp("procedures"))
    claims = detect_scenario_claims(
        curator, lambda history: [*detect_procedures(history), *detect_checks(history)], SCENARIOS
    )
    proposed = {(proposal["department"], proposal["body"]) for proposal in curator.pending()}
    return curator, {
        name: [claim for claim in own if (name, render_claim(claim).body) in proposed] for name, own in claims.items()
    }


def get_claim(swept, name, claim_type):
    [claim] = swept[1][name]
    assert type(claim) is claim_type
    return claim


def test_tool_procedure_has_only_needed_steps_with_their_sources_and_condition(swept):
    assert render_claim(get_claim(swept, "tools", Procedure)).body.splitlines() == [
        "1. Call `find_loans` with `card`.",
        "2. Call `get_loan` with `loan_id` from step 1.",
        "3. Once the user has confirmed, call `renew_loan` with `loan_id` from step 1, only if `status` in the "
        "`get_loan` result is `open`.",
    ]


def test_requested_job_names_the_phrase_that_asks_for_it(swept):
    claim = get_claim(swept, "requested", Procedure)
    assert claim.keywords == ["sync the fork"]
    assert claim.commands == ["git fetch upstream", "git rebase upstream/main"]


def test_release_keeps_its_edit_approval_and_directory(swept):
    card = render_claim(get_claim(swept, "release", Procedure))
    assert (card.name, card.body.splitlines()[2:]) == (
        "release-a-new-version",
        ["1. Edit `NEWS.md`.", "2. Get the user's approval, then run `(cd lib && cargo publish)`."],
    )


def test_force_option_is_never_advised(swept):
    assert get_claim(swept, "forced", Procedure).commands == ["git rebase upstream/main", "git push <branch>"]


@pytest.mark.parametrize("name", ["everyday", "own script", "one command", "missing edit", "unnamed job"])
def test_no_card(swept, name):
    assert swept[1][name] == []


def test_requested_job_that_only_runs_checks_is_no_procedure(swept):
    assert get_claim(swept, "requested checks", ProjectChecks).commands == ["npm run build", "npm test"]


def test_graphql_step_says_what_its_query_uses(swept):
    assert render_claim(get_claim(swept, "graphql", Procedure)).body.splitlines()[2] == (
        "1. Run `gh api graphql -f query=<query>`, with a GraphQL query that uses `reviewThreads`."
    )


def test_changes_are_made_before_they_are_staged(swept):
    assert [step.name for step in get_claim(swept, "late edit", Procedure).steps][1:3] == ["<edit>", "git add"]


def test_optional_word_of_a_launcher_is_no_placeholder(swept):
    assert get_claim(swept, "optional run", ProjectChecks).commands == ["pnpm run test"]


def test_placeholder_is_not_named_after_a_flag_that_takes_no_value(swept):
    assert get_claim(swept, "switch", ProjectChecks).commands == ["cargo test --lib <filter>"]


def test_task_is_attributed_to_the_area_whose_edits_it_follows_most_often(swept):
    body = render_claim(get_claim(swept, "two areas", ProjectChecks)).body
    assert "- Run after changing `rpc/a.proto`: `make stubs`" in body.splitlines()


def test_check_of_one_package_does_not_hide_that_of_the_whole_repository(swept):
    assert [check.directory for check in get_claim(swept, "workspace", ProjectChecks).checks] == ["."]


def test_generator_whose_source_is_unknown_keeps_a_condition(swept):
    body = render_claim(get_claim(swept, "unknown source", ProjectChecks)).body
    assert "- Regenerate code after changing its source: `make generate`" in body.splitlines()


def test_checks_snapshot(swept):
    assert render_claim(get_claim(swept, "checks", ProjectChecks)).body.splitlines() == [
        "After a code change, and before you commit it, run the checks that cover it:",
        "",
        "- Test: `uv run pytest -q`",
        "- Lint in `web/`: `(cd web && npm run lint)`",
    ]


def test_task_that_follows_edits_of_one_file_states_that_condition(swept):
    body = render_claim(get_claim(swept, "generator", ProjectChecks)).body
    assert "- Run after changing `api/shop.proto`: `make stubs`" in body.splitlines()


def test_replaced_check_is_not_advised(swept):
    assert get_claim(swept, "replaced", ProjectChecks).commands == ["pnpm test"]


def test_workflows_are_clusters_of_steps_that_share_episodes(swept):
    rows = swept[0].query("select name, episode_count from workflows where department = 'requested' order by name")
    assert rows == [
        {"name": "edit files", "episode_count": 20},
        {"name": "run: git fetch, git rebase", "episode_count": 6},
    ]
