"""Real Prefect servers, workers and Dask clusters. One `curator service` serves all tests, as it is slow to start."""

import shutil
from contextlib import ExitStack, suppress
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import httpx
import psutil
import pytest
from distributed import Client, LocalCluster
from fastapi.testclient import TestClient

import curator_batch
from curator_batch.errors import CuratorError
from curator_batch.flows.dask_cluster import map_on_cluster
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import open_store
from curator_batch.review.storage.tables import get_utc_now, sweeps
from curator_batch.service import switch
from curator_batch.sweep.lock import hold_sweep_lock
from curator_batch.web.app import create_app
from tests.conftest import Curator
from tests.logs import mistaken_run, write_log
from tests.mock_server import run_mock_server
from tests.service.facts import approve_facts
from tests.service.processes import TIMEOUT_SECONDS, ProcessRunner, find_free_port, is_listening, wait_until
from tests.service.running_service import Service
from tests.tables import all_tables

DEPLOYMENTS = Path(__file__).parents[2] / "deploy" / "prefect.yaml"
STAGES = ["ingest", "cluster", "propose", "curate", "publish"]
CURATOR = ("-m", "curator_batch")


def backdate_by_two_days(curator):
    past = get_utc_now() - timedelta(days=2)
    with open_store(curator.settings) as store, store.begin_write() as connection:
        write_state(connection, switch.STATE_KEY, read_state(connection, switch.STATE_KEY) | {"changed_at": str(past)})
        connection.execute(sweeps.update().values(started_at=past))


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Yield a running service whose schedule was enabled two days ago, with no sweep since."""
    with run_mock_server() as webhook:
        service = Service(tmp_path_factory.mktemp("service"), webhook)
        write_log(service.curator.logs / "missed.jsonl", [mistaken_run(index) for index in range(3)])
        service.curator("enable", "--yes", "--cron", format_daily_cron(get_utc_now() + timedelta(hours=12)))
        backdate_by_two_days(service.curator)
        service.overdue_notices = service.curator("status", ok=False).stdout, get_overview(service.curator)
        with service.exit_stack:
            service.start_service()
            yield service
            children = psutil.Process(service.process.pid).children(recursive=True)
        assert service.process.returncode == 0
        assert [child for child in children if child.is_running() and child.status() != "zombie"] == []
        assert service.list_addresses("remote") == []


@pytest.fixture(scope="module")
def first_run(service):
    """Return the catch-up run and its results, and schedule the next run within 100 seconds, during other tests."""
    curator = service.curator
    [run] = service.wait_until(lambda: service.list_ended_runs("nightly_sweep"))
    results = curator.pending(), curator("status").stdout, get_overview(curator)
    write_log(curator.logs / "tonight.jsonl", [mistaken_run(index, department="sales") for index in range(3)])
    curator("enable", "--yes", "--cron", format_daily_cron(get_utc_now() + timedelta(seconds=100)))
    return run, *results


KILLED_FLOW = """
import os, signal, sys, time
from datetime import timedelta
from prefect import flow, get_client, tags
from curator_batch.service import automations
from curator_batch.settings import load_settings

def kill_process():
    time.sleep(5)  # for the first heartbeat to start the timeout
    automations.provision_automations(client, settings)  # as `enable` does; it must not reset the timeout
    os.kill(os.getpid(), signal.SIGKILL)

settings, client = load_settings(sys.argv[1]), get_client(sync_client=True)
automations.HEARTBEAT_TIMEOUT = timedelta(seconds=25)
automations.provision_automations(client, settings)
time.sleep(5)  # for the server to load them
with tags(automations.get_tag(settings)):
    flow(lambda: None, name="finishes", flow_run_name="finished")()
    flow(kill_process, name="dies", flow_run_name="killed")()
