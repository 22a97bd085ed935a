"""Decisions must survive a release that changes fingerprints, detectors, signatures or project names."""

import json
import shutil
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from curator_batch.cards import Backtest, Card, Rationale
from curator_batch.claims import Key
from curator_batch.detectors.candidate import Candidate
from curator_batch.propose import realignment, stage
from curator_batch.propose.gate import apply_gate
from tests.logs import call, mistaken_run, run, shell, write_log

CALLS = "select version_key, call_index, line, tool, is_failure from call_facts join window_runs using (version_key)"
RENAME_ERROR = """
[[tailoring.grouping]]
name = "malformed day"
pattern = "invalid format"
"""


class Releases:
    """Sweeps with replaceable detectors. Each lesson is a dict of `title`, `tools` and fields of `Candidate`."""

    def __init__(self, curator, monkeypatch):
        self.curator, self.monkeypatch, self.window_days = curator, monkeypatch, count(90)

    def sweep(self, detector, *lessons, runs=(), settings=""):
        def build_patterns(history, _):
            return apply_gate(history, [self.build_candidate(history, detector, **lesson) for lesson in lessons])

        self.monkeypatch.setattr(stage, "apply_gate", build_patterns)
        self.curator.configure(f"window_days = {next(self.window_days)}\n{settings}")  # or the sweep is skipped
        self.curator.sweep(runs) if runs else self.curator("sweep", self.curator.logs)

    def build_candidate(
        self, history, detector, title, tools, kind="rule", is_failure=True, claim_type=None, body=None, **fields
    ):
        rows = history.db.connection.execute(CALLS).fetchall()
        [scope] = history.scopes.values()
        return Candidate(
            detector=claim_type or detector,
            scope=scope,
            keys=[Key(None, title)],
            card=Card(kind=kind, title=title, body=body or title),
            evidence=[row[:3] for row in rows if row[3] in tools and row[4] == is_failure],
            **fields,
        )

    def decide(self, action):
        [card] = self.curator.pending()
        self.curator("review", action, card["proposal_id"], "--reason", "A reason")
        return card["proposal_id"]

    def get_pending_titles(self):
        return sorted(card["title"] for card in self.curator.pending())


@pytest.fixture
def releases(curator, monkeypatch):
    return Releases(curator, monkeypatch)


def build_runs(prefix, *tools, run_count=4, **fields):
    events = [event for tool in tools for event in mistaken_run("", tool)["events"][1:]]
    return [run(f"{prefix}-{index}", *events, **fields) for index in range(run_count)]


def build_lesson(title, *tools, **fields):
    return {"title": title, "tools": tools, **fields}


BOOKING = build_lesson("`book_slot`: write `day` as a date", "book_slot")
REWORDED = build_lesson("Use ISO dates to book", "book_slot", kind="knowledge")


@pytest.mark.parametrize("action", ["approve", "reject"])
@pytest.mark.parametrize("old_logs", ["kept", "deleted", "out of the window"])
def test_a_decision_follows_its_failures_to_a_new_detector_and_signature(releases, curator, action, old_logs):
    releases.sweep("old", BOOKING, runs=build_runs("old", "book_slot", day="2025-01-01"))
    proposal_id = releases.decide(action)
    if old_logs == "deleted":
        shutil.rmtree(curator.logs)
    day = "2025-01-02" if old_logs == "kept" else "2026-01-01"
    releases.sweep("new", REWORDED, runs=build_runs("new", "book_slot", day=day), settings=RENAME_ERROR)
    assert curator.query("select proposal_id, title from proposals") == [
        {"proposal_id": proposal_id, "title": BOOKING["title"]}
    ]
    evidence = curator.query("select distinct proposal_id, call_index from evidence where run_id like 'new%'")
    assert evidence == [{"proposal_id": proposal_id, "call_index": 0}]


def test_another_lesson_from_the_same_runs_inherits_nothing(releases):
    releases.sweep("old", BOOKING, runs=build_runs("run", "book_slot", "send_invoice"))
    releases.decide("reject")
    other_tool = build_lesson("`send_invoice`: write `day` as a date", "send_invoice")
    procedure = build_lesson("Call `book_slot` with `day`", "book_slot", kind="skill", is_failure=False)
    releases.sweep("new", REWORDED, other_tool, procedure)
    assert releases.get_pending_titles() == [procedure["title"], other_tool["title"]]


