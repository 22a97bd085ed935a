"""Extends a proposal search to the names of the error types in each proposal's evidence."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from curator_batch.library.analyst_tables import has_current_format
from curator_batch.review.queries import ProposalFilter
from curator_batch.settings import Settings
from curator_batch.warehouse.database import connect_database

MAX_MATCHES = 1000  # ids bound in one statement


class _ErrorName(NamedTuple):
    name: str
    proposal_ids: list[str]


def add_error_matches(proposal_filter: ProposalFilter, settings: Settings) -> ProposalFilter:
    """Return `proposal_filter`, extended to the proposals whose error type's name contains every search word."""
    words, path = (proposal_filter.search or "").casefold().split(), settings.home_paths.tables
    if not (words and path.exists()):
        return proposal_filter
    errors = _load_error_names(path, path.stat().st_mtime_ns)
    ids = {
        key for error in errors if all(word in error.name.casefold() for word in words) for key in error.proposal_ids
    }
    return replace(proposal_filter, search_ids=tuple(sorted(ids)[:MAX_MATCHES]))


@lru_cache(1)
def _load_error_names(path: Path, _modified_at: int) -> list[_ErrorName]:
    with connect_database(None) as db:
        db.run("publish/attach_read_only", path=str(path))
        return db.fetch_records(_ErrorName, "evidence/error_names") if has_current_format(db) else []