"""


@pytest.fixture(scope="module")
def killed_flow(service, tmp_path_factory):
    """Kill a background process during a flow run. Its heartbeat timeout expires while other tests run."""
    curator = Curator(tmp_path_factory.mktemp("killed"))
    curator.configure(f'[schedule]\nname = "killed"\nwebhook_url = "{service.webhook.url}/hook"')
    with service.start_python("-c", KILLED_FLOW, curator.home, **service.client_variables) as process:
        yield process


def get_overview(curator):
    token = curator("token", "create", f"admin-{uuid4()}", "--role", "admin", "--company", "acme").stdout.strip()
    with open_store(curator.settings) as store:
        client = TestClient(create_app(curator.settings, store), headers={"Authorization": f"Bearer {token}"})
        return client.get("/overview").raise_for_status().text


def format_daily_cron(run_time):
    return f"{run_time.minute} {run_time.hour} * * *"


@pytest.mark.usefixtures("killed_flow")
def test_one_sweep_replaces_the_missed_runs_when_the_service_starts(service, first_run):
    run, pending, status, overview = first_run
    assert all("no sweep has finished since" in notice for notice in service.overdue_notices)
    assert "no sweep has finished since" not in status + overview
    assert (run["state_name"], run["auto_scheduled"], len(pending)) == ("Completed", False, 1)
    assert "next at" in status
    message = service.wait_for_webhook("curator.proposals.new")
    assert "1 new proposals" in message
    for text in (message, status):
        assert pending[0]["title"] in text
        assert f"http://127.0.0.1:8377/proposals/{pending[0]['proposal_id']}" in text


def test_a_deployment_from_the_yaml_file_runs_on_a_worker(service, curator):
    """Deploy under other names, so that the service's deployments are not overwritten."""
    write_log(
        curator.logs / "runs.jsonl",
        [mistaken_run(f"{day}-{index}", day=f"2026-03-0{day}") for day in (2, 5) for index in range(3)],
    )
    renamed = curator.folder / "prefect.yaml"
    renamed.write_text(DEPLOYMENTS.read_text().replace("  - name: curator\n", "  - name: from-yaml\n"))
    service.run_python(
        "-m",
        "prefect",
        "--no-prompt",
        "deploy",
        "--prefect-file",
        renamed,
        "--all",
        DO_NOT_TRACK="1",
        **service.client_variables,
    )
    deployed = service.post_json("/deployments/filter", deployments={"name": {"any_": ["from-yaml"]}})
    [nightly], [backfill] = (
        [item for item in deployed if bool(item["schedules"]) == is_scheduled] for is_scheduled in (True, False)
    )
    service.post_json(f"/deployments/{nightly['id']}/pause_deployment")
    assert nightly["schedules"][0]["schedule"]["cron"] == curator.settings.schedule.cron

    days = {
        "first_day": "2026-03-01",
        "last_day": "2026-03-02",
        "paths": [str(curator.logs)],
        "home": str(curator.home),
    }
    with pytest.raises(httpx.HTTPStatusError):
        service.run_deployment(backfill, parameters=days | {"first_day": 3})
    assert service.run_deployment(backfill, parameters=days)["state_name"] == "Completed"
    assert [item["support"] for item in curator.pending()] == [3]


def test_the_server_requires_authentication(service):
    assert httpx.post(f"http://127.0.0.1:{service.port}/api/deployments/filter").status_code == 401
    assert "already running" in service.curator("service", ok=False).stderr


