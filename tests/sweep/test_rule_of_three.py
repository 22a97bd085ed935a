import shutil

import pytest

from tests.logs import mistaken_run, run, write_log


def build_failing_runs(*ids, **fields):
    return [mistaken_run(run_id, **fields) for run_id in ids]


def test_two_runs_propose_nothing_and_three_propose_once(curator):
    curator.sweep(build_failing_runs(1, 2))
    assert curator.pending() == []
    [pattern] = curator.query("from patterns")
    assert (pattern["support"], pattern["held_back_reason"]) == (
        2,
        "below the threshold: 2 of 3 independent occurrences",
    )
    curator.sweep(build_failing_runs(3))
    [proposal] = curator.pending()
    assert (proposal["kind"], proposal["support"], proposal["rank"], proposal["scope"]) == ("rule", 3, 1, "department")
    evidence = curator.query("select run_id, source_line from evidence order by run_id")
    assert [tuple(row.values()) for row in evidence] == [("1", 1), ("2", 2), ("3", 1)]
    curator.sweep(build_failing_runs(4))
    assert [(row["proposal_id"], row["support"]) for row in curator.pending()] == [(proposal["proposal_id"], 4)]


@pytest.mark.parametrize(
    "runs",
    [
        pytest.param([run(1, *mistaken_run(1)["events"] * 50)], id="fifty repeats in one run"),
        pytest.param([run("root"), *build_failing_runs(1, 2, 3, parent_run_id="root")], id="three sub-agents"),
        pytest.param(build_failing_runs(1, 2, 3, parent_run_id="never-logged"), id="sub-agents of an unlogged run"),
        pytest.param([mistaken_run(n, parent_run_id=str(n - 1)) for n in (1, 2, 3)], id="a chain of forks"),
        pytest.param([mistaken_run(n, parent_run_id=str(n % 3 + 1)) for n in (1, 2, 3)], id="parents in a circle"),
        pytest.param(build_failing_runs(1, 2, 3, task_id="t"), id="three tries at one task"),
        pytest.param(
            [*build_failing_runs(1, 2, task_id="t"), mistaken_run(3, parent_run_id="1"), mistaken_run(4)],
            id="a task's sub-agent",
        ),
        pytest.param([*build_failing_runs(1, 2), mistaken_run(3, department="sales")], id="two departments"),
        pytest.param([*build_failing_runs(1, 2), mistaken_run(3, company="globex")], id="two companies"),
        pytest.param([*build_failing_runs(1, 2), mistaken_run(3, department=None)], id="a department and none"),
    ],
)
def test_fewer_than_three_independent_occurrences_create_no_proposal(curator, runs):
    curator.sweep(runs)
    assert curator.query("from proposals") == []


def test_copies_of_a_file_count_once(curator):
    log = write_log(curator.logs / "a.jsonl", build_failing_runs(1))
    for name in "bc":
        shutil.copy(log, log.with_stem(name))
    curator("sweep", curator.logs)
    assert curator.query("select count(*) as n from runs") == [{"n": 1}]
    assert curator.pending() == []


def test_three_runs_in_three_sweeps_propose(curator):
    for night in (1, 2, 3):
        curator("sweep", write_log(curator.logs / f"{night}.jsonl", build_failing_runs(night, day=f"2026-03-0{night}")))
        assert len(curator.pending()) == (night == 3)


def test_the_threshold_can_be_raised_for_a_department_but_not_lowered(curator):
    curator.configure("[departments.sales]\nthreshold = 4")
    curator.sweep([*build_failing_runs(1, 2, 3), *build_failing_runs(1, 2, 3, department="sales")])
    assert [row["department"] for row in curator.pending()] == ["support"]
    assert curator.query("select held_back_reason from patterns where department = 'sales' and kind = 'rule'") == [
        {"held_back_reason": "below the threshold: confirmed in 3 of 4 independent occurrences"}
    ]
    curator.configure("[tailoring]\nthreshold = 2")
    assert "tailoring.threshold" in curator("sweep", curator.logs, ok=False).stderr


@pytest.mark.parametrize("setting", ["skip_kinds = ['rule']", "skip_tools = ['book_*']"])
def test_a_department_can_leave_out_kinds_and_tools(curator, setting):
    curator.configure(f'[departments."acme/sales"]\n{setting}')
    curator.sweep([*build_failing_runs(1, 2, 3), *build_failing_runs(1, 2, 3, department="sales")])
    assert [row["department"] for row in curator.pending()] == ["support"]
    [held] = curator.query("from patterns where department = 'sales' and kind = 'rule'")
    assert "settings leave out" in held["held_back_reason"]


def test_runs_with_no_department_give_a_global_proposal_that_says_so(curator):
    curator.sweep(build_failing_runs(1, 2, 3, department=None))
    [proposal] = curator.pending()
    assert proposal["scope"] == "global"
    assert "reach everyone" in curator("review", "show", proposal["proposal_id"]).stdout


def test_a_proposal_is_limited_to_the_one_project_or_agent_that_shows_it(curator):
    others = [run(f"o{n}", project="shop", agent="mailer") for n in range(6)]
    curator.sweep(
        [
            *others,
            *build_failing_runs(1, 2, 3, project="shop", agent="booker"),
            *(mistaken_run(f"w{n}", department="sales", project=f"p{n}", agent=f"a{n}") for n in range(3)),
        ]
    )
    assert {(row["project"], row["agent"]) for row in curator.pending()} == {("shop", "booker"), (None, None)}


def test_an_untouched_proposal_follows_the_settings_out_of_the_queue_and_back(curator):
    curator.sweep(build_failing_runs(1, 2, 3))
    for toml, status in (("[tailoring]\nskip_tools = ['book_slot']", "withdrawn"), ("", "pending")):
        curator.configure(toml)
        curator("sweep", curator.logs)
        assert curator.query("select status from proposals") == [{"status": status}]
