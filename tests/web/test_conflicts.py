"""Nothing typed is lost, and no colleague's decision is overridden without notice."""

import pytest
from playwright.sync_api import expect

from curator_batch.propose.withdrawal import NOT_FOUND_AGAIN, withdraw_proposals
from curator_batch.review import decisions
from curator_batch.review.storage import tables
from tests.review.builders import REVIEWER, add_draft, get_proposal, list_exported

TYPED = "An hour of work."


def start_edit(page):
    page.get_by_role("button", name="Edit e").click()
    page.get_by_label("Text").fill(TYPED)


def expect_edit_open(page):
    expect(page.get_by_label("Text")).to_be_visible()
    expect(page.get_by_label("Text")).to_have_value(TYPED)


@pytest.mark.parametrize("status", ["rejected", "merged", "withdrawn"])
def test_an_edit_of_a_card_that_was_closed_meanwhile_stays_in_the_form(store, visit, page, status):
    key, other = add_draft(store, "a"), add_draft(store, "b")
    visit(f"/proposals/{key}")
    start_edit(page)
    if status == "withdrawn":
        withdraw_proposals(store, {key: NOT_FOUND_AGAIN})
    else:
        action = {"rejected": "reject", "merged": "merge"}[status]
        decisions.apply_decision(store, REVIEWER, action, {key: None}, "no", into=other)
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator("#edit")).to_contain_text(f"it was {status} by")
    expect_edit_open(page)
    page.reload()
    expect_edit_open(page)


def test_an_edit_survives_a_reload_and_an_expired_session_until_it_is_saved(store, visit, page):
    key = add_draft(store, "a")
    token = visit(f"/proposals/{key}?kind=rule")
    start_edit(page)
    page.reload()
    expect_edit_open(page)
    with store.begin_write() as connection:
        connection.execute(tables.sessions.delete())
    page.get_by_role("button", name="Save", exact=True).click()
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    expect_edit_open(page)
    assert page.url.endswith(f"/proposals/{key}?kind=rule")
    with page.expect_navigation():
        page.get_by_role("button", name="Save", exact=True).click()
    assert (get_proposal(store, key).card.body, page.evaluate("localStorage.length")) == (TYPED, 0)


def test_the_approve_key_does_not_drop_an_unsaved_edit(store, visit, page):
    key = add_draft(store, "a")
    visit(f"/proposals/{key}")
    start_edit(page)
    page.keyboard.press("Escape")
    expect(page.get_by_text("You have an unsaved edit")).to_be_visible()
    page.keyboard.press("a")
    expect_edit_open(page)
    assert list_exported(store) == []
    with page.expect_navigation():
        page.get_by_role("link", name="Discard").click()
    with page.expect_navigation():
        page.keyboard.press("a")
    assert list_exported(store) == ["Check the date first."]


@pytest.mark.parametrize("is_bulk", [False, True])
def test_a_reject_reason_survives_a_conflict(store, visit, page, is_bulk):
    first, second = add_draft(store, "a"), add_draft(store, "b")
    if is_bulk:
        visit(f"/preview?action=reject&id={first}&id={second}")
    else:
        visit(f"/proposals/{first}")
        page.keyboard.press("r")
    page.get_by_label("Why?").fill("The tool is going away")
    add_draft(store, "a", body="Changed by a sweep.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The tool is going away")
    expect(page.get_by_label("Why?")).to_have_value("The tool is going away")
    assert get_proposal(store, first).status == "pending"


def test_an_edit_does_not_silently_replace_what_a_colleague_approved(store, visit, page):
    key = add_draft(store, "a")
    visit(f"/proposals/{key}")
    start_edit(page)
    decisions.apply_decision(store, REVIEWER, "approve", {key: None})
    page.get_by_role("button", name="Save and approve").click()
    expect(page.locator("#edit")).to_contain_text("it was approved by rae")
    expect(page.locator("#edit pre")).to_contain_text("Check the date first.")
    expect_edit_open(page)
    assert list_exported(store) == ["Check the date first."]
    with page.expect_navigation():
        page.get_by_role("button", name="Replace and approve").click()
    assert list_exported(store) == [TYPED]


def test_a_stale_approval_does_not_override_a_snooze(store, visit, page):
    key = add_draft(store, "a")
    visit(f"/proposals/{key}")
    decisions.apply_decision(store, REVIEWER, "snooze", {key: None}, days=7)
    page.keyboard.press("a")
    expect(page.get_by_role("alert")).to_contain_text("it was snoozed by rae")
    assert get_proposal(store, key).status == "snoozed"