def test_a_configured_server_is_provisioned_immediately_with_the_missed_run(service, curator, new_curator):
    curator.configure(f'[[sources]]\nname = "helpdesk"\npath = "{curator.logs}"\n[schedule]\nname = "second"')
    curator.sweep([mistaken_run(0, department="r&d/<labs>"), mistaken_run(1, department="gone", day="2025-01-01")])
    curator("enable", "--yes", "--time-zone", "Asia/Tokyo")
    backdate_by_two_days(curator)
    enable = ("enable", "--yes", "--time-zone", "Asia/Tokyo")
    service.run_python(*CURATOR, "--home", curator.home, *enable, **service.client_variables)

    deployed = service.get_deployments("second")
    assert set(deployed) == {("nightly_sweep", None), ("backfill", None), ("knowledge_digest", "r&d/<labs>")}
    nightly = deployed["nightly_sweep", None]
    assert nightly["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    due = {
        "deployment_id": {"any_": [nightly["id"]]},
        "expected_start_time": {"before_": f"{get_utc_now().isoformat()}Z"},
    }
    assert len(service.list_flow_runs("SCHEDULED", **due)) == 1

    other = new_curator()
    refused = service.run_python(
        *CURATOR, "--home", other.home, "--config", curator.settings.file, *enable, ok=False, **service.client_variables
    )
    assert f"belongs to the home {curator.home}" in refused.stderr
    service.run_python(*CURATOR, "--home", curator.home, "disable", **service.client_variables)
    assert service.get_deployments("second")["nightly_sweep", None]["paused"]


FAILING_FLOWS = """
import sys
from curator_batch.curation.backends import automatic
from curator_batch.errors import CuratorError, TransientError
from curator_batch.flows import tasks
from curator_batch.flows.nightly_sweep import nightly_sweep
from prefect import flow, tags

errors = [TransientError("unavailable"), CuratorError("broken"), OSError("disk error")]

def raise_next_error(*arguments):
    raise errors.pop(0)

tasks.RETRY_DELAYS_SECONDS = [0.0, 0.0, 0.0]
print(flow(lambda: tasks.run_as_task(raise_next_error, log=print), name="retries")(return_state=True).message)

automatic.send_packs = raise_next_error
with tags("curate-fails"):
    print(nightly_sweep(paths=[sys.argv[1]], home=sys.argv[2]).curation)
"""


def test_only_a_transient_error_is_retried_and_a_failed_curate_task_does_not_stop_publication(service, curator):
    curator.configure('[schedule]\nname = "curate-fails"\n[curation]\nbackend = "command"\ncommand = ["true"]')
    write_log(curator.logs / "runs.jsonl", [mistaken_run(index) for index in range(3)])
    result = service.run_python("-c", FAILING_FLOWS, curator.logs, curator.home, **service.client_variables)
    retry, final_message, curation = result.stdout.splitlines()
    assert (retry, final_message[-6:]) == ("unavailable; trying again in 0 seconds", "broken")

    assert (curation, len(curator.pending())) == ("Curation failed: disk error", 1)
    assert curator.settings.home_paths.snapshot.exists()
    [run] = service.list_flow_runs("COMPLETED", tags={"all_": ["curate-fails"]})
    task_names = ["read-switch", *STAGES, "announce-results"]
    expected = [(name, "Failed" if name == "curate" else "Completed") for name in task_names]
    service.wait_until(lambda: service.list_task_states(run) == expected)


KILL_WORKER_PLUGIN = """
import os, signal
from distributed import WorkerPlugin

class Die(WorkerPlugin):
    started = 0

    def transition(self, key, start, finish, **_):
        self.started += finish == "executing"
        if self.started == 2:
            os.kill(os.getpid(), signal.SIGKILL)

async def dask_setup(worker):
    await worker.plugin_add(Die(), name="die")
"""


