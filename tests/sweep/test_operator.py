"""What an operator sees: exit codes, errors, drift and status."""

import json
from datetime import date, timedelta

import duckdb
import pytest

from tests.logs import call, mistaken_run, run, user, write_log


def get_status(curator, ok=True):
    return json.loads(curator("status", "--format", "json", ok=ok).stdout)


def test_a_missing_path_is_a_one_line_error_and_fails_the_sweep(curator):
    result = curator("sweep", curator.folder / "absent", ok=False)
    assert result.stderr == f"error: {curator.folder / 'absent'}: no such file or directory\n"
    assert get_status(curator, ok=False)["last_sweep"]["status"] == "failed"


def test_a_backfill_does_not_hide_a_failed_sweep(curator):
    backfill = ("backfill", curator.logs, "--from", "2026-03-01", "--to", "2026-03-31")
    curator.sweep([run(1)])
    curator(*backfill)
    assert get_status(curator)["last_sweep"]["kind"] == "backfill"
    curator("sweep", curator.folder / "absent", ok=False)
    curator(*backfill)
    assert "no such file" in get_status(curator, ok=False)["last_sweep"]["error"]


def test_a_source_with_nothing_readable_fails_the_sweep_but_the_others_are_read(curator):
    junk = write_log(curator.folder / "junk" / "notes.txt", [])
    junk.write_text("Buy milk\n")
    good = write_log(curator.logs / "a.jsonl", [mistaken_run(n) for n in range(3)])
    for _ in range(2):
        assert f"no run could be read from {junk.parent}" in curator("sweep", junk.parent, good, ok=False).stderr
    assert len(curator.pending()) == 1


def test_files_that_are_no_logs_are_listed_and_do_not_fail_a_sweep(curator):
    write_log(curator.logs / "notes.txt", []).write_text("Buy milk\n")
    assert "notes.txt: skipped" in curator.sweep([run(1)]).stdout
    assert get_status(curator)["health"] == "ok"


def test_a_path_inside_a_configured_source_keeps_its_settings(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1, department=None)])
    curator.configure('[[sources]]\nname = "desk"\npath = "../logs"\ndepartment = "sales"')
    for paths in ([], [log], [curator.folder]):
        curator("sweep", *paths)
        assert curator.query("select department from runs") == [{"department": "sales"}]


def test_a_source_without_new_runs_is_reported(curator):
    curator.configure('[[sources]]\nname = "desk"\npath = "../logs"')
    write_log(curator.logs / "a.jsonl", [run(1, day=date.today() - timedelta(days=30))])
    assert "quiet" not in curator("sweep").stdout
    assert "source desk has gone quiet" in curator("sweep").stdout
    assert get_status(curator, ok=False)["health"] == "warning"
    write_log(curator.logs / "b.jsonl", [run(2, day=date.today())])
    curator("sweep")
    assert "quiet" not in curator("sweep").stdout


@pytest.mark.parametrize(("left", "lost"), [(user("Hello"), "no tool calls"), (call("look_up"), "no user turns")])
def test_runs_that_suddenly_lack_a_part_are_reported(curator, left, lost):
    assert "Warning" not in curator.sweep([run(n, user("Hello"), call("look_up")) for n in range(10)]).stdout
    assert lost in curator.sweep([run(f"new{n}", left, day="2026-03-03") for n in range(4)]).stdout
    assert lost in curator("status", ok=False).stdout


def test_undated_runs_without_a_prompt_are_not_reported(curator):
    curator.sweep([run(n, user("Hello"), call("look_up")) for n in range(10)])
    assert "Warning" not in curator.sweep([run(f"stream{n}", call("look_up"), day=None) for n in range(4)]).stdout


def test_a_source_whose_runs_often_have_no_calls_is_not_reported(curator):
    curator.sweep([run(n, *[call("look_up")] * (n % 2), day=f"2026-02-{n + 1:02}") for n in range(20)])
    assert "Warning" not in curator.sweep([run(f"new{n}", day="2026-03-03") for n in range(4)]).stdout


def test_a_warehouse_from_a_newer_version_is_refused(curator):
    curator.sweep([run(1)])
    with duckdb.connect(curator.settings.home_paths.warehouse) as warehouse:
        warehouse.execute("insert into applied_migrations values (999)")
    assert "written by a newer curator-batch" in curator("sweep", curator.logs, ok=False).stderr


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ("window_dayz = 3", "window_dayz: no such setting"),
        ("window_days = ", "line 1"),
        ("window_days = 0", "window_days"),
    ],
)
def test_an_error_in_the_settings_names_the_file_and_the_key(curator, toml, message):
    curator.configure(toml + "\n")
    [line] = curator("status", ok=False).stderr.splitlines()
    assert "curator.toml" in line
    assert message in line


def test_variables_override_the_file(curator, monkeypatch):
    curator.configure("window_days = 5\n[web]\nport = 1234")
    monkeypatch.setenv("CURATOR_WINDOW_DAYS", "7")
    monkeypatch.setenv("CURATOR_WEB__HOST", "localhost")
    assert (curator.settings.window_days, curator.settings.web.port, curator.settings.web.host) == (
        7,
        1234,
        "localhost",
    )


@pytest.mark.parametrize("is_made_by_hand", [False, True])
def test_the_home_is_private_to_its_owner(curator, is_made_by_hand):
    if is_made_by_hand:
        curator.home.mkdir(mode=0o755)
    curator.sweep([run(1)])
    assert curator.home.stat().st_mode & 0o077 == 0


def test_the_demo_ignores_the_users_settings_and_shows_every_kind(curator, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(curator.folder))
    monkeypatch.setenv("CURATOR_WINDOW_DAYS", "not a number")
    shown = curator("demo").stdout
    assert all(f"  {kind}  " in shown for kind in ("rule", "skill", "knowledge"))
    assert not curator.home.exists()


def test_a_password_in_a_url_is_refused_without_being_shown(curator):
    refusal = curator("sweep", "memory://reader:opensesame@logs/", ok=False).stderr
    assert "password" in refusal
    assert "opensesame" not in refusal
