from datetime import timedelta

import pytest

from curator_batch.cards import Budget, Example, Rationale
from curator_batch.errors import CuratorError
from curator_batch.review import decisions, history, queries, submissions
from curator_batch.review.auth.access import SYSTEM, Actor, ConflictError, ForbiddenError, NotFoundError, get_operator
from curator_batch.review.recording import record_drafts
from curator_batch.review.storage import tables
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from tests.review.builders import (
    ADMIN,
    OWNER,
    PRIVATE,
    REVIEWER,
    SUPPORT,
    add_draft,
    build_draft,
    get_proposal,
    list_exported,
)

SALES = Scope("acme", "sales")


def add_approved(store, name, actor=ADMIN, **fields):
    key = add_draft(store, name, **{"body": name} | fields)
    decisions.apply_decision(store, actor, "approve", {key: None})
    return key


def reword_card(store, key, body):
    return get_proposal(store, key).card.model_copy(update={"body": body})


def test_only_what_is_approved_is_exported_and_only_to_its_scope(store):
    add_draft(store, "pending")
    scopes = {
        "own": SUPPORT,
        "global": Scope("acme"),
        "shop": Scope("acme", "support", project="shop"),
        "bot": Scope("acme", "support", agent="bot"),
        "sales": SALES,
        "rival": Scope("rival"),
        "unnamed company": Scope(),
    }
    for name, scope in scopes.items():
        add_approved(store, name, get_operator(), scope=scope)
    add_approved(store, "private", OWNER, scope=PRIVATE)
    assert list_exported(store) == ["own", "global", "shop", "bot"]
    assert list_exported(store, Scope("acme", "support", project="other", agent="bot")) == ["own", "global", "bot"]
    assert list_exported(store, Scope("acme")) == ["global"]
    assert list_exported(store, PRIVATE)[-1] == "private"
    assert "private" not in list_exported(store, Scope("acme", "support", user="u-2"))


@pytest.mark.parametrize("newer", [{"body": "Something else."}, {"scope": SUPPORT}, {"card": {"description": "New"}}])
def test_an_approval_is_bound_to_the_viewed_text_and_scope(store, newer):
    narrow = {"scope": Scope("acme", "support", project="shop")}
    seen = get_proposal(store, add_draft(store, "a", **narrow))
    add_draft(store, "a", **narrow | newer)
    with pytest.raises(ConflictError, match="changed since"):
        decisions.apply_decision(store, ADMIN, "approve", {seen.proposal_id: seen.text_hash})
    assert list_exported(store) == []


def test_a_bulk_decision_is_atomic(store):
    keys = [add_draft(store, "a"), add_draft(store, "b"), add_approved(store, "c")]
    with pytest.raises(ConflictError):
        decisions.apply_decision(store, ADMIN, "reject", dict.fromkeys(keys), "no")
    assert [get_proposal(store, key).status for key in keys] == ["pending", "pending", "approved"]


@pytest.mark.parametrize("reason", [None, " ", "x" * 2001])
def test_a_rejection_requires_a_reason_within_the_length_limit(store, reason):
    with pytest.raises(CuratorError, match="reason"):
        decisions.apply_decision(store, ADMIN, "reject", {add_draft(store, "a"): None}, reason)


def test_the_sweep_cannot_approve(store):
    with pytest.raises(ForbiddenError):
        decisions.apply_decision(store, SYSTEM, "approve", {add_draft(store, "a"): None})


def test_a_snooze_persists_across_sweeps_until_it_expires(store, settings):
    key = add_draft(store, "a")
    decisions.apply_decision(store, ADMIN, "snooze", {key: None}, days=3)
    add_draft(store, "a", support=9)
    revision = queries.get_revision(store)
    with open_store(settings):
        assert get_proposal(store, key).status == "snoozed"
    with store.begin_write() as connection:
        connection.execute(tables.proposals.update().values(snoozed_until=tables.get_utc_now() - timedelta(seconds=1)))
    with open_store(settings):
        assert (get_proposal(store, key).status, get_proposal(store, key).rank) == ("pending", 1)
    assert queries.get_revision(store) != revision


