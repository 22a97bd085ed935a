"""Fault injection in subprocesses: termination, interruption, a full disk and concurrent execution."""

import os
import resource
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from random import Random

import duckdb
import psutil
import pytest

from curator_batch.sweep.lock import hold_sweep_lock
from tests.logs import call, mistaken_run, run, write_log
from tests.tables import all_tables

# TEST_KILLS=100 is the thorough setting.
KILLS = int(os.environ.get("TEST_KILLS", "3"))


def start_curator(curator, *arguments, **options):
    command = [sys.executable, "-m", "curator_batch", "--home", curator.home, *arguments]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(
        command, env=os.environ | {"CURATOR_WORKERS": "2"}, start_new_session=True, **pipes, **options
    )


def list_process_group(leader):
    members = []
    for process in psutil.process_iter(["status"]):
        try:
            if os.getpgid(process.pid) == leader.pid and process.info["status"] != psutil.STATUS_ZOMBIE:
                members.append(process)
        except ProcessLookupError:
            continue
    return members


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def count_published_runs(curator):
    with duckdb.connect(curator.settings.home_paths.snapshot, read_only=True) as snapshot:
        return snapshot.execute("select count(*) from runs").fetchone()[0]


@pytest.fixture(scope="module")
def log_directory(tmp_path_factory):
    """The second is large enough to be read by workers."""
    folder = tmp_path_factory.mktemp("log_directory")
    write_log(folder / "first" / "a.jsonl", [mistaken_run(n) for n in range(4)])
    bulky = [run(f"bulky{n}", call("read_page", output="lorem " * 20_000)) for n in range(110)]
    write_log(
        folder / "second" / "b.jsonl",
        [*bulky, *(mistaken_run(f"b{n}", department=f"team-{n % 5}") for n in range(200))],
    )
    return folder


def test_after_a_kill_at_any_moment_the_next_sweep_gives_the_baseline_tables(new_curator, log_directory):
    baseline = new_curator()
    baseline("sweep", log_directory / "first")
    started_at = time.monotonic()
    start_curator(baseline, "sweep", log_directory).communicate()
    duration, expected = time.monotonic() - started_at, all_tables(baseline)
    assert len(expected["proposals"]) == 6
    for seed in range(KILLS):
        curator = new_curator()
        if seed % 2:
            curator("sweep", log_directory / "first")
        with start_curator(curator, "sweep", log_directory) as sweep:
            time.sleep(duration * (seed + Random(seed).random()) / KILLS)
            sweep.kill()
        wait_until(lambda: not list_process_group(sweep))
        if seed % 2:
            assert count_published_runs(curator) in (4, 314)
        curator("sweep", log_directory)
        assert all_tables(curator) == expected, seed
        assert count_published_runs(curator) == 314


def test_ctrl_c_stops_the_sweep_and_its_workers_without_a_traceback(curator, log_directory):
    sweep = start_curator(curator, "sweep", log_directory)
    wait_until(lambda: len(list_process_group(sweep)) > 2)
    os.killpg(sweep.pid, signal.SIGINT)
    assert "Traceback" not in sweep.communicate()[1]
    assert sweep.returncode != 0
    wait_until(lambda: not list_process_group(sweep))
    assert "interrupted" in curator("status", ok=False).stdout
    curator("sweep", log_directory)
    assert len(curator.pending()) == 6


@pytest.mark.parametrize("max_file_bytes", [100_000, 1_000_000])
def test_a_full_disk_is_one_line_and_loses_nothing(curator, log_directory, max_file_bytes):
    curator("sweep", log_directory / "first")
    curator("review", "approve", curator.pending()[0]["proposal_id"])
    sweep = start_curator(
        curator,
        "sweep",
        log_directory,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes)),
    )
    [line] = sweep.communicate()[1].splitlines()
    assert line.startswith("error: ")
    assert str(curator.home) in line
    assert count_published_runs(curator) == 4
    curator("sweep", log_directory)
    assert count_published_runs(curator) == 314
    assert len(curator.query("from proposals where status = 'approved'")) == 1


def test_an_unreadable_file_is_reported_keeps_its_runs_and_is_tried_again(curator):
    log = write_log(curator.logs / "a.jsonl", [run(1)])
    curator.sweep([run(2)])
    log.unlink()
    log.symlink_to(curator.folder / "elsewhere.jsonl")
    assert "a.jsonl:0: the file could not be read" in curator("sweep", curator.logs).stdout
    assert len(curator.query("from runs")) == 2
    write_log(curator.folder / "elsewhere.jsonl", [run(1), run(3)])
    curator("sweep", curator.logs)
    assert (len(curator.query("from runs")), curator.query("from rejects")) == (3, [])


def test_a_file_that_changes_while_it_is_read_is_read_again(curator):
    from curator_batch.sweep.job import plan_job
    from curator_batch.sweep.pipeline import run_sweep

    log = write_log(curator.logs / "a.jsonl", [run(1)])

    def change_then_map(function, tasks):
        results = [function(task) for task in tasks]
        write_log(log, [run(1), run(2)])
        return results

    run_sweep(plan_job(curator.settings, [log]), map_tasks=change_then_map)
    assert len(curator.query("from runs")) == 1
    curator("sweep", log)
    assert len(curator.query("from runs")) == 2


def test_a_second_sweep_waits_for_the_first_and_says_so(curator, log_directory):
    with hold_sweep_lock(curator.settings.home_paths, print):
        second = start_curator(curator, "sweep", log_directory / "first")
        assert "waiting for it" in second.stderr.readline()
        assert not curator.settings.home_paths.warehouse.exists()
    assert "1 new" in second.communicate()[0]


def test_two_sweeps_a_backfill_three_reviewers_and_an_analyst_at_once(curator, log_directory):
    curator.sweep([mistaken_run(n, department=name) for name in "abcdef" for n in range(3)])
    queue = [row["proposal_id"] for row in curator.pending()]
    days = ("--from", "2026-01-01", "--to", "2026-12-31")
    people = [
        [("sweep", log_directory)],
        [("sweep", log_directory, curator.logs)],
        [("backfill", log_directory, *days)],
        *(
            [("review", "approve", one), ("review", "reject", other, "--reason", "No")]
            for one, other in zip(queue[:3], queue[3:], strict=True)
        ),
        [("query", "select count(*) from evidence join proposals using (proposal_id)")] * 3,
    ]

    def run_commands(commands):
        for command in commands:
            process = start_curator(curator, *command)
            errors = process.communicate()[1]
            assert process.returncode == 0, errors

    with ThreadPoolExecutor(len(people)) as pool:
        list(pool.map(run_commands, people))
    statuses = {row["proposal_id"]: row["status"] for row in curator.query("from proposals")}
    assert [statuses[one] for one in queue] == ["approved"] * 3 + ["rejected"] * 3
    assert count_published_runs(curator) == 314 + 18