def test_a_dask_cluster_gives_the_same_tables_when_a_worker_is_killed(service, curator, new_curator):
    for part in range(8):  # each file fills one task
        runs = [mistaken_run(f"{part}-{index}", f"tool_{index % 3}", department=f"d{index % 2}") for index in range(12)]
        write_log(curator.logs / f"{part}.jsonl", [run | {"notes": "x" * 100_000} for run in runs])
    local = new_curator()
    local("sweep", curator.logs)

    address, script = f"tcp://127.0.0.1:{find_free_port()}", curator.folder / "die.py"
    script.write_text(KILL_WORKER_PLUGIN)
    curator.configure(f'dask_address = "{address}"')
    dashboard_flags = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    worker = ("-m", "dask", "worker", address, "--host", "127.0.0.1", "--nthreads", 1, "--no-nanny", *dashboard_flags)
    with ExitStack() as cluster:
        scheduler = cluster.enter_context(
            service.start_python("-m", "dask", "scheduler", "--host", address, *dashboard_flags)
        )
        other_worker = cluster.enter_context(service.start_python(*worker))
        killed_worker = cluster.enter_context(service.start_python(*worker, "--preload", script))
        with Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=TIMEOUT_SECONDS)
        service.run_python(*CURATOR, "--home", curator.home, "sweep", curator.logs, **service.client_variables)
        assert (scheduler.poll(), other_worker.poll(), killed_worker.poll()) == (None, None, -9)

    assert all_tables(curator) == all_tables(local)
    assert {item["department"] for item in curator.pending()} == {"d0", "d1"}


@pytest.mark.parametrize("cause", ["runs other code", "cannot import"])
def test_a_dask_worker_without_the_same_code_is_refused(tmp_path, cause):
    checkout = shutil.copytree(Path(curator_batch.__file__).parent, tmp_path / "other" / "curator_batch")
    with (checkout / "redaction" / "redactor.py").open("a") as file:
        file.write("# Another checkout of the same version.\n")
    if cause == "cannot import":
        (checkout / "code_version.py").unlink()
    dashboard_flags = ("--no-dashboard", "--dashboard-address", "127.0.0.1:0")
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        command = (
            "-m",
            "dask",
            "worker",
            cluster.scheduler_address,
            "--host",
            "127.0.0.1",
            "--no-nanny",
            *dashboard_flags,
        )
        worker = ProcessRunner(tmp_path).start_python(*command, PYTHONPATH=str(checkout.parent))
        with worker, pytest.raises(CuratorError, match=cause):
            list(map_on_cluster(cluster.scheduler_address, abs, [-1]))


def test_a_sweep_a_flow_and_the_page_connect_only_to_loopback(service, curator):
    write_log(curator.logs / "runs.jsonl", [mistaken_run(index) for index in range(3)])
    home, port = (*CURATOR, "--home", curator.home), find_free_port()
    service.run_python(*home, "sweep", curator.logs)
    failed = service.run_python(*home, "sweep", curator.logs, "/no/logs", ok=False, **service.client_variables)
    assert "Nothing new" in failed.stdout
    assert failed.stderr.startswith("error: ") and len(failed.stderr.splitlines()) == 1

    token = curator("token", "create", "ann", "--role", "admin").stdout.strip()
    with service.start_python(*home, "serve", "--port", port) as page, httpx.Client(follow_redirects=True) as browser:
        wait_until(lambda: is_listening(port), page)
        queue = browser.get(f"http://127.0.0.1:{port}/", headers={"Authorization": f"Bearer {token}"})
    assert "book_slot" in queue.text

    assert service.list_addresses("remote") == []
    assert any("sweep" in line for line in service.list_addresses("loopback"))


