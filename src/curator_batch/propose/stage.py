"""The propose stage: runs the detectors and updates the review store."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import NamedTuple

from curator_batch.curation.consolidation import consolidate_drafts
from curator_batch.detectors.candidate import Detector, History
from curator_batch.detectors.feedback import detect_feedback
from curator_batch.detectors.notes import detect_notes
from curator_batch.detectors.prompt_edits import detect_prompt_edits
from curator_batch.errors import LogCallback
from curator_batch.keys import compute_hex_digest
from curator_batch.library.loading.entries import SkillLibrary
from curator_batch.library.maintenance.audit.report import audit_instructions, save_audit
from curator_batch.library.maintenance.proposals import propose_maintenance
from curator_batch.library.search.placement import search_library
from curator_batch.propose import withdrawal
from curator_batch.propose.budget import set_budgets
from curator_batch.propose.candidates import build_candidates, mine_candidates
from curator_batch.propose.gate import Pattern, apply_gate
from curator_batch.propose.inheritance import assign_predecessors
from curator_batch.propose.realignment import apply_renames
from curator_batch.review.queries import load_reviewed_proposal_lookup
from curator_batch.review.recording import RecordResult, record_drafts
from curator_batch.review.storage.store import Store
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.warehouse.database import Warehouse, encode_json

DETECTORS: tuple[Detector, ...] = (
    detect_notes,
    detect_feedback,
    detect_prompt_edits,
)


class _ScopeRow(NamedTuple):
    scope_key: int
    company: str | None
    department: str | None


@dataclass
class Proposer:
    db: Warehouse
    store: Store
    library: SkillLibrary
    settings: Settings
    log: LogCallback
    is_backfill: bool
    adds_proposals: bool
    dry_run: bool

    def update_proposals(self) -> tuple[list[Pattern], list[str]]:
        """Return the patterns that became new proposals, and the ids of the withdrawn proposals."""
        realignment = apply_renames(self.db, self.store, self.settings, dry_run=self.dry_run)
        history = self._load_history()
        uses_model = bool(self.settings.model.name) and not self.dry_run
        candidates = [candidate for detect in DETECTORS for candidate in detect(history)]
        candidates += mine_candidates(history)
        audit = audit_instructions(history, self.library)
        candidates += build_candidates(history, audit.claims)
        candidates += propose_maintenance(history, self.library, self.store)
        patterns = apply_gate(history, candidates)
        signatures = [
            {"pattern_no": pattern_no, "signature": signature}
            for pattern_no, pattern in enumerate(patterns)
            for signature in pattern.draft.watch.signatures
        ]
        self.db.run("propose/pattern_failures", watched=encode_json(signatures))
        assign_predecessors(self.db, self.store, self.settings, patterns, realignment)
        covered = self._hold_back_covered_patterns(_select_patterns_without_predecessor(patterns))
        if not self.adds_proposals:
            for pattern, result in self._match_proposals(_select_eligible_patterns(patterns), dry_run=True):
                pattern.held_back_reason = "left for the next sweep" if result.is_new else None
        if uses_model:
            self._consolidate_patterns(_select_patterns_without_predecessor(patterns))
        contradicted = [] if self.is_backfill else self._find_contradicted_approvals(patterns)
        new = self._record_patterns(_select_eligible_patterns(patterns) + contradicted)
        self._save_patterns(history, patterns)
        save_audit(history, audit, [(item.draft, item.proposal_id, item.held_back_reason) for item in patterns])
        if self.is_backfill or self.dry_run:
            return new, []
        offered_ids = {pattern.proposal_id for pattern in patterns}
        reasons = {pattern.proposal_id or "": pattern.held_back_reason or "" for pattern in contradicted}
        withdrawal.flag_contradicted_proposals(self.store, reasons, offered_ids)
        return new, self._withdraw_obsolete_proposals(covered, offered_ids)

    def _load_history(self) -> History:
        rows = self.db.fetch_records(_ScopeRow, "propose/scopes")
        scopes = {row.scope_key: Scope(row.company, row.department) for row in rows}
        find_owner = load_reviewed_proposal_lookup(self.store)
        return History(
            self.db, self.settings, scopes, lambda name, scope, key: find_owner(scope, key.compute_fingerprint(name))
        )

    def _hold_back_covered_patterns(self, patterns: list[Pattern]) -> list[Pattern]:
        """Set `held_back_reason` on the `patterns` that the library already covers, and return them."""
        findings = search_library([pattern.draft for pattern in patterns], self.library, self.store)
        for pattern, finding in zip(patterns, findings, strict=True):
            if isinstance(finding, str):
                pattern.held_back_reason = finding
            else:
                pattern.draft = finding
        return [pattern for pattern in patterns if pattern.held_back_reason]

    def _consolidate_patterns(self, patterns: list[Pattern]) -> None:
        drafts = consolidate_drafts([pattern.draft for pattern in patterns], self.store, self.settings, self.log)
        for pattern, draft in zip(patterns, drafts, strict=True):
            pattern.draft = draft

    def _find_contradicted_approvals(self, patterns: list[Pattern]) -> list[Pattern]:
        """Add counter-evidence to the contradicted `patterns`, and return those that match an approved proposal."""
        contradicted = [pattern for pattern in patterns if pattern.candidate.is_contradicted]
        for pattern in contradicted:
            why = pattern.draft.why
            why.counter_evidence = [f"Not confirmed: {pattern.held_back_reason}.", *why.counter_evidence]
        return [pattern for pattern, result in self._match_proposals(contradicted, dry_run=True) if result.is_approved]

    def _record_patterns(self, patterns: list[Pattern]) -> list[Pattern]:
        set_budgets(patterns, self.db, self.settings)
        new = []
        for pattern, result in self._match_proposals(patterns, dry_run=self.dry_run):
            pattern.proposal_id = result.proposal_id
            pattern.held_back_reason = pattern.held_back_reason or result.held_back_reason
            if result.is_new:
                new.append(pattern)
        return new

    def _match_proposals(self, patterns: list[Pattern], *, dry_run: bool) -> Iterator[tuple[Pattern, RecordResult]]:
        if not patterns:
            return iter(())
        drafts = [pattern.draft for pattern in patterns]
        predecessor_ids = [pattern.predecessor_id for pattern in patterns]
        results = record_drafts(self.store, drafts, predecessor_ids, is_backfill=self.is_backfill, dry_run=dry_run)
        return zip(patterns, results, strict=True)

    def _save_patterns(self, history: History, patterns: list[Pattern]) -> None:
        rows = [_build_pattern_row(pattern_no, pattern) for pattern_no, pattern in enumerate(patterns)]
        thresholds = [{"scope_key": key, "threshold": history.get_threshold(key)} for key in history.scopes]
        with self.db.transaction():
            self.db.run("propose/patterns", patterns=encode_json(rows), thresholds=encode_json(thresholds))
            self.db.run("propose/evidence", is_backfill=self.is_backfill)

    def _withdraw_obsolete_proposals(self, covered: list[Pattern], offered_ids: set[str | None]) -> list[str]:
        reasons = {
            **withdrawal.find_obsolete_maintenance_proposals(self.store, offered_ids),
            **withdrawal.find_undetected_proposals(self.db, self.store, self.settings),
            **{
                result.proposal_id: pattern.held_back_reason or ""
                for pattern, result in self._match_proposals(covered, dry_run=True)
                if result.proposal_id not in offered_ids
            },
            **withdrawal.find_unsupported_proposals(self.db, self.store, self.settings),
        }
        withdrawn = withdrawal.withdraw_proposals(self.store, reasons)
        self.db.run("propose/clear_lost_evidence")
        return withdrawn


def _select_eligible_patterns(patterns: list[Pattern]) -> list[Pattern]:
    return [pattern for pattern in patterns if not pattern.held_back_reason]


def _select_patterns_without_predecessor(patterns: list[Pattern]) -> list[Pattern]:
    """Return the `patterns` that have neither a `held_back_reason` nor a `predecessor_id`."""
    return [pattern for pattern in _select_eligible_patterns(patterns) if not pattern.predecessor_id]


def _build_pattern_row(pattern_no: int, pattern: Pattern) -> dict[str, object]:
    draft = pattern.draft
    scope = draft.scope
    return asdict(scope) | {
        "pattern_no": pattern_no,
        "pattern_id": compute_hex_digest(scope.company, scope.department, scope.user, sorted(draft.fingerprints)),
        "kind": draft.card.kind,
        "origin": draft.origin,
        "detector": draft.detector,
        "title": draft.card.title,
        "support": draft.support,
        "run_count": pattern.evidence_summary.run_count,
        "first_seen_at": draft.first_seen_at,
        "last_seen_at": draft.last_seen_at,
        "proposal_id": pattern.proposal_id,
        "held_back_reason": pattern.held_back_reason,
        "is_for_operator": pattern.candidate.is_for_operator,
    }
