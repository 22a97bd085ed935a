from curator_batch.review.storage.store import open_store
from tests.review.builders import add_draft

FACTS = ("Invoices close on Fridays.", "The archive is read-only.", "Refunds need a receipt.")


def approve_facts(curator):
    """Approve the minimum number of knowledge cards for a digest in acme/support."""
    with open_store(curator.settings) as store:
        ids = [add_draft(store, fact, body=fact, card={"kind": "knowledge"}) for fact in FACTS]
    for proposal_id in ids:
        curator("review", "approve", proposal_id)
