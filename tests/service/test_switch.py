"""Tests `enable` and `disable` without a Prefect server; see also test_with_prefect.py."""

from datetime import datetime, timedelta

import pytest

from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.store import open_store
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.service.cron import list_run_times
from curator_batch.service.switch import read_learning_state, set_schedule_state
from curator_batch.settings.service import Schedule
from tests.logs import mistaken_run, write_log
from tests.service.processes import ProcessRunner, find_free_port


@pytest.fixture
def curator(curator):
    curator("init", curator.logs)
    return curator


def get_state(curator, at=None):
    with open_store(curator.settings) as store:
        return read_learning_state(store, at)


def list_actions(curator):
    return [row["action"] for row in curator.query("select action from decisions order by decided_at")]


def test_enable_shows_the_budget_and_prompts_for_confirmation(curator):
    curator.sweep([mistaken_run(index) for index in range(3)])

    assert "acme/support" in curator("enable", input="n\n", ok=False).stdout
    curator("enable", input="", ok=False)
    assert (get_state(curator).enabled, list_actions(curator)) == (False, [])
    assert "curator service" in curator("enable", input="y\n").stderr
    assert get_state(curator).enabled


def test_enable_and_disable_are_audited_and_idempotent(curator):
    curator("enable", "--yes")
    first = get_state(curator)
    curator("enable", "--yes")
    assert get_state(curator).changed_at == first.changed_at

    curator("disable")
    curator("disable")
    curator.sweep([mistaken_run(index) for index in range(3)])
    assert list_actions(curator) == ["enable", "enable", "disable", "disable"]
    assert (get_state(curator).enabled, len(curator.pending())) == (False, 1)


@pytest.mark.parametrize(("day", "hour"), [(datetime(2100, 1, 10), 8), (datetime(2100, 7, 10), 7)])
def test_the_next_run_follows_daylight_saving_time(curator, day, hour):
    curator("enable", "--yes", "--cron", "30 3 * * *", "--time-zone", "America/New_York")
    assert get_state(curator, day).next_run_at == day.replace(hour=hour, minute=30)


@pytest.mark.parametrize("time_zone", ["UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe"])
@pytest.mark.parametrize("cron", ["0 0 * * *", "15 2 * * *", "30 23 * * *", "30 2 * * 0", "0 3 * * 5"])
def test_daily_and_weekly_run_times_equal_those_of_prefect(cron, time_zone):
    prefect_cron = cron.replace(" * * ", " * 1-12 ")  # equivalent, but not evaluated by the fast path
    for after in (datetime(2027, 1, 1), datetime(2027, 3, 28, 1, 10), datetime(2027, 10, 31, 1, 10)):
        assert list_run_times(cron, time_zone, after, 400) == list_run_times(prefect_cron, time_zone, after, 400)


def test_day_of_month_and_day_of_week_are_alternatives_as_in_prefect(curator):
    curator("enable", "--yes", "--cron", "0 2 */2 * 1")
    assert get_state(curator, datetime(2100, 1, 4)).next_run_at == datetime(2100, 1, 4, 2)  # a Monday
    assert get_state(curator, datetime(2100, 1, 4, 2)).next_run_at == datetime(2100, 1, 5, 2)  # an odd day


def test_a_stored_cron_that_prefect_rejects_is_overdue_until_it_is_replaced(curator):
    with open_store(curator.settings) as store:
        set_schedule_state(store, get_operator(), Schedule(cron="0 2 * * 5L"))
    assert get_state(curator, get_utc_now() + timedelta(days=1)).overdue_since
    assert "Prefect cannot schedule" in str(get_state(curator))
    assert "next at" in curator("enable", "--yes").stdout


@pytest.mark.parametrize(
    ("file_name", "template"),
    [
        ("prefect.toml", '[api]\nurl = "{}"'),
        ("pyproject.toml", '[tool.prefect.api]\nurl = "{}"'),
        (".env", "PREFECT_API_URL={}"),
        ("profiles.toml", 'active = "team"\n[profiles.team]\nPREFECT_API_URL = "{}"'),
    ],
)
def test_the_server_is_found_in_each_of_prefects_settings_files(tmp_path, file_name, template):
    url = f"http://127.0.0.1:{find_free_port()}/api"
    (tmp_path / file_name).write_text(template.format(url))
    script = "from curator_batch.service import server; print(server.get_configured_api_url())"
    assert ProcessRunner(tmp_path).run_python("-c", script, PREFECT_HOME=str(tmp_path)).stdout.strip() == url


def test_a_missed_sweep_becomes_overdue(curator):
    curator("enable", "--yes")
    due = get_state(curator).next_run_at

    assert get_state(curator, due + timedelta(minutes=5)).overdue_since is None
    assert get_state(curator, due + timedelta(days=3)).overdue_since == due
    curator("disable")
    assert get_state(curator, get_utc_now() + timedelta(days=3)).overdue_since is None


@pytest.mark.parametrize(
    ("flag", "value"),
    [
        *(("--cron", cron) for cron in ("nightly", "0 25 * * *", "0 2 30 2 *", "0 2 * * 5L", "H 2 * * *")),
        ("--time-zone", "Mars/Olympus"),
    ],
)
def test_an_invalid_schedule_error_names_the_flag(curator, flag, value):
    assert curator("enable", "--yes", flag, value, ok=False).stderr.startswith(f"error: {flag}: ")
    assert not get_state(curator).enabled


@pytest.mark.parametrize("written", [None, "[web]\nport = 1"])
def test_enable_without_sources_adds_manually_swept_paths(new_curator, written):
    curator = new_curator()
    if written:
        curator.configure(written)
    write_log(curator.folder / "gone.jsonl", [mistaken_run("gone")])
    curator("sweep", curator.folder / "gone.jsonl")
    (curator.folder / "gone.jsonl").unlink()
    curator.sweep([mistaken_run(0, department=None)], "--department", "desk", "--library", curator.logs)

    assert str(curator.logs) in curator("enable", input="n\n", ok=False).stdout
    assert curator.settings.sources == ()
    curator("enable", "--yes")
    curator("enable", "--yes")
    assert [(item.path, item.department) for item in curator.settings.sources] == [(str(curator.logs), "desk")]
    assert [(item.path, item.department) for item in curator.settings.libraries] == [(str(curator.logs), "desk")]
    assert curator.settings.web.port == (1 if written else 8377)


def test_enable_warns_without_sources(curator):
    curator.configure("")
    assert "[[sources]]" in curator("enable", "--yes").stderr
