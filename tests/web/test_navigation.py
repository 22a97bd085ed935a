"""Selection, filters and keyboard focus through paging, Back, undo and sign-in."""

from playwright.sync_api import expect

from curator_batch.review import decisions
from curator_batch.review.recording import record_drafts
from curator_batch.scope import Scope
from tests.logs import mistaken_run
from tests.review.builders import ADMIN, SUPPORT, add_draft, build_draft, get_proposal


def add_ranked_drafts(store, count):
    return [
        result.proposal_id
        for result in record_drafts(store, [build_draft(f"f{index}", score=-index) for index in range(count)])
    ]


def press_and_load(page, key):
    with page.expect_navigation():
        page.keyboard.press(key)


def list_checked(page):
    return page.locator("[name=id]:checked").evaluate_all("boxes => boxes.map(box => box.value)")


def expect_focus(page, proposal_id):
    expect(page.locator(f"[data-row={proposal_id}]")).to_be_focused()


def test_the_selection_follows_ids_through_back_reload_and_paging(store, visit, page):
    keys = add_ranked_drafts(store, 28)
    visit()
    for key in keys[1:3]:
        page.locator(f"[value={key}]").check()
    with page.expect_navigation():
        page.get_by_role("link", name="About f0").click()
    press_and_load(page, "a")
    page.go_back()
    page.go_back()
    assert list_checked(page) == keys[1:3]
    page.reload()
    assert list_checked(page) == keys[1:3]
    with page.expect_navigation():
        page.get_by_role("link", name="Next").click()
    page.locator(f"[value={keys[-1]}]").check()
    expect(page.locator("[data-count]")).to_have_text("3 selected, 2 not on this page")
    press_and_load(page, "a")
    press_and_load(page, "a")
    assert [key for key in keys[1:] if get_proposal(store, key).status == "approved"] == [*keys[1:3], keys[-1]]
    expect(page.locator("[data-count]")).to_have_text("Select all on this page")


def test_after_back_the_filter_menus_match_the_list(store, visit, page):
    add_draft(store, "a")
    visit()
    with page.expect_navigation():
        page.get_by_label("Kind").select_option("skill")
    page.go_back()
    expect(page.locator("article")).to_have_count(1)
    expect(page.get_by_label("Kind")).to_have_value("")


def test_a_bulk_approval_by_keyboard_keeps_the_position_and_allows_back(store, visit, page):
    keys = add_ranked_drafts(store, 5)
    visit()
    for key in "jjxjx":
        page.keyboard.press(key)
    press_and_load(page, "a")
    press_and_load(page, "a")
    expect(page.get_by_role("status")).to_contain_text("2 approved")
    expect(page.locator("[data-row]:focus")).to_have_count(1)
    page.go_back()
    expect(page.get_by_text("There is nothing left to approve")).to_be_visible()
    page.go_forward()
    press_and_load(page, "u")
    expect_focus(page, keys[1])


def test_undo_returns_to_the_restored_card_or_row(store, visit, page):
    keys = add_ranked_drafts(store, 3)
    visit(f"/proposals/{keys[0]}")
    press_and_load(page, "a")
    press_and_load(page, "u")
    expect(page.get_by_role("heading", level=1)).to_have_text("About f0")
    press_and_load(page, "1")
    for key in "jj":
        page.keyboard.press(key)
    press_and_load(page, "a")
    expect_focus(page, keys[2])
    press_and_load(page, "u")
    expect_focus(page, keys[1])


def test_a_reviewers_library_counts_and_searches_company_wide_items(store, visit, page):
    keys = [add_draft(store, name, scope=Scope("acme")) for name in ("alpha", "beta")]
    decisions.apply_decision(store, ADMIN, "approve", dict.fromkeys(keys))
    visit("/library", "reviewer", SUPPORT)
    expect(page.locator("main")).to_contain_text("2 items in force")
    expect(page.get_by_text("Nothing here")).to_have_count(0)
    page.get_by_label("Search").fill("alpha")
    press_and_load(page, "Enter")
    expect(page.locator("main summary")).to_have_text(["About alpha"])


def test_a_reviewers_overview_counts_company_wide_items(curator, store, visit, page):
    curator.sweep([mistaken_run(number) for number in range(3)])
    decisions.apply_decision(store, ADMIN, "approve", {add_draft(store, "alpha", scope=Scope("acme")): None})
    visit("/overview", "reviewer", SUPPORT)
    expect(page.locator("a.panel", has_text="in force").locator(".figure")).to_have_text("1")


def test_sign_in_continues_to_the_requested_url_even_after_a_wrong_token(site, page):
    with site.serve() as url:
        page.goto(f"{url}/library?kind=skill&search=refund")
        for token in ("cur_wrong", site.create_token()):
            page.get_by_label("Token").fill(token)
            press_and_load(page, "Enter")
        assert page.url == f"{url}/library?kind=skill&search=refund"
