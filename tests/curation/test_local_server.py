"""The API back end against llama.cpp. The model is too small to curate, so these tests check only the protocol."""

import shutil
import socket
import subprocess
import time

import httpx
import pytest

from tests.curation.local_model import download_model, write_gguf
from tests.curation.scenario import build_sessions
from tests.logs import run
from tests.mock_server import format_table

CONTEXT_TOKENS = 4096


@pytest.fixture
def base_url(needs, tmp_path):
    program = needs(shutil.which("llama-server"), "llama-server, from llama.cpp")
    (directory := tmp_path / "model").mkdir()
    download_model(directory)
    write_gguf(directory, model_path := directory / "model.gguf")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = {"--model": model_path, "--port": port, "--ctx-size": CONTEXT_TOKENS, "--parallel": 1, "--threads": 1}
    arguments = [str(word) for pair in options.items() for word in pair]
    with subprocess.Popen([program, *arguments, "--temp", "0", "--device", "none", "--host", "127.0.0.1"]) as process:
        try:
            wait_until_healthy(process, f"http://127.0.0.1:{port}")
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()
            shutil.rmtree(directory)


def wait_until_healthy(process, url):
    deadline = time.monotonic() + 120
    while process.poll() is None and time.monotonic() < deadline:
        try:
            httpx.get(f"{url}/health", trust_env=False).raise_for_status()
            return
        except httpx.HTTPError:
            time.sleep(0.2)
    pytest.fail("llama-server did not become healthy")


def test_real_server_constrains_truncates_and_refuses(curator, base_url):
    model = format_table("model", name="smollm2", base_url=base_url, max_output_tokens=120, timeout_seconds=300)
    curator.configure(f"capture_prompt_edits = true\n{model}")
    edit = {"type": "prompt_edit", "agent": "mailer", "field": "tone", "default": "Be warm", "text": "Be brief"}
    curator.sweep([*build_sessions(), run("mail", edit, user="ann", outcome="success")])

    curator.configure(model + format_table("curation", backend="api", max_output_tokens=3))
    assert "truncated" in curator("curate", ok=False).stderr
    consolidation, pack = curator.query("from model_calls order by called_at")
    assert consolidation["status"] in ("accepted", "invented", "incomplete")  # its JSON fitted the schema
    assert pack["output_tokens"] == 3
    assert pack["input_tokens"] == pytest.approx(pack["est_input_tokens"], rel=0.35)

    (library := curator.home / "AGENTS.md").write_text("\n".join(f"Rule {n}: {n**5}" for n in range(CONTEXT_TOKENS)))
    error = curator("curate", "--all", "--library", library, ok=False).stderr
    assert "http_400" in error and "context size" in error
