"""Every route, with every role, against every scope."""

import sqlite3
from contextlib import closing, contextmanager
from itertools import product

import pytest
from fastapi.testclient import TestClient

from curator_batch.cards import Example, Rationale
from curator_batch.review import decisions, queries
from curator_batch.review.auth.access import SYSTEM, get_operator
from curator_batch.review.storage import tables
from curator_batch.scope import Scope
from curator_batch.web import api, forms, overview, pages
from tests.logs import call, mistaken_run, run
from tests.review.builders import add_draft, get_proposal

# Each scope's marker is in the text of its proposals and runs: company, department, user.
SCOPES = {
    "marksupport": ("acme", "support", None),
    "marksales": ("acme", "sales", None),
    "markglobal": ("acme", None, None),
    "markrival": ("rival", "support", None),
    "marknameless": (None, "support", None),
    "markuma": ("acme", "support", "uma"),
    "markugo": ("acme", "support", "ugo"),
    "marknamesake": ("rival", "support", "uma"),
}
# The role's own scope, the scopes in which it decides, and the other scopes whose approved text it may read.
ROLES = {
    "admin": (("acme", None, None), {"marksupport", "marksales", "markglobal"}, set()),
    "reviewer": (("acme", "support", None), {"marksupport"}, {"markglobal"}),
    "user": (("acme", "support", "uma"), {"markuma"}, {"marksupport", "markglobal"}),
    "agent": (("acme", "support", None), set(), {"marksupport", "markglobal"}),
}
ROUTES = {
    (method, route.path)
    for module in (api, forms, overview, pages)
    for route in module.router.routes
    for method in route.methods
}


def build_scope(curator, company, department, user):
    return Scope(company, department, user=user and curator.settings.home_paths.pseudonymize_user(user))


def populate_store(curator, store):
    """Sweep runs for each scope, and return its pending proposal, its approved one and the approval's batch id."""
    shared = {mark: scope_names for mark, scope_names in SCOPES.items() if scope_names[2] is None}
    curator.sweep(
        item
        for mark, (company, department, _) in shared.items()
        for index in range(3)
        for item in (
            mistaken_run(f"{mark}{index}", f"{mark}_tool", company=company, department=department),
            run(
                f"w{index}",
                call(f"{mark}_send"),
                workflow=mark,
                outcome="success",
                company=company,
                department=department,
            ),
        )
    )
    proposals = {}
    for mark, scope_names in SCOPES.items():
        scope = build_scope(curator, *scope_names)
        why = Rationale(examples=[Example(run_id=f"evidence-{mark}", source_file="log", source_line=1)])
        narrow = Scope(scope.company, scope.department, agent="bot", user=scope.user)
        pending = get_proposal(store, add_draft(store, f"pending-{mark}", scope=scope, why=why))
        approved = get_proposal(store, add_draft(store, f"approved-{mark}", scope=narrow, why=why))
        batch_id = decisions.apply_decision(
            store, get_operator(scope.user), "approve", {approved.proposal_id: None}, f"reason-{mark}"
        )
        proposals[mark] = pending, approved, batch_id
    return proposals


def build_requests(scope_names, pending, approved, batch_id):
    """Return route, URL and arguments. Those in `decide` must succeed only for who can decide in the scope."""
    key, other, seen = pending.proposal_id, approved.proposal_id, {"text_hash": pending.text_hash}
    chosen, in_force = f"{key}:{pending.text_hash}", {"text_hash": approved.text_hash}
    scope_query = {
        "params": {
            name: value or "" for name, value in zip(("company", "department", "user"), scope_names, strict=True)
        }
    }
    all_statuses = {"params": {"status": "all", "department": scope_names[1] or "(global)"}}
    decide = [
        ("GET", "/proposals/{proposal_id}", f"/proposals/{key}", {}),
        ("GET", "/proposals/{proposal_id}", f"/proposals/{other}", {}),
        ("GET", "/api/proposals/{proposal_id}", f"/api/proposals/{key[:-1]}", {}),
        ("GET", "/proposals/{proposal_id}/evidence", f"/proposals/{key}/evidence", {}),
        ("GET", "/api/proposals/{proposal_id}/evidence", f"/api/proposals/{key}/evidence", {}),
        ("POST", "/decide", "/decide", {"data": {"action": "approve", "chosen": chosen}}),
        ("POST", "/undo", "/undo", {"data": {"batch_id": batch_id}}),
        ("POST", "/api/decisions/{batch_id}/undo", f"/api/decisions/{batch_id}/undo", {}),
        (
            "POST",
            "/proposals/{proposal_id}/edit",
            f"/proposals/{key}/edit",
            {"data": {"version": pending.version, "title": "T", "text": "X"}},
        ),
        ("POST", "/api/proposals/{proposal_id}/edit", f"/api/proposals/{key}/edit", {"json": seen | {"text": "X"}}),
        (
            "POST",
            "/proposals/{proposal_id}/promote",
            f"/proposals/{other}/promote",
            {"data": {"version": approved.text_hash}},
        ),
        ("POST", "/api/proposals/{proposal_id}/promote", f"/api/proposals/{other}/promote", {"json": in_force}),
    ]
    for action in ("approve", "reject", "snooze", "retire"):
        target = approved if action == "retire" else pending
        body = {"action": action, "reason": "r", "proposals": {target.proposal_id: target.text_hash}}
        decide.append(("POST", "/api/decisions", "/api/decisions", {"json": body}))
    others = [
        ("GET", "/", {"params": all_statuses["params"] | {"done": batch_id}}),
        ("GET", "/library", all_statuses),
        ("GET", "/overview", all_statuses),
        ("GET", "/overview/failures", all_statuses),
        ("GET", "/preview", {"params": {"action": "approve", "id": key}}),
        ("GET", "/preview", {"params": all_statuses["params"] | {"action": "approve", "every_match": "true"}}),
        ("POST", "/sign-out", {}),
        ("GET", "/api/proposals", {"params": {"status": "all", "company": scope_names[0] or ""}}),
        ("GET", "/api/decisions", {"params": {"proposal_id": other}}),
        ("GET", "/api/decisions", {}),
        ("GET", "/api/approved", scope_query),
        ("GET", "/api/recipes", scope_query),
        ("GET", "/api/learning", {}),
        ("GET", "/api/capture", {}),
        ("POST", "/api/recipes", scope_query | {"json": {"recipes": []}}),
        ("POST", "/api/proposals", scope_query | {"json": {"kind": "rule", "text": "Submitted."}}),
    ]
    return [(*item, True) for item in decide] + [
        (method, path, path, arguments, False) for method, path, arguments in others
    ]


