import json
import subprocess
import sys
import threading
from datetime import timedelta

import psutil
import pytest

from curator_batch.review.storage.store import open_store
from curator_batch.review.storage.tables import get_utc_now, model_calls
from curator_batch.sweep.job import plan_job
from curator_batch.sweep.pipeline import run_sweep
from tests.curation.scenario import build_card, build_sessions, find_ids, query_curated
from tests.logs import mistaken_run, write_log
from tests.mock_server import build_completion, format_model_settings, format_table, get_prompt, run_mock_server


def answer_request(request):
    return build_completion({"proposals": [build_card(find_ids(get_prompt(request), "changelog"))]})


def configure_api(curator, server, curation=None, **model):
    tables = format_model_settings(server, **{"weekly_cap_usd": 1000} | model)
    curator.configure(tables + format_table("curation", backend="api", **curation or {}))


def build_departments(count):
    return [run for index in range(count) for run in build_sessions(department=f"d{index}")]


def query_statuses(curator):
    return [row["status"] for row in curator.query("select status from model_calls order by called_at")]


@pytest.fixture
def server(curator):
    with run_mock_server(answer_request) as server:
        configure_api(curator, server)
        yield server


def test_sweep_curates_once_and_records_the_cost(curator, server, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient-value")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gateway: ambient-value\nAuthorization: Bearer ambient-value")
    configure_api(curator, server, api_key="configured", base_url=f"{server.url}/v1?api-version=1")
    curator.sweep(build_sessions(), "--dry-run")
    summary = curator("sweep", curator.logs).stdout
    curator("sweep", curator.logs)

    assert "1 of 1 cards accepted" in summary and "covers 100%" in summary
    assert [(card["status"], card["support"]) for card in query_curated(curator)] == [("pending", 4)]
    assert server.paths == ["/v1/chat/completions?api-version=1"]
    assert "ambient-value" not in str(server.headers[0]) and server.headers[0]["Authorization"] == "Bearer configured"
    [call] = curator.query("from model_calls")
    assert (call["purpose"], call["model"], call["input_tokens"], call["cost_usd"]) == ("curation", "tiny", 200, 0.25)
    assert "$0.25 for 250 tokens" in curator("budget").stdout


def test_model_section_alone_sends_neither_pack_nor_card(curator, server):
    curator.configure(format_model_settings(server))
    summary = curator.sweep([*build_sessions(), *map(mistaken_run, range(3))]).stdout

    assert curator.pending() and server.requests == []
    assert "curator curate --prepare" in summary


def test_budget_shows_the_real_pack_size_before_anything_is_sent(curator, server, exchange):
    curator.configure("")
    curator.sweep(build_sessions())
    [request] = exchange.prepare().values()
    configure_api(curator, server, {"min_new_runs": 2, "max_output_tokens": 100})
    total = json.loads(curator("budget", "--format", "json").stdout)["total"]

    assert total["draft_tokens"] == pytest.approx(2 * (len(request.encode()) / 4 + 100), abs=2)  # 4 runs a week
    assert total["draft_usd"] == pytest.approx(total["draft_tokens"] / 1000)
    assert server.requests == []


def test_failed_answers_have_distinct_statuses_and_block_no_other_pack(curator, server):
    failures = {
        "truncated: the answer reached": build_completion('{"proposals": [', finish_reason="length"),
        "refused: I cannot help": build_completion("", message={"refusal": "I cannot help"}),
        "filtered: Prompt was flagged": (400, {"error": {"code": "content_filter", "message": "Prompt was flagged"}}),
        "bad_json: proposals": build_completion({"cards": []}),
        "http_429: Slow down": (429, {"error": {"message": "Slow down"}}),
    }
    responses = iter(failures.values())
    server.respond = lambda request: next(responses, None) or answer_request(request)
    summary = curator.sweep(build_departments(6)).stdout

    assert all(text in summary for text in failures)
    assert query_statuses(curator) == [text.partition(":")[0] for text in failures] + ["accepted"]
    curator("sweep", curator.logs)
    assert (len(server.requests), len(query_curated(curator))) == (7, 2)  # only the outage is retried


def test_requests_stop_after_three_outages(curator, server):
    configure_api(curator, server, {"timeout_seconds": 0.5})
    responses = iter([lambda: threading.Event().wait(3) or (200, {}), lambda: (200, "<html>"), lambda: (503, {})])
    server.respond = lambda _: next(responses)()
    curator.sweep(build_departments(4))
    assert query_statuses(curator) == ["timeout", "bad_response", "http_503"]


def test_request_is_adapted_to_a_server_that_refuses_its_parameters(curator, server):
    def respond(request):
        if "max_tokens" in request:
            return 400, {"error": {"message": "Unsupported parameter. Use 'max_completion_tokens' instead."}}
        if request["response_format"]["type"] == "json_schema":
            return 400, {"error": {"message": "This response_format type is unavailable now"}}
        return answer_request(request)

    server.respond = respond
    curator.sweep(build_sessions())
    assert (query_statuses(curator), server.requests[-1]["max_completion_tokens"]) == (["accepted"], 16_000)


