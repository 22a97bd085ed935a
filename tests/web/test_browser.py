"""`curator serve` as a process of its own, in a real Chromium."""

import re
import socket
import subprocess
import sys
from contextlib import contextmanager
from threading import Event, Thread

from playwright.sync_api import expect

from curator_batch.scope import Scope
from curator_batch.sweep import pipeline, stages
from curator_batch.sweep.job import plan_job
from tests.logs import mistaken_run, write_log
from tests.review.builders import add_draft, get_proposal, list_exported


@contextmanager
def run_server_process(curator):
    """Yield what the server printed at start-up."""
    command = [sys.executable, "-m", "curator_batch", "--home", curator.home, "serve", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as server:
        try:
            printed = ""
            while "curator token create" not in printed and (line := server.stdout.readline()):
                printed += line
            yield printed
        finally:
            server.terminate()


def find_sign_in_link(printed):
    return re.search(r"http://127\.0\.0\.1:\d+/sign-in\?token=\w+", printed)[0]


def export_department(curator, department):
    curator("export", curator.folder / department, "--company", "acme", "--department", department)
    return "".join(path.read_text() for path in (curator.folder / department).rglob("*.md"))


@contextmanager
def pause_sweep(curator):
    """Run a sweep, and pause it before its last stage with the lock held and the warehouse open."""
    is_held, may_finish, reports = Event(), Event(), []

    def run_stage(stage, sweep):
        if stage is stages.publish:
            is_held.set()
            may_finish.wait(120)
        stage(sweep)

    job = plan_job(curator.settings, [curator.logs])
    sweeper = Thread(target=lambda: reports.append(pipeline.run_sweep(job, run_stage=run_stage)))
    sweeper.start()
    try:
        assert is_held.wait(120)
        yield
    finally:
        may_finish.set()
        sweeper.join()
    assert [report.runs_read for report in reports] == [3]


def test_sign_in_filter_edit_approve_and_reject_while_a_sweep_runs(curator, page):
    tools = {"book_slot": "support", "move_slot": "clinic", "send_quote": "sales"}
    curator.sweep(mistaken_run(f"{tool}{index}", tool, department=tools[tool]) for tool in tools for index in range(3))
    write_log(
        curator.logs / "tonight.jsonl",
        [mistaken_run(f"later{index}", "move_slot", department="clinic") for index in range(3)],
    )
    with run_server_process(curator) as printed, pause_sweep(curator):
        page.goto(find_sign_in_link(printed))
        expect(page.locator("article")).to_have_count(3)
        assert "token" not in page.url

        page.get_by_label("Department").select_option("support")
        expect(page.locator("article")).to_have_count(1)
        page.get_by_role("link", name="book_slot").click()
        page.get_by_role("button", name="Edit").click()
        page.get_by_label("Text").fill("Write `day` year first.\nAlways <b>twice</b>.")
        page.get_by_role("button", name="Save and approve").click()
        expect(page.get_by_role("status")).to_contain_text("Edited and approved")

        page.get_by_role("link", name="Overview").click()
        expect(page.get_by_text("A sweep is under way")).to_be_visible()
        page.get_by_role("link", name="Queue").click()
        page.get_by_label("Search").fill("move_slot")
        page.keyboard.press("Enter")
        expect(page.locator("article")).to_have_count(1)
        page.get_by_role("button", name="Reject r").click()
        page.get_by_label("Why?").fill("The tool is going away")
        page.keyboard.press("Enter")
        expect(page.get_by_role("status")).to_contain_text("Rejected")
        check_results(curator)
    check_results(curator)


def check_results(curator):
    assert "Write `day` year first." in export_department(curator, "support")
    assert "move_slot" not in export_department(curator, "clinic")
    rows = curator.query(
        "select action, actor, reason from decisions where proposal_id is not null order by decision_id"
    )
    assert [(row["action"], row["reason"]) for row in rows] == [
        ("edit", None),
        ("approve", None),
        ("reject", "The tool is going away"),
    ]
    assert {row["actor"] for row in rows} == {"first admin of acme"}
    assert [row["status"] for row in curator.query("select status from proposals order by 1")] == [
        "approved",
        "pending",
        "rejected",
    ]


def test_the_keyboard_bulk_actions_undo_and_the_library(curator, store, page):
    keys = [add_draft(store, name, body=f"{name} <img src=x onerror=alert(1)>", score=-ord(name)) for name in "abcde"]

    def press_keys(keys, expected_text):
        with page.expect_navigation():
            for key in keys:
                page.keyboard.press(key)
        expect(page.get_by_role("status")).to_contain_text(expected_text)

    with run_server_process(curator) as printed:
        page.goto(find_sign_in_link(printed))
        expect(page.locator("article").first).to_contain_text("a <img src=x onerror=alert(1)>")
        press_keys("ajja", expected_text="Approved: About b")  # with no row chosen, the first key does nothing
        approve = page.get_by_role("button", name="Approve a").last.bounding_box()
        page.keyboard.press("r")
        page.mouse.click(approve["x"] + 5, approve["y"] + 5)  # closes the dialog, and must do no more
        expect(page.locator(":popover-open")).to_have_count(0)
        page.locator("article").nth(1).focus()
        press_keys(["s", "Enter"], expected_text="Snoozed: About c")
        press_keys("u", expected_text="Undone: About c")

        for key in "xkxr":
            page.keyboard.press(key)
        expect(page.get_by_role("heading", name="Reject 2 proposals?")).to_be_visible()
        page.get_by_role("button", name="Too specific").click()
        expect(page.get_by_role("status")).to_contain_text("2 rejected")

        page.get_by_role("link", name="About d").click()
        page.wait_for_load_state()
        page.keyboard.press("m")
        page.get_by_label("Which proposal").select_option(keys[1])
        page.get_by_role("button", name="Merge", exact=True).click()
        expect(page.get_by_role("heading", name="About e", level=1)).to_be_visible()
        statuses = [get_proposal(store, key).status for key in keys]
        assert statuses == ["rejected", "approved", "rejected", "merged", "pending"]

        page.get_by_role("link", name="Library").click()
        for action, reaching_sales in (("Promote", 1), ("Retire", 0)):
            page.get_by_role("button", name=action).click()
            page.locator(":popover-open").get_by_role("button", name=action).click()
            expect(page.get_by_role("status")).to_contain_text(f"{action}d", ignore_case=True)
            page.wait_for_load_state()
            assert len(list_exported(store, Scope("acme", "sales"))) == reaching_sales
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("heading", name="Sign in")).to_be_visible()


def test_only_the_first_successful_start_prints_sign_in_links(curator, store):
    add_draft(store, "a")
    add_draft(store, "a", scope=Scope("rival"))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in curator("serve", "--port", taken.getsockname()[1], ok=False).stderr
    for companies in (["acme", "rival"], []):
        with run_server_process(curator) as printed:
            assert re.findall(r"admin of (\w+): http://127\.0\.0\.1:", printed) == companies


def test_a_token_links_to_the_port_in_use_and_an_unknown_department_warns(curator, store, page):
    add_draft(store, "a")
    with run_server_process(curator):
        known, unknown = (
            curator("token", "create", name, "--role", "reviewer", "--department", name).stderr
            for name in ("support", "suport")
        )
        page.goto(find_sign_in_link(known))
        expect(page.locator("article")).to_have_count(1)
    assert "warning" not in known
    assert "belongs to acme/suport, so this token sees nothing. Known: acme/support." in unknown
