from datetime import timedelta

import pytest
from fastapi.testclient import TestClient

from curator_batch.review.auth import tokens
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage import tables
from curator_batch.scope import Scope
from tests.review.builders import add_draft, get_proposal


def build_approval(store, **fields):
    proposal = get_proposal(store, add_draft(store, "a"))
    return {"action": "approve", "chosen": f"{proposal.proposal_id}:{proposal.text_hash}", **fields}


def is_approved(store):
    return get_proposal(store, add_draft(store, "a")).status == "approved"


def test_the_cookie_is_not_the_token_and_is_hidden_from_scripts(site):
    token = site.create_token()
    response = TestClient(site.app).get("/sign-in", params={"token": token}, follow_redirects=False)
    cookie = response.headers["set-cookie"]
    assert (response.headers["location"], token in cookie) == ("/", False)
    assert "HttpOnly" in cookie
    assert "SameSite=lax" in cookie


@pytest.mark.parametrize(("asked", "reached"), [("/library", "/library"), ("//example.invalid", "/")])
def test_sign_in_redirects_to_the_requested_page(site, asked, reached):
    response = TestClient(site.app).post(
        "/sign-in", data={"token": site.create_token(), "back": asked}, follow_redirects=False
    )
    assert response.headers["location"] == reached


def test_sign_in_rejects_an_invalid_token_and_an_agent_token(site):
    for token, status in (("cur_guess", 401), (site.create_token("agent"), 403)):
        response = TestClient(site.app).post("/sign-in", data={"token": token})
        assert (response.status_code, "set-cookie" in response.headers) == (status, False)


@pytest.mark.parametrize("end", ["sign out", "revoke", "expire"])
def test_a_session_ends_on_the_server(site, end):
    browser = site.sign_in()
    copy = TestClient(site.app, cookies=dict(browser.cookies))
    assert copy.get("/").status_code == 200
    if end == "sign out":
        browser.post("/sign-out", data={"csrf_token": browser.csrf_token})
    elif end == "revoke":
        tokens.revoke_token(site.store, get_operator(), "admin-0")
    else:
        with site.store.begin_write() as connection:
            connection.execute(tables.sessions.update().values(expires_at=tables.get_utc_now() - timedelta(seconds=1)))
    assert copy.get("/").status_code == 401


def test_a_form_requires_the_csrf_token_of_its_session(site):
    browser, other = site.sign_in(), site.sign_in()
    for key in ({}, {"csrf_token": other.csrf_token}, {"csrf_token": "ü"}):
        assert browser.post("/decide", data=build_approval(site.store, **key)).status_code == 403
    assert not is_approved(site.store)
    browser.post(
        "/decide",
        data=build_approval(site.store, csrf_token=browser.csrf_token),
        headers={"Origin": "http://testserver"},
    )
    assert is_approved(site.store)


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://testserver:81"},
        {"Origin": "null"},
    ],
)
def test_a_post_from_another_origin_is_refused_even_with_the_key(site, headers):
    browser = site.sign_in()
    form = build_approval(site.store, csrf_token=browser.csrf_token)
    assert browser.post("/decide", data=form, headers=headers).status_code == 403
    assert browser.post("/sign-in", data={"token": site.create_token()}, headers=headers).status_code == 403
    assert not is_approved(site.store)


def test_a_cookie_reads_the_api_but_cannot_write_to_it(site):
    browser = site.sign_in()
    assert browser.get("/api/proposals").status_code == 200
    assert browser.post("/api/proposals", json={"kind": "rule", "text": "x"}).status_code == 401


@pytest.mark.parametrize(
    "back", ["//example.invalid", "https://example.invalid", "/\\example.invalid", "/sign-in?token=x"]
)
def test_a_form_redirects_only_to_a_local_page(site, back):
    response = site.client().post("/decide", data=build_approval(site.store, back=back), follow_redirects=False)
    assert (response.status_code, is_approved(site.store)) == (422, False)


def test_an_oversized_body_is_rejected_with_or_without_content_length(curator, build_site):
    curator.configure("[web]\nmax_request_bytes = 2000")
    client, kind = build_site().client(), {"Content-Type": "application/json"}
    body = b'{"kind": "rule", "text": "' + b"x" * 2000 + b'"}'
    assert client.post("/api/proposals", content=body, headers=kind).status_code == 413
    assert client.post("/api/proposals", content=iter([body[:1500], body[1500:]]), headers=kind).status_code == 413
    assert client.post("/sign-in", data={"token": "x" * 5000}).status_code == 413
    assert client.get("/api/proposals").json()["total"] == 0


def test_every_response_has_security_headers_and_data_is_not_cached(site):
    client = site.client("reviewer", Scope("acme", "support"))
    answers = [client.get(path) for path in ("/", "/nowhere", "/api/proposals", "/?page=x")]
    answers += [TestClient(site.app).get("/"), client.post("/sign-in", data={"token": "x" * 5000})]
    assert [answer.status_code for answer in answers] == [200, 404, 200, 422, 401, 413]
    for answer in answers:
        policy = answer.headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
        assert (answer.headers["cache-control"], answer.headers["x-content-type-options"]) == ("no-store", "nosniff")


def test_a_store_that_fails_is_a_503_that_names_no_path(site, curator):
    client = site.client()
    with site.store.begin_write() as connection:
        connection.exec_driver_sql("alter table proposals rename to elsewhere")
    response = client.get("/api/proposals")
    assert (response.status_code, str(curator.home) in response.text) == (503, False)
