"""Proposes a department's knowledge digest."""

from curator_batch.curation.consolidation import consolidate_drafts
from curator_batch.errors import LogCallback
from curator_batch.library.maintenance.digest import build_digest_draft
from curator_batch.review.recording import record_drafts
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.sweep.lock import hold_sweep_lock


def propose_digest(settings: Settings, scope: Scope, log: LogCallback) -> None:
    # The lock prevents a race with `forget` between reading a text and storing the digest that quotes it.
    with hold_sweep_lock(settings.home_paths, log), open_store(settings) as store:
        if (draft := build_digest_draft(store, scope)) is None:
            log("There is too little approved knowledge for a digest.")
            return
        [recorded] = record_drafts(store, consolidate_drafts([draft], store, settings, log))
    log(f"The digest {recorded.proposal_id} is {recorded.status}.")