def test_editing_an_approved_item_changes_nothing_for_agents_until_it_is_approved(store):
    key = add_approved(store, "Old.", budget=Budget(est_tokens=10, est_weekly_cost_usd=1))
    decisions.edit_proposal(store, ADMIN, key, reword_card(store, key, "Twice as"), None)
    add_draft(store, "Old.", body="Mined", budget=Budget(est_tokens=10))
    assert (list_exported(store), get_proposal(store, key).card.body, get_proposal(store, key).budget.est_tokens) == (
        ["Old."],
        "Twice as",
        16,
    )
    decisions.apply_decision(store, ADMIN, "approve", {key: None})
    assert list_exported(store) == ["Twice as"]


def test_a_merged_proposal_stays_merged(store):
    kept, duplicate = add_draft(store, "a"), add_draft(store, "b")
    decisions.apply_decision(store, ADMIN, "merge", {duplicate: None}, into=kept)
    assert [result.held_back_reason for result in record_drafts(store, [build_draft("a"), build_draft("b")])] == [
        None,
        f"merged into {kept}",
    ]
    with pytest.raises(CuratorError, match="cannot merge"):
        decisions.apply_decision(store, ADMIN, "merge", {kept: None}, into=duplicate)


@pytest.mark.parametrize("scope", [SALES, Scope("rival", "support"), Scope("acme", "support", project="shop")])
def test_a_merge_needs_a_target_that_reaches_the_same_agents(store, scope):
    with pytest.raises(CuratorError, match="would not reach"):
        decisions.apply_decision(
            store, get_operator(), "merge", {add_draft(store, "a"): None}, into=add_draft(store, "b", scope=scope)
        )


def test_approval_retires_superseded_items_in_scope_and_undo_restores_them(store):
    old, foreign = add_approved(store, "old"), add_approved(store, "foreign", scope=SALES)
    new = add_draft(store, "new", body="new", change={"action": "merge", "supersedes": [old, foreign]})
    batch_id = decisions.apply_decision(store, ADMIN, "approve", {new: None})
    assert (list_exported(store), list_exported(store, SALES)) == (["new"], ["foreign"])
    history.undo_batch(store, ADMIN, batch_id, only_id=new)
    assert list_exported(store) == ["old"]


def test_a_card_that_retires_a_skill_is_not_exported_itself(store):
    skill = add_approved(store, "skill", card={"kind": "skill", "name": "refunds"})
    add_approved(store, "drop it", card={"target_skill": "refunds"}, change={"action": "retire", "supersedes": [skill]})
    assert list_exported(store) == []
    assert record_drafts(store, [build_draft("skill")])[0].held_back_reason == "retired before"
    assert get_proposal(store, skill).status == "retired"


def test_decisions_are_undone_in_reverse_order_by_appending_to_the_audit_trail(store):
    key, other = add_draft(store, "a"), add_draft(store, "b")
    steps = [
        lambda: decisions.apply_decision(store, ADMIN, "snooze", {key: None}, days=2),
        lambda: decisions.edit_proposal(store, ADMIN, key, reword_card(store, key, "First."), None),
        lambda: decisions.edit_proposal(store, ADMIN, key, reword_card(store, key, "Second."), None, and_approve=True),
        lambda: decisions.edit_proposal(store, ADMIN, key, reword_card(store, key, "Third."), None),
        lambda: decisions.apply_decision(store, ADMIN, "reject", {key: None}, "worse"),
        lambda: decisions.apply_decision(store, ADMIN, "retire", {key: None}),
        lambda: decisions.apply_decision(store, ADMIN, "merge", {other: None}, into=add_draft(store, "c")),
    ]
    states = []
    for step in steps:
        states.append(
            (
                get_proposal(store, key).model_dump(exclude={"rank"}),
                get_proposal(store, other).status,
                list_exported(store),
            )
        )
        step()
    for state in reversed(states):
        history.undo_batch(store, ADMIN, history.get_last_batch_id(store, ADMIN))
        assert (
            get_proposal(store, key).model_dump(exclude={"rank"}),
            get_proposal(store, other).status,
            list_exported(store),
        ) == state
    with pytest.raises(NotFoundError):
        history.get_last_batch_id(store, ADMIN)
    assert len(history.list_entries(store, ADMIN)) == 8 + 7