def test_enable_schedules_sweeps_and_disable_stops_them(service, first_run):
    curator = service.curator
    [night] = service.wait_until(
        lambda: [run for run in service.list_ended_runs("nightly_sweep") if run["auto_scheduled"]]
    )
    assert night["state_name"] == "Completed"
    assert [item["department"] for item in curator.pending()] == ["sales", "support"]
    task_names = ["read-switch", *STAGES, "announce-results", "schedule-digests"]
    service.wait_until(lambda: service.list_task_states(night) == [(name, "Completed") for name in task_names])
    model_calls = curator.query("select department, status from model_calls order by called_at")
    assert [tuple(call.values()) for call in model_calls] == [("support", "accepted"), ("sales", "accepted")]
    artifacts = service.post_json("/artifacts/filter", artifacts={"flow_run_id": {"any_": [night["id"]]}})
    texts = {artifact["key"]: artifact["data"] for artifact in artifacts}
    assert "Read 3 runs" in texts["curator-summary"]
    assert curator("report").stdout.splitlines()[2] in texts["curator-report"]  # the totals
    log_texts = curator.query("select title as text from proposals union select cause from failures")
    assert not [row for row in log_texts if row["text"] in texts["curator-report"]]
    assert "1 warnings" in service.wait_for_webhook("curator.sources.quiet")
    # `support` was unknown at the first `enable`, and `sales` at the last.
    digests = {("knowledge_digest", "sales"), ("knowledge_digest", "support")}
    assert set(service.get_deployments()) == {("nightly_sweep", None), ("backfill", None), *digests}

    approve_facts(curator)
    assert service.run_deployment(service.get_deployments()["knowledge_digest", "support"])["state_name"] == "Completed"

    nightly = service.get_deployments()["nightly_sweep", None]
    service.wait_until(lambda: service.list_flow_runs("SCHEDULED", deployment_id={"any_": [nightly["id"]]}))
    curator("disable")
    service.wait_until(lambda: all(item["paused"] for item in service.get_deployments().values() if item["schedules"]))
    own_deployments = {"deployment_id": {"any_": [item["id"] for item in service.get_deployments().values()]}}
    service.wait_until(lambda: not service.list_flow_runs("SCHEDULED", "PENDING", "RUNNING", **own_deployments))
    before = all_tables(curator)
    write_log(curator.logs / "later.jsonl", [mistaken_run(index, department="legal") for index in range(3)])
    late = service.run_deployment(nightly, tags=["auto-scheduled"])  # simulates a run that was already submitted
    assert (late["state_name"], all_tables(curator)) == ("Skipped", before)
    assert sorted(item["origin"] for item in curator.pending()) == ["digest", "mined", "mined"]
    assert service.list_flow_runs("SCHEDULED", **own_deployments) == []

    failing = service.run_deployment(nightly, parameters={"paths": ["/no/logs"]})
    assert "/no/logs" in failing["state"]["message"]
    assert failing["name"] in service.wait_for_webhook("prefect.flow-run.Failed")


def test_a_killed_flow_run_is_marked_crashed_and_reported(service, killed_flow):
    assert killed_flow.wait(TIMEOUT_SECONDS) == -9
    assert service.wait_for_webhook("prefect.flow-run.Crashed").startswith("Crashed: curator-batch dies, run killed")
    crashed = service.list_flow_runs("CRASHED", tags={"all_": ["curator-batch-killed"]})
    assert [run["name"] for run in crashed] == ["killed"]


@pytest.mark.usefixtures("first_run")
def test_a_killed_service_reports_its_run_as_crashed_when_it_restarts(service):
    nightly = service.get_deployments()["nightly_sweep", None]
    is_nightly = {"deployment_id": {"any_": [nightly["id"]]}}
    with hold_sweep_lock(service.curator.settings.home_paths, print):  # blocks the run
        service.post_json(f"/deployments/{nightly['id']}/create_flow_run")
        [run] = service.wait_until(lambda: service.list_flow_runs("RUNNING", **is_nightly))
        supervisor = psutil.Process(service.process.pid)
        for process in (supervisor, *supervisor.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
    wait_until(lambda: not is_listening(service.port))
    service.start_service()
    assert run["name"] in service.wait_for_webhook("curator.service.killed")
    assert [crashed["id"] for crashed in service.list_flow_runs("CRASHED", **is_nightly)] == [run["id"]]


def test_the_network_audit_hook_rejects_a_remote_address(tmp_path):
    """Raise only the audit event, with `sys.audit`; no socket is created."""
    runner = ProcessRunner(tmp_path)
    runner.run_python("-c", "import sys; sys.audit('socket.connect', None, ('192.0.2.1', 443))", ok=False)
    assert len(runner.list_addresses("remote")) == 1
