"""Builds evidence packs and verifies their answers, for all three back ends."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from sqlalchemy import select

from curator_batch.curation.answers import Answer
from curator_batch.curation.context import describe_context, find_shared_proposals
from curator_batch.curation.grounding import Grounding, is_injection
from curator_batch.curation.items import build_items
from curator_batch.curation.lessons import build_lesson, is_duplicate, reuses_evidence
from curator_batch.curation.observations import StoredRun, read_observations
from curator_batch.curation.pack import Pack, get_pack_name, set_request_text
from curator_batch.curation.state import Coverage, CurationState, Lesson, ObjectionRecord, build_claims
from curator_batch.detectors.candidate import History
from curator_batch.evidence.masking import truncate_text
from curator_batch.keys import compute_hex_digest
from curator_batch.library.loading.entries import SkillLibrary
from curator_batch.markdown import collapse_whitespace
from curator_batch.redaction import Redactor
from curator_batch.review.auth.access import SYSTEM
from curator_batch.review.matching import compute_scoped_fingerprint
from curator_batch.review.models import Proposal, is_unreviewed, parse_scope
from curator_batch.review.storage.audit import AuditBatch
from curator_batch.review.storage.rows import select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import fingerprints, proposals
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.verification.backtest import verify_claims
from curator_batch.warehouse.database import Warehouse, encode_json

MAX_CARDS_PER_ANSWER = 50
_CONTEXT_SHARE = 0.25
_MAX_REASON_CHARS = 400


class Verdict(NamedTuple):
    """The result for one card of an answer: its `proposal_id`, or the reason in `refusal`."""

    title: str
    proposal_id: str | None
    refusal: str | None


class _PackScope(NamedTuple):
    company: str | None
    department: str | None
    project: str | None
    agent: str | None
    scope_key: int
    digests: list[int]


class _Pattern(NamedTuple):
    pattern_id: str
    proposal_id: str | None
    held_back_reason: str | None


class Curator:
    """Builds packs and stores verified answers. Requires the `window_runs` table and the sweep lock."""

    def __init__(self, db: Warehouse, store: Store, library: SkillLibrary, settings: Settings) -> None:
        self._db, self._store, self._library, self._settings = db, store, library, settings
        self._state = CurationState(db)
        rows = db.fetch_records(_PackScope, "curation/subjects")
        self._pack_scopes = {Scope(*row[:4]): row for row in rows}
        self._submitted: list[tuple[Lesson, list[str]]] = []  # with the proposals that each replaces

    @property
    def scopes(self) -> dict[str, Scope]:
        """The scope of each possible pack, by pack name, in descending order of run cost."""
        return {get_pack_name(scope): scope for scope in self._pack_scopes}

    def build_due_packs(self, *, include_unchanged: bool = False) -> Iterator[Pack]:
        for name, scope in self.scopes.items():
            coverage = self._state.get_coverage(name)
            new_count = len(set(self._pack_scopes[scope].digests) - set(coverage.run_digests))
            is_due = include_unchanged or not coverage.is_complete or new_count >= self._settings.curation.min_new_runs
            if is_due and (pack := self.build_pack(scope)).items:
                yield pack
            elif is_due and pack.observations:  # so that the next pack reads other runs
                self.skip_pack(pack)

    def build_pack(self, scope: Scope) -> Pack:
        name, options = get_pack_name(scope), self._settings.curation
        coverage, tailoring = self._state.get_coverage(name), self._settings.get_tailoring(scope)
        subject = {key: getattr(scope, key) for key in ("company", "department", "project", "agent")}
        digests = encode_json(coverage.run_digests)
        runs = self._db.fetch_records(
            StoredRun, "curation/runs", read_digests=digests, max_runs=options.max_pack_runs, **subject
        )
        observations = read_observations(scope, runs, self._settings)
        context_tokens = int(options.max_pack_tokens * _CONTEXT_SHARE)
        context = describe_context(self._store, self._library, scope, Redactor(tailoring.redact), context_tokens)
        pack = Pack(scope, runs, observations, build_items(observations, name), context)
        set_request_text(pack, set(coverage.item_ids), options.max_pack_tokens, tailoring.threshold)
        return pack

    def describe_coverage(self, pack: Pack) -> str:
        coverage = self._extend_coverage(pack, pack.shown_ids)
        return (
            f"{len(coverage.item_ids) / len(pack.items):.0%} of {len(pack.items):,} evidence items, from "
            f"{len(coverage.run_digests):,} of {len(set(self._pack_scopes[pack.scope].digests)):,} runs"
        )

    def submit_answer(self, pack: Pack, answer: Answer, model: str, shown_ids: Collection[str]) -> None:
        """Verify and store `answer`. The next propose stage converts its lessons to proposals."""
        state, tailoring = self._state, self._settings.get_tailoring(pack.scope)
        redact, grounding = Redactor(tailoring.redact), Grounding(pack.observations, pack.context)
        cards = answer.proposals[:MAX_CARDS_PER_ANSWER]
        lessons = [build_lesson(card, pack, grounding, model, redact, tailoring.threshold) for card in cards]
        history = History(self._db, self._settings, {self._pack_scopes[pack.scope].scope_key: pack.scope.tenant})
        verdicts = verify_claims(history, build_claims(self._db, lessons))
        known = {proposal.proposal_id: proposal for proposal in find_shared_proposals(self._store, pack.scope)}
        state.lessons = [stored for stored in state.lessons if not (stored.refusal and stored.pack_name == pack.name)]
        with self._store.begin_read() as connection:
            rows = select_where_in(connection, select(fingerprints), fingerprints.c.proposal_id, known)
        owners = {row["fingerprint"]: row["proposal_id"] for row in rows}
        earlier = [
            (stored, known.get(owners.get(compute_scoped_fingerprint(stored.scope, stored.pattern_fingerprint), "")))
            for stored in state.lessons
            if stored.scope == pack.scope
        ]
        accepted: list[Lesson] = []
        for index, (card, lesson, verdict) in enumerate(zip(cards, lessons, verdicts, strict=True)):
            replaced_ids = [key for key in card.replaces if key in known and _is_replaceable(known[key], pack)]
            lesson.refusal = verdict.held_back_reason or _find_duplicate_reason(lesson, earlier, accepted)
            if lesson.refusal:
                lesson.fingerprint, lesson.body = compute_hex_digest("refused", pack.name, index), ""
            else:
                self._assign_fingerprint(lesson, earlier, replaced_ids, accepted)
                accepted.append(lesson)
            state.lessons.append(lesson)
            self._submitted.append((lesson, replaced_ids))
        for objection in answer.objections:
            proposal, reason = known.get(objection.proposal_id), collapse_whitespace(redact(objection.reason))
            if proposal and _is_replaceable(proposal, pack) and not is_injection(reason):
                text = f"{model} advises against it: {truncate_text(reason, _MAX_REASON_CHARS)}"
                keys = [key for key, owner in owners.items() if owner == proposal.proposal_id]
                record = ObjectionRecord(pack.name, pack.scope, proposal.proposal_id, keys, text)
                state.objections[proposal.proposal_id] = record
        state.coverage[pack.name] = self._extend_coverage(pack, shown_ids)
        state.save_records()

    def skip_pack(self, pack: Pack) -> None:
        """Mark `pack` as complete, so that it is not sent again until it has new runs."""
        coverage = self._state.coverage[pack.name] = self._extend_coverage(pack, ())
        coverage.is_complete = True
        self._state.save_records()

    def finalize_verdicts(self) -> list[Verdict]:
        """After the propose stage, merge the replaced proposals and return the verdict on each submitted card."""
        patterns = {row.pattern_id: row for row in self._db.fetch_records(_Pattern, "curation/patterns")}
        verdicts = []
        for lesson, replaced_ids in self._submitted:
            pattern_id = compute_hex_digest(
                lesson.scope.company, lesson.scope.department, None, [lesson.pattern_fingerprint]
            )
            pattern = patterns[pattern_id]
            verdicts.append(Verdict(lesson.title, pattern.proposal_id, lesson.refusal or pattern.held_back_reason))
            if pattern.proposal_id and not pattern.held_back_reason:
                self._merge_proposals(set(replaced_ids) - {pattern.proposal_id}, pattern.proposal_id)
        return verdicts

    def _merge_proposals(self, proposal_ids: Collection[str], target_id: str) -> None:
        with self._store.begin_write() as connection, AuditBatch(connection, SYSTEM) as batch:
            rows = select_where_in(connection, select(proposals), proposals.c.proposal_id, [target_id, *proposal_ids])
            target = next(row for row in rows if row["proposal_id"] == target_id)
            for row in rows:
                if row is not target and is_unreviewed(row) and parse_scope(target).contains(parse_scope(row)):
                    batch.record_change(row, "merge", subject=target_id, status="merged", merged_into=target_id)

    def _assign_fingerprint(
        self, lesson: Lesson, earlier: list[_PriorLesson], replaced_ids: Collection[str], accepted: Collection[Lesson]
    ) -> None:
        """Give `lesson` the fingerprint of an `earlier` lesson that it duplicates or replaces, or else a unique one."""
        lessons, taken = self._state.lessons, {other.fingerprint for other in accepted}
        for other, proposal in earlier:
            is_same = is_duplicate(lesson, other) or (proposal and proposal.proposal_id in replaced_ids)
            if is_same and other.fingerprint not in taken:
                lesson.fingerprint = other.fingerprint
                lessons.remove(other)
                self._state.objections.pop(proposal.proposal_id if proposal else "", None)
                return
        while any(other.fingerprint == lesson.fingerprint for other in lessons):
            lesson.fingerprint = compute_hex_digest(lesson.fingerprint)

    def _extend_coverage(self, pack: Pack, shown_ids: Collection[str]) -> Coverage:
        before = self._state.get_coverage(pack.name)
        digests = {*before.run_digests, *(run.digest for run in pack.runs)} & set(self._pack_scopes[pack.scope].digests)
        item_ids = {*before.item_ids, *shown_ids} & pack.items.keys()
        is_complete = len(item_ids) == len(pack.items) or item_ids <= set(before.item_ids)
        return Coverage(pack.name, sorted(digests), sorted(item_ids), is_complete)


type _PriorLesson = tuple[Lesson, Proposal | None]


def _is_replaceable(proposal: Proposal, pack: Pack) -> bool:
    """Return True if `proposal` is mined, pending, unedited, never approved and in the project of `pack`."""
    is_open = proposal.status == "pending" and not (proposal.is_edited or proposal.approved_hash)
    return is_open and proposal.origin == "mined" and proposal.scope.project == pack.scope.project


def _find_duplicate_reason(lesson: Lesson, earlier: list[_PriorLesson], accepted: Collection[Lesson]) -> str | None:
    for other, proposal in earlier:
        if proposal and proposal.status in ("rejected", "retired"):
            if reuses_evidence(lesson, other) or is_duplicate(lesson, other):
                return f"{proposal.status} before, as {proposal.proposal_id}"
        elif proposal and proposal.approved_hash and is_duplicate(lesson, other):
            return f"approved before, as {proposal.proposal_id}"
    duplicate = next((other for other in accepted if is_duplicate(lesson, other)), None)
    return f"the same lesson as: {duplicate.title}" if duplicate else None