def test_a_lesson_that_shares_a_few_failures_inherits_nothing(releases):
    runs = build_runs("booking", "book_slot") + build_runs("invoice", "send_invoice", run_count=20)
    releases.sweep("old", BOOKING, runs=runs)
    releases.decide("reject")
    releases.sweep("new", build_lesson("Write dates in ISO form", "book_slot", "send_invoice"))
    assert releases.get_pending_titles() == ["Write dates in ISO form"]


@pytest.mark.parametrize("action", ["approve", "reject"])
def test_each_part_of_a_split_card_inherits_even_if_it_appears_later(releases, curator, action):
    both = build_lesson("Dates", "book_slot", "send_invoice")
    releases.sweep("old", both, runs=build_runs("a", "book_slot") + build_runs("b", "send_invoice"))
    releases.decide(action)
    invoices = build_lesson("Use ISO dates in invoices", "send_invoice")
    for lessons in ([REWORDED], [REWORDED, invoices], [REWORDED, invoices]):
        releases.sweep("new", *lessons)
        assert len(curator.query("from proposals")) == 1


def test_a_detector_that_yields_two_lessons_from_the_same_failures_keeps_them_apart(releases):
    releases.sweep("same", BOOKING, runs=build_runs("run", "book_slot"))
    releases.decide("reject")
    releases.sweep("same", BOOKING, build_lesson("`book_slot`: pass `room`", "book_slot"))
    assert releases.get_pending_titles() == ["`book_slot`: pass `room`"]


def test_a_pending_card_keeps_its_id_while_its_own_pattern_is_found(releases, curator):
    releases.sweep("old", BOOKING, runs=build_runs("run", "book_slot"))
    [card] = curator.pending()
    releases.sweep("old", BOOKING, REWORDED | {"claim_type": "new", "confidence": 1})
    assert {row["title"]: row["proposal_id"] for row in curator.pending()}[BOOKING["title"]] == card["proposal_id"]


@pytest.mark.parametrize("are_logs_deleted", [False, True])
def test_a_procedure_is_carried_only_to_one_with_the_same_goal(releases, curator, are_logs_deleted):
    def build_procedure(title, tool):
        body = f"1. Call `find_user`.\n2. Call `get_order`.\n3. Call `{tool}`."
        return build_lesson(title, "get_order", body=body, kind="skill", is_failure=False)

    def build_orders(prefix):
        return [run(f"{prefix}-{index}", call("get_order"), call("refund"), call("ship")) for index in range(3)]

    releases.sweep("old", build_procedure("Give money back", "refund"), runs=build_orders("old"))
    releases.decide("reject")
    if are_logs_deleted:
        shutil.rmtree(curator.logs)
    refund, ship = (build_procedure(f"{tool} an order", tool) for tool in ("refund", "ship"))
    later = [{**order, "started_at": "2026-12-01T09:00:00Z"} for order in build_orders("new")]
    releases.sweep("new", refund, ship, runs=later if are_logs_deleted else ())
    assert releases.get_pending_titles() == [ship["title"]]


def test_a_decision_on_check_commands_survives_a_change_of_kind_flags_and_wording(releases, curator):
    def build_checks(title, kind):
        return build_lesson(title, "Bash", kind=kind, is_failure=False)

    runs = [run(index, shell("pytest -q"), shell("npm publish")) for index in range(3)]
    releases.sweep("old", build_checks("Check a change: `uv run pytest -q`", "skill"), runs=runs)
    curator("review", "edit", curator.pending()[0]["proposal_id"], "--title", "Tests", "--body", "Test.", "--approve")
    release = build_checks("Release with `pytest`, `npm version` and `npm publish`", "skill")
    releases.sweep("new", build_checks("Verify with `pytest <path>`", "knowledge"), release)
    assert releases.get_pending_titles() == [release["title"]]


