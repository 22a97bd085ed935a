"""The overview's banner and `curator status` give one answer."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from playwright.sync_api import expect
from typer.testing import CliRunner

from curator_batch.cli import app
from curator_batch.review import sweeps
from curator_batch.review.storage.state import write_state
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.scope import Scope
from curator_batch.service.switch import STATE_KEY
from tests.logs import call, run, write_log


def check_health(curator, visit, page, department, level, text):
    visit("/overview", "reviewer", Scope("acme", department))
    expect(page.locator(".night")).to_contain_text(text)
    expect(page.locator(".night")).to_have_attribute("data-health", level)
    arguments = ["--home", str(curator.home), "status", "--department", department, "--format", "json"]
    with ThreadPoolExecutor() as executor:  # Playwright runs an event loop in this thread, and so does `status`
        result = executor.submit(CliRunner().invoke, app, arguments, catch_exceptions=False).result()
    assert json.loads(result.stdout)["health"] == level


def test_a_failed_first_sweep_and_a_killed_one_are_reported(curator, store, visit, page):
    curator("sweep", curator.folder / "missing", ok=False)
    check_health(curator, visit, page, "support", "failed", "The last sweep failed")
    sweeps.start_sweep(store, "sweep")  # no process holds the lock
    check_health(curator, visit, page, "support", "failed", "was interrupted")


def test_each_department_sees_the_sweeps_of_its_own_sources(curator, visit, page):
    paths = {name: curator.logs / name for name in ("sales", "support")}
    for name, path in paths.items():
        write_log(path / "runs.jsonl", [run(name, call("quote"), department=name)])
    curator("sweep", *paths.values())
    (paths["sales"] / "runs.jsonl").write_text("not a log\n")
    curator("sweep", *paths.values(), ok=False)
    check_health(curator, visit, page, "support", "ok", "read everything")
    curator("sweep", paths["support"])
    check_health(curator, visit, page, "sales", "failed", "The last sweep failed")


def test_a_quiet_source_unknown_files_and_an_overdue_sweep_are_not_healthy(curator, store, visit, page):
    write_log(curator.logs / "runs.jsonl", [run("old", call("quote"), day="2020-01-01")])
    curator.configure(f'[[sources]]\nname = "desk"\npath = "{curator.logs}"')
    curator("sweep")
    curator("sweep")
    check_health(curator, visit, page, "support", "warning", "Source desk has gone quiet")
    (curator.logs / "tonight.jsonl").write_text('{"unknown": "format"}\n')
    curator("sweep")
    check_health(curator, visit, page, "support", "warning", "no run could be read from its 1 new file")
    last_week = get_utc_now() - timedelta(days=7)
    with store.begin_write() as connection:
        schedule = {"enabled": True, "cron": "0 2 * * *", "time_zone": "UTC", "changed_at": last_week.isoformat()}
        write_state(connection, STATE_KEY, schedule)
        connection.execute(sweeps.sweeps.update().values(started_at=last_week))
    check_health(curator, visit, page, "support", "failed", "The nightly sweep is overdue")
