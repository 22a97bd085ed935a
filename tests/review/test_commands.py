import json
import re

import pytest

from curator_batch.cards import Budget, Contrast, Example, Rationale
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from tests.logs import mistaken_run
from tests.review.builders import add_draft, get_proposal, list_exported


@pytest.fixture
def store(curator):
    with open_store(curator.settings) as store:
        yield store


def list_proposals(curator, *flags):
    return json.loads(curator("review", "list", "--format", "json", *flags).stdout)


def test_list_uses_the_analyst_columns_and_a_rejection_persists(curator):
    curator.sweep([mistaken_run(index) for index in range(3)])
    [card], [row] = list_proposals(curator), curator.pending()
    for column in ("proposal_id", "kind", "origin", "status", "scope", "company", "department", "project", "agent"):
        assert card[column] == row[column]
    for column in ("title", "body", "support", "rank", "target_skill", "est_tokens", "budget_basis"):
        assert card[column] == row[column]
    assert json.loads(curator("review", "show", card["proposal_id"], "--format", "json").stdout) == card
    curator("review", "reject", card["proposal_id"], "--reason", "known already")
    curator.sweep([mistaken_run(index) for index in range(3, 9)])
    assert list_proposals(curator) == []
    assert [(row["status"], row["support"]) for row in list_proposals(curator, "--status", "all")] == [("rejected", 9)]
    assert "known already" in curator("review", "history").stdout


def test_each_filter_selects_the_matching_proposals(curator, store):
    add_draft(store, "rule", score=3)
    add_draft(store, "skill", card={"kind": "skill"}, scope=Scope("acme", "sales", project="shop"), score=2)
    add_draft(
        store, "incident", origin="feedback", why=Rationale(source_type="incident"), scope=Scope("rival"), score=1
    )
    add_draft(store, "private", scope=Scope("acme", user=curator.settings.home_paths.pseudonymize_user("uma")))
    cases = {
        (): ["rule", "skill", "incident"],
        ("--limit", "2"): ["rule", "skill"],
        ("--kind", "skill"): ["skill"],
        ("--project", "shop"): ["skill"],
        ("--company", "acme", "--department", "support"): ["rule"],
        ("--department", ""): ["incident"],
        ("--origin", "feedback", "--source-type", "incident"): ["incident"],
        ("--search", "DATE rule"): ["rule"],
        ("--status", "approved"): [],
        ("--user", "uma"): ["private"],
        ("--user", "someone else"): [],
    }
    for flags, titles in cases.items():
        assert [row["title"] for row in list_proposals(curator, *flags)] == [f"About {title}" for title in titles]


def test_a_private_proposal_requires_the_user_flag(curator, store):
    key = add_draft(store, "a", scope=Scope("acme", user=curator.settings.home_paths.pseudonymize_user("uma")))
    for command in ("show", "approve", "history", "undo"):
        assert curator("review", command, key, ok=False).stderr == f"error: no proposal {key}\n"
    curator("review", "approve", key, "--user", "uma")
    assert key not in curator("review", "history").stdout
    assert get_proposal(store, key).status == "approved"


def test_a_card_shows_its_evidence_without_control_characters(curator, store):
    why = Rationale(
        contrasts=[Contrast(feature="day has slashes", failed_with=5, calls_with=6, failed_without=0, calls_without=9)],
        examples=[Example(run_id="r\x1b]0;title\x07", source_file="night.jsonl", source_line=4)],
    )
    key = add_draft(store, "a", body="Red \x1b[31m\nBudget", why=why, budget=Budget(est_weekly_cost_usd=0.00002))
    card = curator("review", "show", key[:4]).stdout
    for expected in (
        "5 of 6 calls failed with it, 0 of 9 without",
        "night.jsonl:4",
        "< $0.0001",
        "unknown",
        "| Budget",
    ):
        assert expected in card
    assert "\x1b" not in card


