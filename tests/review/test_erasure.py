import pytest
from sqlalchemy import select

from curator_batch.cards import Example, Rationale
from curator_batch.library.loading.approved import render_agent_text
from curator_batch.review import decisions, history, queries, submissions
from curator_batch.review.auth import tokens
from curator_batch.review.auth.access import SYSTEM, ConflictError, get_operator
from curator_batch.review.erasure import erase_proposals
from curator_batch.review.recording import record_drafts
from curator_batch.review.storage import tables
from curator_batch.review.storage.scrubbing import scrub_store
from curator_batch.scope import Scope
from tests.review.builders import ADMIN, OWNER, PRIVATE, SUPPORT, add_draft, build_draft, get_proposal, list_exported


def dump_store(store, settings):
    scrub_store(store)  # as `curator forget` does at its end
    with store.begin_read() as connection:
        rows = [connection.execute(select(table)).all() for table in tables.metadata.sorted_tables]
    files = b"".join(path.read_bytes() for path in settings.home_paths.root.glob("review.sqlite*"))
    return (repr([list(map(tuple, table)) for table in rows]).encode() + files).lower()


def test_a_forgotten_user_leaves_no_text_in_any_table_or_file_but_the_trail_stays(store, settings):
    key = add_draft(store, "a", body="zebra one", scope=PRIVATE)
    decisions.edit_proposal(
        store, OWNER, key, get_proposal(store, key).card.model_copy(update={"body": "zebra two"}), None
    )
    decisions.apply_decision(store, OWNER, "reject", {key: None}, "zebra three")
    _, secret = tokens.create_token(store, get_operator(), OWNER.name, "user", PRIVATE)
    with store.begin_write() as connection:
        connection.execute(tables.model_drafts.insert().values(evidence_hash="h", user_key="u-1", text="zebra four"))
    other = add_draft(store, "a", body="kept", scope=Scope("acme", "support", user="u-2"))
    assert b"zebra" in dump_store(store, settings)

    assert erase_proposals(store, user_key="u-1").private_item_count == 1

    remaining = dump_store(store, settings)
    assert (b"zebra" in remaining, b"olga" in remaining) == (False, False)
    assert [item.proposal_id for item in queries.find_proposals(store, SYSTEM)] == [other]
    assert tokens.authenticate_token(store, secret) is None
    with store.begin_read() as connection:
        trail = select(tables.decisions.c.action).where(tables.decisions.c.proposal_id == key)
        assert sorted(connection.scalars(trail)) == ["edit", "reject"]


def test_proposals_of_forgotten_runs_are_erased_or_flagged_and_rejections_persist(store, settings):
    pending, rejected = (
        add_draft(store, "a", body="zebra"),
        add_draft(store, "b", body="zebra", budget={"budget_basis": "zebra"}),
    )
    approved = add_draft(store, "c", body="approved")
    decisions.apply_decision(store, ADMIN, "reject", {rejected: None}, "about a zebra")
    decisions.apply_decision(store, ADMIN, "approve", {approved: None})

    assert erase_proposals(store, proposal_ids=[pending, rejected, approved]) == (0, 2, 1)

    assert b"zebra" not in dump_store(store, settings)
    assert [get_proposal(store, key).status for key in (pending, rejected)] == ["withdrawn", "rejected"]
    assert (list_exported(store), bool(get_proposal(store, approved).flag)) == (["approved"], True)
    assert history.get_revisions(store, ADMIN, pending) == {}
    assert [item.status for item in record_drafts(store, [build_draft("a"), build_draft("b")])] == [
        "pending",
        "rejected",
    ]


def test_a_promotion_that_no_one_approved_is_forgotten_with_its_user(store, settings):
    key = add_draft(store, "a", body="zebra", scope=PRIVATE)
    decisions.apply_decision(store, OWNER, "approve", {key: None})
    copy, _ = submissions.promote_proposal(store, get_operator("u-1"), key)
    erase_proposals(store, user_key="u-1")
    assert (get_proposal(store, copy.proposal_id).status, b"zebra" in dump_store(store, settings)) == (
        "withdrawn",
        False,
    )


def test_cards_that_copy_a_forgotten_text_are_erased(store, settings):
    fact = add_draft(store, "fact", body="zebra")
    merged = add_draft(store, "merge", body="zebra and more", change={"action": "merge", "supersedes": [fact]})
    add_draft(store, "digest", body="zebra again", origin="digest", change={"condenses": {merged: "hash"}})
    digest = add_draft(store, "digest", body="other facts", origin="digest")
    erase_proposals(store, proposal_ids=[fact])
    assert b"zebra" not in dump_store(store, settings)
    assert [get_proposal(store, key).status for key in (merged, digest)] == ["withdrawn", "pending"]


def test_a_forgotten_run_is_removed_from_examples_in_its_department_only(store):
    why = Rationale(
        examples=[Example(run_id=run_id, source_file="a.jsonl", source_line=1) for run_id in ("r-1", "r-2")]
    )
    keys = [add_draft(store, "a", why=why, scope=scope) for scope in (SUPPORT, Scope("acme", "sales"))]
    erase_proposals(store, runs={("acme", "support", "r-1")})
    assert [[example.run_id for example in get_proposal(store, key).why.examples] for key in keys] == [
        ["r-2"],
        ["r-1", "r-2"],
    ]


def test_the_base_text_of_a_change_to_a_forgotten_skill_is_erased(store, settings):
    skill = add_draft(store, "skill", body="zebra", card={"kind": "skill", "name": "stripes"})
    add_draft(store, "patch", change={"action": "patch", "base_text": render_agent_text(get_proposal(store, skill))})
    assert erase_proposals(store, proposal_ids=[skill]).text_count == 2
    assert b"zebra" not in dump_store(store, settings)


@pytest.mark.parametrize("end", ["retire", "keep, then retire", "approve a retirement", "undo the approval"])
def test_approved_text_of_forgotten_runs_is_erased_once_it_is_no_longer_approved(store, settings, end):
    key, other = add_draft(store, "a", body="zebra"), add_draft(store, "b", body="okapi")
    approval = decisions.apply_decision(store, ADMIN, "approve", {key: None, other: None})
    erase_proposals(store, proposal_ids=[key])
    card = add_draft(store, "retire", card={"title": "Retire: zebra"}, change={"action": "retire", "supersedes": [key]})
    if end == "keep, then retire":
        decisions.apply_decision(store, ADMIN, "approve", {key: None})
    assert "zebra" in list_exported(store)

    if end == "approve a retirement":
        decisions.apply_decision(store, ADMIN, "approve", {card: None})
    elif end == "undo the approval":
        history.undo_batch(store, ADMIN, approval)
    else:
        with pytest.raises(ConflictError, match="erased"):
            history.undo_batch(store, ADMIN, decisions.apply_decision(store, ADMIN, "retire", {key: None, other: None}))

    remaining = dump_store(store, settings)
    assert (b"zebra" in remaining, b"okapi" in remaining) == (False, True)


def test_a_replaced_text_stays_only_if_a_person_acted_on_it(store):
    key = add_draft(store, "a", body="unseen")
    add_draft(store, "a", body="edited from")
    edit = decisions.edit_proposal(
        store, ADMIN, key, get_proposal(store, key).card.model_copy(update={"body": "edited to"}), None
    )
    history.undo_batch(store, ADMIN, edit)
    add_draft(store, "a", body="now")
    assert sorted(card.body for card in history.get_revisions(store, ADMIN, key).values()) == [
        "edited from",
        "edited to",
        "now",
    ]
