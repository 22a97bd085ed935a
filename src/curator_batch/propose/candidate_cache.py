"""Reuses the mined candidates of the scopes whose inputs are unchanged. Scopes never affect one another."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from pydantic import TypeAdapter

from curator_batch.claims import Key
from curator_batch.code_version import get_code_version
from curator_batch.detectors.candidate import Candidate, History
from curator_batch.keys import hash_key
from curator_batch.scope import Scope
from curator_batch.warehouse.database import encode_json


@dataclass
class _Entry:
    candidates: list[Candidate] = field(default_factory=list)
    # The arguments and the result of each `History.find_decided_proposal` call that the candidates depend on.
    lookups: list[tuple[str, Scope, Key, str | None]] = field(default_factory=list)


_ENTRY = TypeAdapter(_Entry)


def mine_changed_scopes(history: History, mine: Callable[[History], list[Candidate]]) -> list[Candidate]:
    """Return the candidates of all scopes in `history`: from the cache if unchanged, or else by calling `mine`.

    The unchanged scopes are excluded from `window_runs` during that call.
    """
    db = history.db
    inputs_key = hash_key(get_code_version(), history.settings.model_dump_json(exclude={"home", "sources"}))
    reused = {}
    for scope_key, stored in db.fetch_mapping("propose/cached_candidates", inputs_key=inputs_key).items():
        entry = _ENTRY.validate_json(stored)
        if all(history.find_decided_proposal(name, scope, key) == result for name, scope, key, result in entry.lookups):
            reused[scope_key] = entry
    mined = {scope: _Entry() for scope_key, scope in history.scopes.items() if scope_key not in reused}

    def record_lookup(detector: str, scope: Scope, key: Key) -> str | None:
        result = history.find_decided_proposal(detector, scope, key)
        mined.get(scope.tenant, _Entry()).lookups.append((detector, scope, key, result))
        return result

    db.run("propose/hide_scopes", scope_keys=encode_json(list(reused)))
    try:
        for candidate in mine(replace(history, find_decided_proposal=record_lookup)) if mined else ():
            mined.get(candidate.scope.tenant, _Entry()).candidates.append(candidate)
    finally:
        db.run("propose/hide_scopes", scope_keys="[]")
    with db.transaction():
        db.run("propose/prune_candidate_cache", reused_keys=encode_json(list(reused)))
        for scope_key in history.scopes.keys() - reused.keys():
            db.run(
                "propose/cache_candidates",
                scope_key=scope_key,
                entry=_ENTRY.dump_json(mined[history.scopes[scope_key]]),
            )
    entries = (reused.get(scope_key) or mined[scope] for scope_key, scope in history.scopes.items())
    return [candidate for entry in entries for candidate in entry.candidates]
