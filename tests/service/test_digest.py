import json

from curator_batch.scope import Scope
from curator_batch.service.digest import propose_digest
from tests.logs import call, run
from tests.mock_server import build_consolidation, format_model_settings, run_mock_server
from tests.service.facts import FACTS, approve_facts


def test_a_consolidated_digest_is_pending_is_charged_once_and_is_in_the_budget(curator):
    with run_mock_server(build_consolidation) as model:
        curator.configure(format_model_settings(model))
        approve_facts(curator)
        propose_digest(curator.settings, Scope("acme", "support"), print)
        [digest] = curator.pending()
        curator("review", "approve", digest["proposal_id"])
        curator.sweep([run(0, call("look_up"))])
        propose_digest(curator.settings, Scope("acme", "support"), print)

    assert all(text in digest["body"] for text in (*FACTS, "Take care."))
    assert (curator.pending(), len(model.requests)) == ([], 1)
    assert json.loads(curator("budget", "--format", "json").stdout)["total"]["digest_tokens"] > 100
