import time
from contextlib import ExitStack
from functools import partial

import httpx

from tests.conftest import Curator
from tests.logs import run, write_log
from tests.mock_server import format_table
from tests.service.processes import TIMEOUT_SECONDS, ProcessRunner, find_free_port, is_listening, wait_until

FINAL_STATES = ("COMPLETED", "FAILED", "CRASHED")


class Service(ProcessRunner):
    """A home with its own `curator service`, and a client for that service's Prefect API."""

    def __init__(self, directory, webhook):
        super().__init__(directory)
        self.curator, self.port, self.webhook = Curator(directory), find_free_port(), webhook
        write_log(directory / "archive.jsonl", [run("long ago")])  # a source that is quiet from the second night on
        self.curator.configure(
            f'[[sources]]\nname = "archive"\npath = "{directory}/archive.jsonl"\n'
            f'[[sources]]\nname = "helpdesk"\npath = "{self.curator.logs}"\n'
            f'[schedule]\nport = {self.port}\nwebhook_url = "{webhook.url}/hook"\n'
            + format_table("curation", backend="command", command=["echo", '{"proposals": []}'])
        )
        self.exit_stack = ExitStack()  # terminates the processes of `start_service`

    def start_service(self):
        command = ("-m", "curator_batch", "--home", self.curator.home, "service")
        self.process = self.exit_stack.enter_context(self.start_python(*command, PREFECT_WORKER_QUERY_SECONDS="2"))
        self.wait_until(lambda: is_listening(self.port) and self.get_deployments())

    @property
    def client_variables(self):
        login = (self.curator.home / "prefect" / "login").read_text().strip()
        return {"PREFECT_API_URL": f"http://127.0.0.1:{self.port}/api", "PREFECT_API_AUTH_STRING": login}

    def post_json(self, path, **body):
        url, login = self.client_variables.values()
        send = partial(httpx.post, url + path, json=body, auth=tuple(login.split(":")), timeout=TIMEOUT_SECONDS)
        while (response := send()).status_code == 503:  # database busy; Prefect's client also retries
            time.sleep(1)
        return response.raise_for_status().json()

    def get_deployments(self, name="curator"):
        """Return the deployments that `enable` created, keyed by flow name and department."""
        found = self.post_json("/deployments/filter", deployments={"tags": {"all_": [f"curator-batch-{name}"]}})
        return {(item["entrypoint"].rpartition(".")[2], item["parameters"].get("department")): item for item in found}

    def list_flow_runs(self, *states, **conditions):
        return self.post_json("/flow_runs/filter", flow_runs={"state": {"type": {"any_": states}}, **conditions})

    def list_ended_runs(self, flow):
        deployment = self.wait_until(lambda: self.get_deployments().get((flow, None)))
        return self.list_flow_runs(*FINAL_STATES, deployment_id={"any_": [deployment["id"]]})

    def run_deployment(self, deployment, **body):
        started = self.post_json(f"/deployments/{deployment['id']}/create_flow_run", **body)
        [ended] = self.wait_until(lambda: self.list_flow_runs(*FINAL_STATES, id={"any_": [started["id"]]}))
        return ended

    def list_task_states(self, flow_run):
        """Return the name and state name of each task of `flow_run`, in start order."""
        query = {"flow_runs": {"id": {"any_": [flow_run["id"]]}}, "sort": "EXPECTED_START_TIME_ASC"}
        tasks = self.post_json("/task_runs/filter", **query)
        return [(task["name"].rpartition("-")[0], task["state_name"]) for task in tasks]

    def wait_until(self, check):
        return wait_until(check, self.process)

    def wait_for_webhook(self, event):
        return self.wait_until(lambda: [message for message in self.webhook.requests if message["event"] == event])[0][
            "text"
        ]
