import random
from datetime import datetime
from itertools import pairwise

import pytest
from sqlalchemy import event

from curator_batch.cards import Budget, Rationale
from curator_batch.propose.withdrawal import NOT_FOUND_AGAIN, UNSUPPORTED, withdraw_proposals
from curator_batch.review import decisions, history, queries
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.queries import load_reviewed_proposal_lookup
from curator_batch.review.recording import record_drafts
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from tests.review.builders import ADMIN, OWNER, PRIVATE, SUPPORT, add_draft, build_draft, get_proposal, list_exported


def list_ids(recorded):
    return [result.proposal_id for result in recorded]


def record_statements(store):
    statements = []
    event.listen(store.engine, "before_cursor_execute", lambda *args: statements.append(args[2].split()[0].lower()))
    return statements


def test_recording_again_writes_nothing_and_many_drafts_take_few_statements(store):
    drafts = [build_draft(f"f{index}", f"g{index}") for index in range(300)]
    statements = record_statements(store)
    first = record_drafts(store, drafts)
    assert len(statements) < 15
    statements.clear()
    again = record_drafts(store, drafts[::-1])
    assert set(statements) <= {"begin", "select"}
    assert list_ids(again) == list_ids(first)[::-1]
    assert ({result.is_new for result in first}, {result.is_new for result in again}) == ({True}, {False})


def test_a_dry_run_predicts_the_result_and_writes_nothing(store):
    predicted = record_drafts(store, [build_draft("a")], dry_run=True)
    assert queries.count_proposals(store, SYSTEM) == 0
    assert record_drafts(store, [build_draft("a")]) == predicted


def test_two_homes_agree_on_an_id(new_curator):
    with open_store(new_curator().settings) as result, open_store(new_curator().settings) as other:
        add_draft(other, "unrelated")
        assert add_draft(result, "a", "b") == add_draft(other, "a", "c")


def test_any_overlap_is_the_same_proposal_and_updates_a_pending_card(store):
    first = add_draft(store, "a", "b", first_seen_at=datetime(2026, 1, 1), last_seen_at=datetime(2026, 1, 9))
    assert add_draft(store, "b", "c", body="Newer.", support=9, first_seen_at=datetime(2026, 1, 5)) == first
    assert add_draft(store, "c", body="Newer.", support=9) == first
    proposal = get_proposal(store, first)
    assert (proposal.card.body, proposal.support) == ("Newer.", 9)
    assert (proposal.first_seen_at, proposal.last_seen_at) == (datetime(2026, 1, 1), datetime(2026, 1, 9))


def test_the_same_fingerprint_in_another_scope_is_another_proposal(store):
    scopes = [SUPPORT, Scope("acme", "sales"), Scope("other", "support"), Scope("acme"), Scope(), PRIVATE]
    assert len(set(list_ids(record_drafts(store, [build_draft("a", scope=scope) for scope in scopes])))) == len(scopes)


def test_overlapping_drafts_are_one_proposal_with_the_best_supported_text(store):
    small, large, chained = record_drafts(
        store, [build_draft("a", "b"), build_draft("b", "c", body="Large.", support=8), build_draft("a")]
    )
    assert small.proposal_id == large.proposal_id == chained.proposal_id
    assert (large.held_back_reason, small.held_back_reason) == (None, f"the same lesson as {large.proposal_id}")
    assert get_proposal(store, large.proposal_id).card.body == "Large."


@pytest.mark.parametrize("action", ["approve", "edit"])
def test_later_evidence_never_changes_approved_or_edited_text_or_its_scope(store, action):
    narrow = Scope("acme", "support", project="shop")
    key = add_draft(store, "a", body="0123456789", scope=narrow)
    card = get_proposal(store, key).card
    if action == "edit":
        decisions.edit_proposal(store, ADMIN, key, card.model_copy(update={"body": "9876543210"}), None)
    else:
        decisions.apply_decision(store, ADMIN, "approve", {key: None})
    before = get_proposal(store, key)
    add_draft(
        store,
        "a",
        body="x" * 20,
        scope=narrow,
        support=7,
        why=Rationale(source_ids=["n-2"]),
        budget=Budget(est_tokens=8),
    )
    after = get_proposal(store, key)
    assert (after.card, after.scope, after.text_hash) == (before.card, narrow, before.text_hash)
    assert (after.support, after.why.source_ids, after.budget.est_tokens) == (7, ["n-2"], 4)
    assert load_reviewed_proposal_lookup(store)(narrow, "a") == key