def test_an_approval_follows_its_project_to_a_new_name(releases, curator, tmp_path):
    releases.sweep("old", BOOKING, runs=build_runs("run", "book_slot", project="shop-worktree"))
    proposal_id = releases.decide("approve")
    write_log(curator.logs / "night-1.jsonl", build_runs("run", "book_slot", project="shop"))
    releases.sweep("old", BOOKING)
    expected = [{"proposal_id": proposal_id, "project": "shop", "status": "approved"}]
    assert curator.query("select proposal_id, project, status from proposals") == expected
    curator("export", tmp_path / "export", "--company", "acme", "--department", "support", "--project", "shop")
    assert any("book_slot" in path.read_text() for path in (tmp_path / "export").rglob("*.md"))


def test_an_approval_for_one_project_stands_until_other_projects_support_the_lesson(releases, curator):
    releases.sweep("same", BOOKING, runs=build_runs("shop", "book_slot", project="shop"))
    releases.decide("approve")
    releases.sweep("same", BOOKING, runs=build_runs("first", "book_slot", run_count=2, project="blog"))
    assert curator.pending() == []
    releases.sweep("same", BOOKING, runs=build_runs("second", "book_slot", run_count=1, project="blog"))
    assert [(card["project"], card["support"]) for card in curator.pending()] == [(None, 7)]


def test_a_renamed_error_does_not_make_an_approved_rule_look_helpful(curator):
    def build_mistakes(prefix, days_ago):
        started_at = (datetime.now(UTC) - timedelta(days_ago)).isoformat()
        return [mistaken_run(f"{prefix}-{index}", started_at=started_at) for index in range(40)]

    curator.sweep(build_mistakes("old", 31))
    curator("review", "approve", curator.pending()[0]["proposal_id"])
    curator("export", curator.folder / "export", "--company", "acme", "--department", "support")
    shutil.rmtree(curator.logs)
    curator.configure(RENAME_ERROR)
    curator.sweep(build_mistakes("new", 0))
    assert curator.query("select before_rate, after_rate from effects") == [{"before_rate": 1, "after_rate": 1}]


def test_only_the_causes_of_logs_that_were_not_read_again_are_classified_again(curator, monkeypatch):
    departments = set()
    build_run = realignment._build_run

    def record_department(error, cause):
        departments.add(error.department)
        return build_run(error, cause)

    monkeypatch.setattr(realignment, "_build_run", record_department)
    logs = {
        name: write_log(curator.logs / f"{name}.jsonl", [mistaken_run(index, department=name) for index in range(3)])
        for name in ("legal", "sales")
    }
    curator("sweep", *logs.values())
    write_log(logs["sales"], [mistaken_run(index, department="sales") for index in range(4)])
    curator("sweep", logs["sales"])
    assert departments == set()
    curator.configure(RENAME_ERROR)
    curator("sweep", logs["sales"])
    assert departments == {"legal"}


def test_a_contradicted_approval_is_flagged_with_its_counterexamples_until_it_holds_again(releases, curator):
    releases.sweep("same", BOOKING, runs=build_runs("run", "book_slot"))
    proposal_id = releases.decide("approve")
    backtest = Backtest(confirmation_count=4, counterexample_count=3, last_confirmed_at=None, confidence=0.2)
    contradicted = {"is_contradicted": True, "held_back_reason": "it fails now", "why": Rationale(backtest=backtest)}
    releases.sweep("same", BOOKING | contradicted)
    assert curator.query("select status, flag, counterexample_count from proposals") == [
        {"status": "approved", "flag": "the newest runs contradict it", "counterexample_count": 3}
    ]
    assert "it fails now" in curator("review", "show", proposal_id).stdout
    releases.sweep("same", BOOKING)
    assert json.loads(curator("review", "list", "--status", "flagged", "--format", "json").stdout) == []


def test_a_pending_card_leaves_with_the_window_but_stays_after_a_backfill(curator):
    curator.sweep([mistaken_run(index, day="2025-01-01") for index in range(3)])
    [card] = curator.pending()
    curator.sweep([run("later", call("book_slot"), day="2026-01-01")])
    assert curator.query("select status from proposals") == [{"status": "withdrawn"}]
    curator("backfill", "--from", "2025-01-01", "--to", "2025-01-31")
    curator.sweep([run("latest", call("book_slot"), day="2026-01-02")])
    assert [pending["proposal_id"] for pending in curator.pending()] == [card["proposal_id"]]
