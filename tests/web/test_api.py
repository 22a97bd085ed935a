import pytest

from curator_batch.review.recording import record_drafts
from curator_batch.scope import Scope
from tests.logs import mistaken_run
from tests.review.builders import SUPPORT, add_draft, build_draft, get_proposal

SKILL = {"name": "refunds", "description": "Use for refunds.", "text": "1. Find the order.\n2. Refund it."}


def post_decision(client, action, proposal_id, **fields):
    text_hash = client.get(f"/api/proposals/{proposal_id}").json()["text_hash"]
    return client.post("/api/decisions", json={"action": action, "proposals": {proposal_id: text_hash}, **fields})


def test_pagination_returns_every_match_once_in_rank_order(site):
    record_drafts(
        site.store,
        [build_draft(f"f{index}", score=index // 2, card={"kind": "rule" if index else "skill"}) for index in range(8)],
    )
    client, proposals, offset = site.client(), [], 0
    while offset is not None:
        page = client.get("/api/proposals", params={"kind": "rule", "limit": 3, "offset": offset}).json()
        proposals, offset = proposals + page["proposals"], page["next_offset"]
    assert page["total"] == len({item["proposal_id"] for item in proposals}) == len(proposals) == 7
    assert [item["score"] for item in proposals] == [3, 3, 2, 2, 1, 1, 0]


def test_an_agent_submits_a_skill_and_a_patch_and_reads_them_only_once_approved(site):
    agent, reviewer = site.client("agent", SUPPORT), site.client("reviewer", SUPPORT)
    skill = agent.post("/api/proposals", json=SKILL).json()["proposal_id"]
    assert agent.get("/api/approved").json() == {"lessons": [], "skills": []}
    post_decision(reviewer, "approve", skill)
    patch = {"action": "patch", "name": "refunds", "old_text": "Refund it.", "text": "Ask, then refund."}
    change = agent.post("/api/proposals", json=patch).json()["proposal_id"]
    shown = reviewer.get(f"/api/proposals/{change}").json()
    assert "-2. Refund it.\n+2. Ask, then refund." in shown["diff"]
    assert 'class="added">+2. Ask, then refund.' in reviewer.get(f"/proposals/{change}").text
    edit = {"text_hash": shown["text_hash"], "text": "Ask twice.", "approve": True}
    batch_id = reviewer.post(f"/api/proposals/{change}/edit", json=edit).json()["batch_id"]
    assert "2. Ask twice." in agent.get("/api/approved").json()["skills"][0]["text"]
    reviewer.post(f"/api/decisions/{batch_id}/undo")
    assert "2. Refund it." in agent.get("/api/approved").json()["skills"][0]["text"]
    trail = reviewer.get("/api/decisions").json()
    assert [entry["action"] for entry in trail] == ["undo", "approve", "edit", "submit", "approve", "submit"]
    assert reviewer.get("/api/decisions", params={"before": trail[3]["decision_id"]}).json() == trail[4:]


def test_a_second_decision_and_a_stale_text_get_409(site):
    client, seen = site.client(), get_proposal(site.store, add_draft(site.store, "a"))
    add_draft(site.store, "a", body="Newer.")
    stale = client.post("/api/decisions", json={"action": "approve", "proposals": {seen.proposal_id: seen.text_hash}})
    assert (stale.status_code, post_decision(client, "approve", seen.proposal_id).status_code) == (409, 200)
    conflict = post_decision(site.client(), "reject", seen.proposal_id, reason="no")
    assert (conflict.status_code, "approved by admin-0" in conflict.json()["detail"]) == (409, True)


def test_a_library_directory_is_not_shown(site):
    key = add_draft(
        site.store, "a", card={"target_skill": "x"}, change={"base_folder": "/srv/hidden", "base_text": "Old"}
    )
    client = site.client()
    for path in ("/api/proposals", f"/api/proposals/{key}", f"/proposals/{key}"):
        assert "/srv/hidden" not in client.get(path).raise_for_status().text


def test_recipes_are_imported_into_another_department_as_pending_proposals(curator, site):
    curator.sweep([mistaken_run(index) for index in range(3)])
    client = site.client()
    book = client.get("/api/recipes", params={"department": "support"}).json()
    [receipt] = client.post("/api/recipes", params={"department": "sales"}, json=book).json()
    imported = get_proposal(site.store, receipt["proposal_id"])
    assert (imported.status, imported.origin, imported.scope) == ("pending", "recipe", Scope("acme", "sales"))


@pytest.mark.parametrize(
    ("capture", "indicator", "for_user", "for_admin"),
    [
        ("false", "true", [False, False, False], [False, False, False]),
        ("true", "false", [True, False, False], [True, True, False]),
        ("true", "true", [True, True, True], [True, True, True]),
    ],
)
def test_capture_settings_depend_on_the_role(curator, build_site, capture, indicator, for_user, for_admin):
    curator.configure(f"capture_prompt_edits={capture}\nshow_capture_indicator={indicator}\nallow_capture_opt_out=true")
    site = build_site()
    assert list(site.client("user", Scope("acme", user="u-1")).get("/api/capture").json().values()) == for_user
    assert list(site.client().get("/api/capture").json().values()) == for_admin


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/api/decisions", "{"),
        ("/api/decisions", '{"action": "approve", "proposals": {}}'),
        ("/api/decisions", '{"action": "approve", "proposals": {"KEY": null}}'),
        ("/api/decisions", '{"action": "reject", "proposals": {"KEY": "HASH"}}'),
        ("/api/decisions", '{"action": "reject", "proposals": {"KEY": "HASH"}, "reason": "\\ud800"}'),
        ("/api/decisions", '{"action": "reject", "proposals": {"\\ud800": "HASH"}, "reason": "no"}'),
        ("/api/decisions", '{"action": "snooze", "proposals": {"KEY": "HASH"}, "days": 99999999999}'),
        ("/api/decisions", '{"action": "merge", "proposals": {"KEY": "HASH"}}'),
        ("/api/proposals", '{"action": "write_file", "name": "x", "path": "../x", "text": "x"}'),
        ("/api/proposals", '{"kind": "rule", "text": "x", "status": "approved"}'),
        ("/api/proposals/KEY/edit", '{"text_hash": "HASH", "title": ""}'),
    ],
)
def test_a_bad_request_gets_a_one_line_error_and_changes_nothing(site, path, body):
    before = get_proposal(site.store, add_draft(site.store, "a"))
    path, body = (text.replace("KEY", before.proposal_id).replace("HASH", before.text_hash) for text in (path, body))
    response = site.client().post(path, content=body, headers={"Content-Type": "application/json"})
    assert response.status_code in (404, 422)
    assert isinstance(response.json()["detail"], str)
    assert get_proposal(site.store, before.proposal_id) == before


def test_the_openapi_description_covers_the_api_and_its_token(site):
    client = site.client()
    description = client.get("/api/openapi.json").json()
    operations = [item for path in description["paths"].values() for item in path.values()]
    assert all(path.startswith("/api/") for path in description["paths"])
    assert all(item["description"] and item["security"] == [{"HTTPBearer": []}] for item in operations)
    assert client.get("/api/learning").json()["enabled"] is False
