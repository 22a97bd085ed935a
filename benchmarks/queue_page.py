"""Every page, form and API route with 10,000 proposals, against the same with 100."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import count
from pathlib import Path

from fastapi.testclient import TestClient

from benchmarks.long_queue import WORDS, create_home
from benchmarks.timing import Ratio
from curator_batch.review import queries
from curator_batch.review.auth import tokens
from curator_batch.review.auth.access import get_operator
from curator_batch.review.models import Proposal
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from curator_batch.web.app import create_app

Requests = dict[str, Callable[[], object]]
ROUND_COUNT = 21
APPROVED, BULK = 20, 50  # in both stores, so that both show and change as large_site
QUEUE = {
    "the queue, as an admin": ("admin", "/"),
    "the queue, as a reviewer": ("reviewer", "/"),
    "the queue, filtered": ("admin", "/?department=d0&source=mined"),
    "the queue, searched for two words that most cards hold": ("admin", f"/?search={WORDS[0]}+{WORDS[1]}"),
    "the queue, searched without a match": ("admin", "/?search=elsewhere"),
    "the queue, searched without a match with a word that most cards hold": ("admin", f"/?search={WORDS[0]}+elsewhere"),
    "the queue, searched without a match for three words that some hold": (
        "admin",
        f"/?search={'+'.join(WORDS[400:403])}",
    ),
    "GET /api/proposals": ("admin", "/api/proposals"),
}
OTHERS = {
    "the queue's last page": ("admin", "/?page=1000"),
    "a card": ("admin", "/proposals/{first}"),
    "the last card": ("admin", "/proposals/{last}"),
    "the library": ("admin", "/library"),
    "the overview": ("admin", "/overview"),
    "GET /api/proposals/ID": ("admin", "/api/proposals/{first}"),
    **{
        f"GET /api/{name}": ("reviewer", f"/api/{name}")
        for name in ("decisions", "approved", "recipes", "learning", "capture")
    },
}


def measure(scratch: Path) -> Iterator[Ratio]:
    """Yield in-process median latencies, interleaving the two stores."""
    with (
        _open_site(scratch / "queue-100", 100) as small_site,
        _open_site(scratch / "queue-10000", 10_000) as large_site,
    ):
        for name in small_site:
            small, large = zip(
                *((_time_request(small_site[name]), _time_request(large_site[name])) for _ in range(ROUND_COUNT)),
                strict=True,
            )
            target = "at most 2×" if name in QUEUE else ""
            yield Ratio(f"{name}, 10,000 proposals", statistics.median(large), "100", statistics.median(small), target)


@contextmanager
def _open_site(home: Path, size: int) -> Iterator[Requests]:
    with create_home(home, size, APPROVED) as settings, open_store(settings) as store, ExitStack() as stack:
        clients = {}
        for role, scope in (("admin", Scope("acme")), ("reviewer", Scope("acme", "d0"))):
            _, secret = tokens.create_token(store, get_operator(), role, role, scope)
            headers = {"Authorization": f"Bearer {secret}"}
            clients[role] = stack.enter_context(TestClient(create_app(settings, store), headers=headers))
        pending = partial(queries.find_proposals, store, get_operator(), queries.ProposalFilter("pending"))
        best, [last] = pending(limit=BULK), pending(offset=size - APPROVED - 1)

        def get(role: str, path: str) -> None:
            clients[role].get(path.format(first=best[0].proposal_id, last=last.proposal_id)).raise_for_status()

        reads = {name: partial(get, *request) for name, request in (QUEUE | OTHERS).items()}
        yield reads | _build_write_requests(clients["admin"], best)


def _build_write_requests(admin: TestClient, best: list[Proposal]) -> Requests:
    """Each is undone, so that every round finds the same queue. A form's time includes the page that it leads to."""
    first, rounds = best[0], count()
    chosen = [f"{proposal.proposal_id}:{proposal.text_hash}" for proposal in best]

    def post_and_undo(path: str, **form: object) -> None:
        batch_id = admin.post(path, data=form).raise_for_status().url.params["done"]
        admin.post("/undo", data={"batch_id": batch_id}).raise_for_status()

    def decide_through_api() -> None:
        payload = {"action": "approve", "proposals": {first.proposal_id: first.text_hash}}
        batch_id = admin.post("/api/decisions", json=payload).json()["batch_id"]
        admin.post(f"/api/decisions/{batch_id}/undo").raise_for_status()

    def submit() -> None:
        submission = {"kind": "rule", "text": f"Submission {next(rounds)}."}
        admin.post("/api/proposals?department=d0", json=submission).raise_for_status()

    decide = partial(post_and_undo, "/decide")
    edit = partial(post_and_undo, f"/proposals/{first.proposal_id}/edit", version=first.version)
    return {
        "approving and undoing": partial(decide, action="approve", chosen=chosen[0]),
        "rejecting and undoing": partial(decide, action="reject", chosen=chosen[0], reason="Wrong"),
        "editing and undoing": partial(edit, title="Another title", text="Another text."),
        f"previewing {BULK} approvals": lambda: admin.get(
            "/preview", params={"action": "approve", "id": [proposal.proposal_id for proposal in best]}
        ).raise_for_status(),
        f"approving {BULK} and undoing": partial(decide, action="approve", chosen=chosen),
        "POST /api/decisions and its undo": decide_through_api,
        "POST /api/proposals": submit,
    }


def _time_request(request: Callable[[], object]) -> float:
    started = time.perf_counter()
    request()
    return time.perf_counter() - started