@pytest.mark.parametrize("cap", [{"weekly_cap_usd": 20}, {"weekly_cap_tokens": 20_000}])
def test_cap_is_never_exceeded_and_resets_after_a_week(curator, server, cap):
    configure_api(curator, server, {"max_output_tokens": 1000}, **cap)
    server.respond = lambda _: build_completion({"proposals": []}, usage=(6000, 1000))
    assert "weekly cap" in curator.sweep(build_departments(3)).stdout
    assert len(server.requests) == 2

    with open_store(curator.settings) as store, store.begin_write() as connection:
        connection.execute(model_calls.update().values(called_at=get_utc_now() - timedelta(days=7, minutes=1)))
    curator("curate")
    assert len(server.requests) == 3


def test_call_interrupted_by_a_crash_stays_charged(curator, server):
    write_log(curator.logs / "runs.jsonl", build_sessions())
    sweep = subprocess.Popen([sys.executable, "-m", "curator_batch", "--home", curator.home, "sweep", curator.logs])
    server.respond = lambda request: sweep.kill() or answer_request(request)
    sweep.wait()
    configure_api(curator, server, weekly_cap_usd=30)
    curator("sweep", curator.logs)
    assert query_statuses(curator) == ["unfinished"]


def test_curation_is_a_separate_stage_whose_failure_does_not_stop_publication(curator, server):
    write_log(curator.logs / "runs.jsonl", map(mistaken_run, range(3)))
    names = []

    def run_stage(stage, sweep):
        names.append(stage.__name__)
        if stage.__name__ == "curate":
            raise OSError("disk error")
        stage(sweep)

    report = run_sweep(plan_job(curator.settings, [curator.logs]), run_stage=run_stage)
    assert names == ["ingest", "cluster", "propose", "curate", "publish"]
    assert (report.curation, len(curator.pending())) == ("Curation failed: disk error", 1)


SCRIPT = """
import json, os, re, sys
assert os.listdir() == [] and "CURATOR_HOME" not in os.environ
assert json.loads(sys.argv[1]) == json.load(open(sys.argv[2]))
request = sys.stdin.read()
ids = re.findall(r"(?im)^\\[(e\\d+)\\].*changelog", request)
answer = {"proposals": [{"kind": "rule", "title": "Changelog", "body": "Update the changelog.", "evidence": ids}]}
text, usage = json.dumps(answer), {"input_tokens": 70, "output_tokens": 30}
outputs = {
    "plain": [answer],
    "claude": [{"is_error": False, "structured_output": answer, "total_cost_usd": 0.5,
                "usage": {"input_tokens": 10, "cache_read_input_tokens": 60, "output_tokens": 30}}],
    "codex": [{"type": "item.completed", "item": {"type": "agent_message", "text": text}},
              {"type": "turn.completed", "usage": usage}],
    "llm": [[{"response": text, **usage}]],
    "gemini": [{"response": text, "stats": {"models": {"m": {"tokens": {"prompt": 70, "total": 100}}}}}],
}
for record in outputs[re.search('Project "(.*)"', request)[1]]:
    print(json.dumps(record))
"""


def test_command_answers_in_each_known_output_format(curator):
    names = ["plain", "claude", "codex", "llm", "gemini"]
    command = [sys.executable, "-c", SCRIPT, "{schema}", "{schema_file}"]
    curator.configure(format_table("curation", backend="command", command=command, model="local-model"))
    curator.sweep(run for name in names for run in build_sessions(project=name, department=name))

    assert sorted(card["project"] for card in query_curated(curator)) == sorted(names)
    calls = {call["department"]: call for call in curator.query("from model_calls where model = 'local-model'")}
    assert [(calls[name]["input_tokens"], calls[name]["output_tokens"]) for name in names[1:]] == [(70, 30)] * 4
    assert calls["claude"]["cost_usd"] == 0.5 and calls["plain"]["cost_usd"] > calls["llm"]["cost_usd"]


def test_command_failure_timeout_and_cap(curator, tmp_path):
    def curate(script, cap=5, **options):
        table = format_table("curation", backend="command", command=["sh", "-c", script], **options)
        curator.configure(table + format_table("model", weekly_cap_usd=cap))
        return curator("curate", ok=False).stderr

    curator.sweep(build_sessions())
    assert "command_failed: exit code 3: Not logged in" in curate("echo Not logged in >&2; exit 3")
    assert "timeout" in curate(f"sleep 60 & echo $! > {tmp_path}/pid; wait", timeout_seconds=1)
    child_id = int((tmp_path / "pid").read_text())
    assert not psutil.pid_exists(child_id) or psutil.Process(child_id).status() == psutil.STATUS_ZOMBIE
    assert "weekly cap" in curate(f"touch {tmp_path}/called", cap=0.6)
    assert not (tmp_path / "called").exists()


@pytest.mark.parametrize(
    ("toml", "setting"),
    [
        ('[model]\nname = "tiny"', "base_url"),
        ('[model]\nbase_url = "http://[k3y"', "base_url"),
        ('[model]\napi_key = "k3y\\n"', "api_key"),
        ('[curation]\nbackend = "api"', "model.name"),
        ('[curation]\nbackend = "command"', "curation.command"),
    ],
)
def test_invalid_setting_is_refused_without_its_value(curator, toml, setting):
    curator.configure(toml)
    error = curator("budget", ok=False).stderr
    assert setting in error and "k3y" not in error