def test_when_pending_patterns_merge_the_oldest_keeps_its_id(store):
    old, newer = add_draft(store, "z"), add_draft(store, "b", "c")
    assert add_draft(store, "b", "z") == old
    assert (get_proposal(store, newer).status, get_proposal(store, newer).merged_into) == ("merged", old)
    assert add_draft(store, "c") == old
    assert load_reviewed_proposal_lookup(store)(SUPPORT, "c") is None


def test_when_patterns_merge_a_decided_proposal_outranks_an_older_pending_one(store):
    pending, rejected = add_draft(store, "a"), add_draft(store, "b")
    decisions.apply_decision(store, ADMIN, "reject", {rejected: None}, "no")
    [merged] = record_drafts(store, [build_draft("a", "b")])
    assert (merged.proposal_id, merged.held_back_reason) == (rejected, "rejected before")
    assert get_proposal(store, pending).status == "merged"


def test_two_decided_proposals_are_not_merged(store):
    approved, rejected = add_draft(store, "a"), add_draft(store, "b")
    decisions.apply_decision(store, ADMIN, "approve", {approved: None})
    decisions.apply_decision(store, ADMIN, "reject", {rejected: None}, "no")
    assert add_draft(store, "b", "a") == approved
    assert list_ids(record_drafts(store, [build_draft("a"), build_draft("b")])) == [approved, rejected]
    assert [get_proposal(store, key).status for key in (approved, rejected)] == ["approved", "rejected"]


def test_when_a_pattern_splits_the_largest_part_keeps_the_id(store):
    original_id = add_draft(store, "a", "b")
    parts = [build_draft("a", support=3), build_draft("b", support=5)]
    small, large = record_drafts(store, parts)
    assert (large.proposal_id, large.is_new, small.is_new) == (original_id, False, True)
    parts[0].support = 50
    assert list_ids(record_drafts(store, parts)) == [small.proposal_id, original_id]


def test_a_rejection_is_inherited_transitively_through_splits(store):
    decisions.apply_decision(store, ADMIN, "reject", {add_draft(store, "a", "b"): None}, "no")
    parts = record_drafts(store, [build_draft("a", "c"), build_draft("b", support=5)]) + record_drafts(
        store, [build_draft("c")]
    )
    assert [part.held_back_reason for part in parts] == ["rejected before"] * 3
    assert queries.count_proposals(store, SYSTEM) == 1


def test_every_part_of_a_split_inherits_an_approval(store):
    key = add_draft(store, "a", "b")
    decisions.apply_decision(store, ADMIN, "approve", {key: None})
    small, large = record_drafts(store, [build_draft("a"), build_draft("b", support=5)])
    assert (small.proposal_id, large.proposal_id, get_proposal(store, key).support) == (key, key, 5)
    assert (small.held_back_reason, large.held_back_reason) == (f"the same lesson as {key}", None)


@pytest.mark.parametrize(
    ("action", "decided_project", "draft_project", "expected_same"),
    [
        ("approve", "shop", "shop", True),
        ("approve", "shop", "blog", False),
        ("approve", "shop", None, False),
        ("approve", None, "blog", True),
        ("reject", "shop", "blog", False),
        ("reject", "shop", None, True),
        ("reject", None, "blog", True),
    ],
)
def test_a_decision_holds_for_its_own_project(store, action, decided_project, draft_project, expected_same):
    decided_scope = Scope("acme", "support", decided_project)
    key = add_draft(store, "a", scope=decided_scope)
    decisions.apply_decision(store, ADMIN, action, {key: None}, "reason")
    other = add_draft(store, "a", scope=Scope("acme", "support", draft_project))
    assert (other == key) == expected_same
    assert add_draft(store, "a", scope=Scope("acme", "support", draft_project)) == other
    assert add_draft(store, "a", scope=decided_scope) == key


