"""Builders for drafts, and actors to decide them."""

from curator_batch.cards import Card, Change, Draft
from curator_batch.review import queries
from curator_batch.review.auth.access import SYSTEM, Actor
from curator_batch.review.recording import record_drafts
from curator_batch.scope import Scope

SUPPORT = Scope("acme", "support")
PRIVATE = Scope("acme", "support", user="u-1")
ADMIN = Actor("ada", "admin", "acme")
REVIEWER = Actor("rae", "reviewer", "acme", "support")
OWNER = Actor("Olga Owner", "user", "acme", "support", "u-1")


def build_draft(
    *fingerprints, body="Check the date first.", scope=SUPPORT, origin="mined", card=None, change=None, **draft_fields
):
    fields = {"kind": "rule", "title": f"About {fingerprints[0]}", "body": body, "change": Change(**change or {})}
    card = Card(**fields | (card or {}))
    draft_fields = {"support": 3} | draft_fields
    return Draft(
        origin=origin, detector="test", scope=scope, fingerprints=list(fingerprints), card=card, **draft_fields
    )


def add_draft(store, *fingerprints, **fields):
    """Record one draft, and return its proposal's id."""
    return record_drafts(store, [build_draft(*fingerprints, **fields)])[0].proposal_id


def get_proposal(store, proposal_id):
    return queries.get_proposal(store, SYSTEM, proposal_id)


def list_exported(store, scope=SUPPORT):
    return [proposal.card.body for proposal in queries.list_approved_for_scope(store, scope)]