def fetch_rows(store):
    with store.begin_read() as connection:
        return {row.proposal_id: row for row in connection.execute(tables.proposals.select())}


@contextmanager
def back_up_store(curator):
    """Yield a function that restores the current state of the review store."""
    with (
        closing(sqlite3.connect(curator.settings.home_paths.review_store)) as source,
        closing(sqlite3.connect("")) as copy,
    ):
        source.backup(copy)
        yield lambda: copy.backup(source)


def check_response(role, mark, request, response):
    method, route, url, _, is_decision = request
    _, decides, reads = ROLES[role]
    case = (role, mark, method, url, response.status_code)
    assert response.status_code in (200, 201, 303, 403, 404), case
    if is_decision:
        assert (response.status_code < 400) == (mark in decides), case
    if role == "agent" and method == "GET" and route != "/api/approved":
        assert response.status_code == 403, case
    for other_marker in SCOPES.keys() - decides:
        readable = f"approved-{other_marker}" if other_marker in reads else "\0"
        assert other_marker not in response.text.replace(readable, ""), case


def test_every_route_with_every_role_against_every_scope(curator, store, site):
    proposals = populate_store(curator, store)
    clients = {role: site.client(role, build_scope(curator, *own)) for role, (own, _, _) in ROLES.items()}
    requested_routes, sent, before, read = set(), set(), fetch_rows(store), dict.fromkeys(ROLES, "")
    with back_up_store(curator) as restore:
        for role, mark in product(ROLES, SCOPES):
            _, decides, reads = ROLES[role]
            for request in build_requests(SCOPES[mark], *proposals[mark]):
                method, route, url, arguments, _ = request
                if (role, repr(request)) in sent:
                    continue
                sent.add((role, repr(request)))
                response = clients[role].request(method, url, follow_redirects=False, **arguments)
                check_response(role, mark, request, response)
                requested_routes.add((method, route))
                read[role] += response.text
                if method == "POST" and fetch_rows(store) != before:
                    may_submit = route == "/api/proposals" and mark in reads - {"markglobal"}
                    assert response.status_code < 400, (role, mark, url)
                    assert mark in decides or may_submit, (role, mark, url)
                    restore()
    assert requested_routes == ROUTES
    for role, (_, decides, reads) in ROLES.items():
        assert {mark for mark in SCOPES if f"evidence-{mark}" in read[role]} == decides
        assert {mark for mark in SCOPES if f"approved-{mark}" in read[role]} == decides | reads


@pytest.mark.parametrize(
    "headers", [{}, {"Authorization": "Bearer cur_guess"}, {"Cookie": "curator_session_default=0"}]
)
def test_every_route_requires_a_token(site, headers):
    key = add_draft(site.store, "a")
    client = TestClient(site.app, headers=headers)
    for method, route in ROUTES | {("GET", "/api/openapi.json"), ("GET", "/docs"), ("GET", "/static")}:
        response = client.request(method, route.format(proposal_id=key, batch_id="0"), content="{")
        assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer"), route


def test_an_id_outside_the_scope_gets_the_same_response_as_an_unknown_id(site):
    key = add_draft(site.store, "a", scope=Scope("rival", "support"))
    client = site.client()
    hidden, absent = client.get(f"/api/proposals/{key}"), client.get("/api/proposals/p00000000")
    assert (hidden.status_code, hidden.text.replace(key, "p00000000")) == (absent.status_code, absent.text)


def test_a_merge_across_scopes_is_rejected(site):
    own, foreign = get_proposal(site.store, add_draft(site.store, "a")), add_draft(site.store, "b", scope=Scope("acme"))
    body = {"action": "merge", "proposals": {own.proposal_id: own.text_hash}, "into": foreign}
    assert site.client("reviewer", own.scope).post("/api/decisions", json=body).status_code == 404
    assert queries.count_proposals(site.store, SYSTEM, queries.ProposalFilter("pending")) == 2