def test_a_backfill_keeps_text_and_support_and_merges_nothing(store):
    first = add_draft(store, "a", support=20, first_seen_at=datetime(2026, 3, 1))
    second = add_draft(store, "b")
    partial = build_draft("a", "b", body="Older.", support=5, first_seen_at=datetime(2026, 1, 1))
    record_drafts(store, [partial], is_backfill=True)
    proposal = get_proposal(store, first)
    assert (proposal.support, proposal.card.body, proposal.first_seen_at) == (
        20,
        "Check the date first.",
        datetime(2026, 1, 1),
    )
    assert get_proposal(store, second).status == "pending"


def test_a_withdrawn_proposal_is_restored_with_its_pattern_and_an_approved_one_is_flagged(store):
    pending, approved = add_draft(store, "a"), add_draft(store, "b")
    decisions.apply_decision(store, ADMIN, "approve", {approved: None})
    revision = queries.get_revision(store)
    assert withdraw_proposals(store, dict.fromkeys([pending, approved, "unknown"], UNSUPPORTED)) == [pending]
    assert (get_proposal(store, pending).status, get_proposal(store, approved).flag) == ("withdrawn", UNSUPPORTED)
    assert len(list_exported(store)) == 1
    assert add_draft(store, "a") == pending
    assert get_proposal(store, pending).status == "pending"
    assert queries.get_revision(store) == revision


def test_an_edited_or_snoozed_proposal_is_withdrawn_only_if_unsupported(store):
    keys = untouched, edited, snoozed, approved = [add_draft(store, name) for name in "abcd"]
    decisions.edit_proposal(store, ADMIN, edited, build_draft("b", body="In my words.").card, None)
    decisions.apply_decision(store, ADMIN, "snooze", {snoozed: None}, days=7)
    decisions.apply_decision(store, ADMIN, "approve", {approved: None})
    assert (withdraw_proposals(store, dict.fromkeys(keys, NOT_FOUND_AGAIN)), get_proposal(store, approved).flag) == (
        [untouched],
        None,
    )
    assert set(withdraw_proposals(store, dict.fromkeys(keys, UNSUPPORTED))) == {edited, snoozed}


def test_a_flag_that_a_reviewer_dismissed_is_not_raised_again(store):
    key = add_draft(store, "a")
    decisions.apply_decision(store, ADMIN, "approve", {key: None})
    approved_at = get_proposal(store, key).approved_at
    withdraw_proposals(store, {key: UNSUPPORTED})
    assert [
        result.proposal_id for result in queries.find_proposals(store, ADMIN, queries.ProposalFilter("flagged"))
    ] == [key]
    decisions.apply_decision(store, ADMIN, "approve", {key: None})
    withdraw_proposals(store, {key: UNSUPPORTED})
    assert (get_proposal(store, key).flag, get_proposal(store, key).approved_at) == (None, approved_at)


def test_a_revisable_item_keeps_its_approved_text_while_a_revision_is_pending(store):
    def offer_text(body):
        proposal = get_proposal(store, add_draft(store, "tone", body=body, origin="prompt_edit", scope=PRIVATE))
        return proposal.status, proposal.card.body, list_exported(store, PRIVATE)

    key = add_draft(store, "tone", body="One.", origin="prompt_edit", scope=PRIVATE)
    decisions.apply_decision(store, OWNER, "approve", {key: None})
    assert offer_text("One.") == ("approved", "One.", ["One."])
    assert offer_text("Two.") == ("pending", "Two.", ["One."])
    assert offer_text("One.") == ("approved", "One.", ["One."])
    assert offer_text("Two.") == ("pending", "Two.", ["One."])
    decisions.apply_decision(store, OWNER, "reject", {key: None}, "no")
    assert offer_text("Two.") == ("approved", "One.", ["One."])
    assert offer_text("Three.") == ("pending", "Three.", ["One."])
    assert offer_text("Two.") == ("pending", "Three.", ["One."])
    edit = get_proposal(store, key).card.model_copy(update={"body": "Mine."})
    decisions.edit_proposal(store, OWNER, key, edit, None, and_approve=True)
    assert offer_text("Three.") == ("approved", "Mine.", ["Mine."])
    assert [card.body for card in history.get_revisions(store, OWNER, key).values()] == [
        "One.",
        "Two.",
        "Three.",
        "Mine.",
    ]


