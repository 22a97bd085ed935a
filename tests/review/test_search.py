import random
from itertools import compress

from curator_batch.cards import Card
from curator_batch.review import decisions, history, queries
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.recording import record_drafts
from tests.review.builders import ADMIN, add_draft, build_draft, get_proposal


def search_proposal_ids(store, search):
    return [item.proposal_id for item in queries.find_proposals(store, SYSTEM, queries.ProposalFilter(search=search))]


def test_text_with_a_nul_is_stored_and_searched(store):
    proposal_id = add_draft(store, "a", body="Größe\0 100%")
    assert search_proposal_ids(store, "GRÖSSE\0 0%") == search_proposal_ids(store, proposal_id) == [proposal_id]
    assert search_proposal_ids(store, "1_0") == []


def test_a_search_finds_exactly_the_texts_that_contain_every_word(store):
    generator = random.Random(0)
    bodies = ["".join(generator.choices("abcdEß_%予約 ", k=generator.randint(20, 300))) for _ in range(60)]
    recorded = record_drafts(
        store, [build_draft(str(index), body=body, card={"title": "-"}) for index, body in enumerate(bodies)]
    )
    for body in bodies:
        search = " ".join(body[offset : offset + generator.randint(1, 6)] for offset in generator.sample(range(14), 2))
        matches = (all(word in other.casefold() for word in search.casefold().split()) for other in bodies)
        assert set(search_proposal_ids(store, search)) == {item.proposal_id for item in compress(recorded, matches)}


def test_the_search_index_is_updated_on_every_text_change(store):
    def list_matching_words():
        return [word for word in ("first", "second", "third") if search_proposal_ids(store, word)]

    key = add_draft(store, "a", body="The first text.")
    add_draft(store, "a", body="The second text.")
    assert list_matching_words() == ["second"]
    batch_id = decisions.edit_proposal(
        store, ADMIN, key, Card(kind="rule", title="Edited", body="The third text."), None
    )
    assert list_matching_words() == ["third"]
    history.undo_batch(store, ADMIN, batch_id)
    assert list_matching_words() == ["second"]


def test_the_most_similar_proposal_is_the_first_merge_target_in_a_long_queue(store):
    record_drafts(store, [build_draft(f"n{number}") for number in range(1100)])
    duplicate, key = (add_draft(store, name, card={"title": "Quote every price"}) for name in ("twin", "own"))
    assert queries.find_merge_targets(store, ADMIN, get_proposal(store, key))[0] == (duplicate, "Quote every price")