def test_an_undo_is_refused_once_someone_has_acted_since_and_cannot_be_repeated(store):
    key = add_draft(store, "a")
    approval = decisions.apply_decision(store, ADMIN, "approve", {key: None})
    retirement = decisions.apply_decision(store, REVIEWER, "retire", {key: None})
    with pytest.raises(ConflictError, match="retired by rae"):
        history.undo_batch(store, ADMIN, approval)
    history.undo_batch(store, ADMIN, retirement)
    with pytest.raises(NotFoundError):
        history.undo_batch(store, ADMIN, retirement)


def test_one_proposal_of_a_bulk_action_can_be_undone_alone(store):
    keys = [add_draft(store, "a"), add_draft(store, "b")]
    batch_id = decisions.apply_decision(store, ADMIN, "reject", dict.fromkeys(keys), "no")
    history.undo_batch(store, ADMIN, batch_id, only_id=keys[0])
    assert [get_proposal(store, key).status for key in keys] == ["pending", "rejected"]
    history.undo_batch(store, ADMIN, batch_id)
    assert get_proposal(store, keys[1]).status == "pending"


def test_an_admin_promotion_is_approved_immediately_and_copies_no_evidence(store):
    example = Example(run_id="r-1", source_file="support.jsonl", source_line=1)
    key = add_approved(store, "rule", why=Rationale(examples=[example]))
    copy, batch_id = submissions.promote_proposal(store, ADMIN, key)
    assert list_exported(store) == list_exported(store, SALES) == ["rule"]
    assert get_proposal(store, copy.proposal_id).why.examples == []
    with pytest.raises(CuratorError, match="whole company already"):
        submissions.promote_proposal(store, ADMIN, copy.proposal_id)
    history.undo_batch(store, ADMIN, batch_id)
    assert (list_exported(store), list_exported(store, SALES)) == (["rule"], [])
    assert submissions.promote_proposal(store, ADMIN, key)[0].status == "approved"


@pytest.mark.parametrize(("actor", "scope", "wider"), [(REVIEWER, SUPPORT, SALES), (OWNER, PRIVATE, SUPPORT)])
def test_a_promotion_outside_the_actors_scope_is_pending(store, actor, scope, wider):
    key = add_approved(store, "mine", actor, scope=scope)
    copy, _ = submissions.promote_proposal(store, actor, key)
    assert (copy.status, list_exported(store, wider)) == ("pending", [])
    decisions.apply_decision(store, ADMIN, "approve", {copy.proposal_id: None})
    assert list_exported(store, wider) == ["mine"]


def test_only_an_addition_can_be_promoted_without_its_skill(store):
    target = {"card": {"kind": "skill", "target_skill": "refunds"}}
    addition = add_approved(store, "a", change={"action": "patch", "base_text": "For support only."}, **target)
    patch = add_approved(store, "b", change={"action": "patch", "old_text": "only"}, **target)
    copy = get_proposal(store, submissions.promote_proposal(store, ADMIN, addition)[0].proposal_id).card
    assert (copy.kind, copy.body, copy.target_skill, copy.change.base_text) == ("rule", "a", None, None)
    with pytest.raises(CuratorError, match="cannot be promoted"):
        submissions.promote_proposal(store, ADMIN, patch)


def test_a_submission_is_pending_once_and_stays_in_the_submitters_scope(store):
    agent = Actor("bot", "agent", "acme", "support")
    first, repeated = (
        submissions.submit_drafts(store, agent, [build_draft("s", origin="submission")])[0] for _ in range(2)
    )
    assert (first.proposal_id, first.is_new, repeated.is_new, list_exported(store)) == (
        repeated.proposal_id,
        True,
        False,
        [],
    )
    for scope in (SALES, Scope("acme"), Scope("rival", "support"), PRIVATE):
        with pytest.raises(ForbiddenError):
            submissions.submit_drafts(store, agent, [build_draft("s", scope=scope)])[0]


def test_a_prefix_finds_a_proposal_only_among_those_that_the_actor_sees(store):
    own, _ = add_draft(store, "a"), add_draft(store, "b", scope=SALES)
    assert queries.get_proposal(store, REVIEWER, "p").proposal_id == own
    with pytest.raises(CuratorError, match="several"):
        queries.get_proposal(store, ADMIN, "p")
    for guess in ("", "%", own + "0"):
        with pytest.raises(NotFoundError):
            queries.get_proposal(store, ADMIN, guess)