@pytest.mark.parametrize(("origin", "status"), [("prompt_edit", "pending"), ("digest", "rejected")])
def test_after_an_outright_rejection_only_a_users_next_edit_is_offered(store, origin, status):
    key = add_draft(store, "a", origin=origin)
    decisions.apply_decision(store, ADMIN, "reject", {key: None}, "no")
    assert get_proposal(store, add_draft(store, "a", origin=origin)).status == "rejected"
    assert get_proposal(store, add_draft(store, "a", origin=origin, body="Other.")).status == status


def test_ranks_have_no_gaps_in_any_department_page_or_filter(store):
    sales = Scope("acme", "sales")
    drafts = [build_draft(f"f{index}", score=index // 3, scope=sales if index % 2 else SUPPORT) for index in range(12)]
    keys = list_ids(record_drafts(store, drafts))
    decisions.apply_decision(store, ADMIN, "approve", {keys[10]: None})
    queue = queries.find_proposals(store, ADMIN, queries.ProposalFilter("pending"))
    assert [result.rank for result in queue if result.scope == SUPPORT] == [1, 2, 3, 4, 5]
    assert [result.rank for result in queue if result.scope == sales] == [1, 2, 3, 4, 5, 6]
    assert [result.score for result in queue] == sorted((result.score for result in queue), reverse=True)
    assert queries.find_proposals(store, ADMIN, queries.ProposalFilter("pending"), limit=3, offset=4) == queue[4:7]
    assert [get_proposal(store, result.proposal_id) for result in queue] == queue


@pytest.mark.parametrize("seed", range(6))
def test_decisions_persist_through_random_merges_and_splits(curator, seed):
    generator = random.Random(seed)
    rejected_fingerprints, approved_texts = {}, {}
    with open_store(curator.settings) as store:
        for sweep_index in range(15):
            fingerprints = generator.sample("abcdefghijklmnop", 12)
            cuts = [0, *sorted(generator.sample(range(1, 12), 8)), 12]
            parts = [fingerprints[start:end] for start, end in pairwise(cuts)]
            drafts = [
                build_draft(*part, body=f"{sweep_index} {part}", support=generator.randint(3, 9)) for part in parts
            ]
            recorded = record_drafts(store, drafts)
            state = queries.find_proposals(store, SYSTEM)
            assert list_ids(record_drafts(store, drafts[::-1]))[::-1] == list_ids(recorded)
            assert queries.find_proposals(store, SYSTEM) == state
            pending = [
                (part, result) for part, result in zip(parts, recorded, strict=True) if result.status == "pending"
            ]
            assert len({result.proposal_id for _, result in pending}) == len(pending)
            assert not any(rejected_fingerprints.keys() & set(part) for part, _ in pending)
            assert {result.proposal_id: result.card.body for result in queries.list_approved(store)} == approved_texts
            for part, result in pending[: sweep_index % 4 == 3]:
                if generator.random() < 0.5:
                    decisions.apply_decision(store, ADMIN, "reject", {result.proposal_id: None}, "no")
                    rejected_fingerprints |= dict.fromkeys(part)
                else:
                    decisions.apply_decision(store, ADMIN, "approve", {result.proposal_id: None})
                    approved_texts[result.proposal_id] = f"{sweep_index} {part}"
    assert rejected_fingerprints or approved_texts