def test_approval_is_refused_until_a_changed_text_has_been_read(curator, store):
    key = add_draft(store, "a")
    curator("review", "show", key)
    add_draft(store, "a", body="Changed overnight.")
    curator("review", "list")
    assert "has changed since you saw it" in curator("review", "approve", key, ok=False).stderr
    curator("review", "show", key)
    curator("review", "approve", key, "--text-hash", "0000", ok=False)
    curator("review", "approve", key)
    assert list_exported(store) == ["Changed overnight."]
    assert "it was approved by" in curator("review", "reject", key, "--reason", "no", ok=False).stderr


def test_edit_approve_promote_retire_and_undo(curator, store, tmp_path):
    key = add_draft(store, "a")
    (tmp_path / "text.md").write_text("From a file.\n")
    curator("review", "edit", key, "--title", "Mine")
    curator("review", "edit", key, "--file", tmp_path / "text.md")
    curator("review", "approve", key)
    curator("review", "edit", key, "--body", "Run !`date` first.", "--approve")
    [text] = list_exported(store)
    assert ("!`" in text, get_proposal(store, key).card.title) == (False, "Mine")
    curator("review", "undo", key)
    copy = curator("review", "promote", key).stdout.split()[-1]
    assert list_exported(store, Scope("acme", "sales")) == ["From a file."]
    curator("review", "retire", copy)
    assert list_exported(store) == []
    curator("review", "undo")
    assert list_exported(store) == ["From a file."]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [((), "no terminal"), (("--body", ""), "empty"), (("--body", "x" * 100_001), "at most"), (("--file", "no"), "no")],
    ids=["no editor", "empty", "too long", "missing file"],
)
def test_an_invalid_edit_gives_a_one_line_error_and_changes_nothing(curator, store, flags, cause):
    before = get_proposal(store, add_draft(store, "a"))
    [line] = curator("review", "edit", before.proposal_id, *flags, ok=False).stderr.splitlines()
    assert cause in line
    assert get_proposal(store, before.proposal_id) == before


def test_snooze_and_merge(curator, store):
    first, second = add_draft(store, "a"), add_draft(store, "b")
    curator("review", "snooze", first, "--days", "0", ok=False)
    curator("review", "snooze", first, "--days", "30")
    curator("review", "merge", second, "--into", first[:5])
    assert (get_proposal(store, first).status, get_proposal(store, second).merged_into) == ("snoozed", first)


def test_a_bulk_action_does_only_what_its_preview_showed(curator, store):
    def run_preview():
        shown = curator("review", "bulk", "approve", "--kind", "rule")
        return shown.stdout, re.search(r"--confirm (\w+)", shown.stderr)[1]

    add_draft(store, "a", body="One.")
    add_draft(store, "skill", card={"kind": "skill"})
    _, stale = run_preview()
    add_draft(store, "b", body="Two.")
    curator("review", "bulk", "approve", "--kind", "rule", "--confirm", stale, ok=False)
    shown, code = run_preview()
    assert ("One." in shown, "Two." in shown, list_exported(store)) == (True, True, [])
    curator("review", "bulk", "approve", "--kind", "rule", "--confirm", code)
    assert sorted(list_exported(store)) == ["One.", "Two."]
    curator("review", "undo")
    curator("review", "bulk", "reject", "--reason", "no", "--yes")
    assert len(list_proposals(curator, "--status", "rejected")) == 3


def test_tokens_are_stored_hashed_and_default_to_the_only_company(curator, store):
    add_draft(store, "a")
    secret = curator("token", "create", "rae", "--role", "reviewer", "--department", "support").stdout.strip()
    assert not any(secret.encode() in path.read_bytes() for path in curator.home.iterdir())
    assert "exists" in curator("token", "create", "rae", "--role", "admin", ok=False).stderr
    assert "needs --department" in curator("token", "create", "x", "--role", "reviewer", ok=False).stderr
    assert "needs --user" in curator("token", "create", "x", "--role", "user", ok=False).stderr
    add_draft(store, "a", scope=Scope("rival"))
    assert "'acme', 'rival'" in curator("token", "create", "x", "--role", "admin", ok=False).stderr
    curator("token", "revoke", "rae")
    curator("token", "revoke", "rae", ok=False)
    [token] = json.loads(curator("token", "list", "--format", "json").stdout)
    assert (token["company"], token["department"], bool(token["revoked_at"])) == ("acme", "support", True)
