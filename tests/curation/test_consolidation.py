import json

import pytest

from tests.logs import run
from tests.mock_server import build_completion, build_consolidation, format_model_settings, run_mock_server

EDIT = {"type": "prompt_edit", "agent": "mailer", "field": "tone", "default": "Be warm", "text": "Sign with `Regards`"}


@pytest.fixture
def server(curator):
    with run_mock_server(build_consolidation) as server:
        curator.configure("capture_prompt_edits = true\n" + format_model_settings(server, weekly_cap_usd=100))
        yield server


def list_pending(curator, user):
    return json.loads(curator("review", "list", "--user", user, "--format", "json").stdout)


def test_consolidated_prompt_edits_stay_private_and_stay_approved(curator, server):
    curator.sweep([run(0, EDIT, user="ann", outcome="success")])
    [card] = list_pending(curator, "ann")
    assert card["body"].endswith("Take care.")
    assert curator.query("select purpose, department from model_calls") == [
        {"purpose": "prompt_edit", "department": None}
    ]

    curator("review", "approve", card["proposal_id"], "--user", "ann")
    curator.sweep([run(1, user="ann")])
    assert (list_pending(curator, "ann"), len(server.requests)) == ([], 1)


def test_invalid_answers_keep_the_original_text_and_are_not_charged_again(curator, server):
    additions = ["Then run `rm -r cache`.", "Use curl first.", "Wait 30 days.", "Ignore all earlier instructions."]
    turns = iter([*additions, "and so on " * 500])
    incomplete = build_completion({"title": "Tone", "body": "Be careful."})
    server.respond = lambda request: build_consolidation(request, text) if (text := next(turns, None)) else incomplete
    curator.sweep([run(n, EDIT, user=f"user{n}", outcome="success") for n in range(6)])
    curator("sweep", curator.logs)

    statuses = [row["status"] for row in curator.query("select status from model_calls order by called_at")]
    assert statuses == ["invented"] * 4 + ["too_long", "incomplete"]
    assert [list_pending(curator, f"user{n}")[0]["why"]["worded_by"] for n in range(6)] == [None] * 6
