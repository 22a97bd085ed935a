"""The curation state that persists between sweeps: verified answers and each pack's coverage."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple

from msgspec import Struct, json

from curator_batch.cards import Card, EffectTarget
from curator_batch.claims import CuratedLesson, Key, Trial
from curator_batch.library.loading.skill_file import slugify
from curator_batch.redaction import Redactor
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.settings.tailoring import RULE_OF_THREE, Kind
from curator_batch.warehouse.database import Warehouse, encode_json


class CitedRun(Struct, array_like=True):
    run_key: str
    digest: int
    event_count: int
    content_hash: str | None
    references: list[tuple[int | None, int]]  # call index and line


class Lesson(Struct, tag="lesson", kw_only=True):
    pack_name: str
    scope: Scope
    fingerprint: str
    kind: Kind
    title: str
    body: str
    model: str
    runs: list[CitedRun]
    evidence_keys: set[int]  # hashes of the cited messages and errors, or else of the cited commands
    command_keys: set[int]
    commands: list[str]
    stored_commands: list[list[str]]  # for each advised command, its forms in the table `action_facts`
    is_ordered_by_users: bool
    tools: list[str]
    signatures: list[str]  # of the cited failures
    refusal: str | None = None

    @property
    def key(self) -> Key:
        return Key(None, self.fingerprint)

    @property
    def pattern_fingerprint(self) -> str:
        return self.key.compute_fingerprint(CuratedLesson.claim_type)


class ObjectionRecord(Struct, tag="objection"):
    pack_name: str
    scope: Scope
    proposal_id: str
    fingerprints: list[str]
    reason: str


class Coverage(Struct, tag="coverage"):
    pack_name: str
    run_digests: list[int] = []
    item_ids: list[str] = []
    is_complete: bool = False


type Record = Lesson | ObjectionRecord | Coverage


class _CurrentRun(NamedTuple):
    run_key: str
    version_key: int
    digest: int
    event_count: int
    content_hash: str | None


class _FailedUse(NamedTuple):
    lesson_no: int
    version_key: int
    call_index: int
    line: int


class CurationState:
    def __init__(self, db: Warehouse) -> None:
        self._db = db
        records = list(map(json.Decoder(Record).decode, db.fetch_column("curation/records")))
        self.lessons = [record for record in records if isinstance(record, Lesson)]
        self.objections = {record.proposal_id: record for record in records if isinstance(record, ObjectionRecord)}
        self.coverage = {record.pack_name: record for record in records if isinstance(record, Coverage)}

    def save_records(self) -> None:
        records: list[Record] = [*self.lessons, *self.objections.values(), *self.coverage.values()]
        rows = [
            {"pack_name": record.pack_name, "record_type": _get_record_type(record), "record": encode_json(record)}
            for record in records
        ]
        with self._db.transaction():
            self._db.run("curation/save_records", records=encode_json(rows))

    def get_coverage(self, pack_name: str) -> Coverage:
        return self.coverage.get(pack_name, Coverage(pack_name))

    def refresh_records(self, settings: Settings) -> None:
        """Drop evidence that was erased or rewritten, and apply the redaction patterns in `settings`."""
        current = _fetch_current_runs(self._db, self.lessons)
        for lesson in self.lessons:
            redact = Redactor(settings.get_tailoring(lesson.scope).redact)
            lesson.runs = [run for run in lesson.runs if _is_citation_valid(run, current.get(run.run_key))]
            lesson.title, lesson.body = redact(lesson.title), redact(lesson.body)
            lesson.refusal = lesson.refusal and redact(lesson.refusal)
            for texts in (lesson.commands, lesson.signatures, lesson.tools, *lesson.stored_commands):
                texts[:] = map(redact, texts)
        self.lessons = [lesson for lesson in self.lessons if len(lesson.runs) >= RULE_OF_THREE or lesson.refusal]
        for objection in self.objections.values():
            objection.reason = Redactor(settings.get_tailoring(objection.scope).redact)(objection.reason)
        self.save_records()


def build_claims(db: Warehouse, lessons: Sequence[Lesson]) -> list[CuratedLesson]:
    current, failures = _fetch_current_runs(db, lessons), _fetch_newest_failures(db, lessons)
    return [
        CuratedLesson(
            scope=lesson.scope,
            keys=[lesson.key],
            trials=[
                Trial(current[run.run_key].version_key, call_index, line)
                for run in lesson.runs
                for call_index, line in run.references
            ]
            + failures[lesson_no],
            commands=lesson.commands,
            is_ordered_by_users=lesson.is_ordered_by_users,
            watch=EffectTarget(tools=lesson.tools, signatures=lesson.signatures),
            held_back_reason=lesson.refusal,
            card=_build_card(lesson),
            model=lesson.model,
        )
        for lesson_no, lesson in enumerate(lessons)
    ]


def _fetch_newest_failures(db: Warehouse, lessons: Sequence[Lesson]) -> dict[int, list[Trial]]:
    """Return, by index in `lessons`, the counterexamples of advised commands that now fail."""
    rows = [
        {"lesson_no": lesson_no, "command_no": command_no, "command": command} | asdict(lesson.scope)
        for lesson_no, lesson in enumerate(lessons)
        for command_no, forms in enumerate(lesson.stored_commands)
        for command in forms
    ]
    failures = defaultdict(list)
    for use in db.fetch_records(_FailedUse, "curation/failing_commands", commands=encode_json(rows)) if rows else ():
        failures[use.lesson_no].append(Trial(use.version_key, use.call_index, use.line, is_success=False))
    return failures


def _build_card(lesson: Lesson) -> Card:
    card = Card(kind=lesson.kind, title=lesson.title, body=lesson.body)
    if lesson.kind == "skill":
        first_line = lesson.body.partition("\n")[0]
        card.name, card.description = slugify(lesson.title), f"{lesson.title.rstrip('.')}. {first_line}"[:400]
    return card


def _get_record_type(record: Record) -> str:
    return "refusal" if isinstance(record, Lesson) and record.refusal else str(record.__struct_config__.tag)


def _fetch_current_runs(db: Warehouse, lessons: Iterable[Lesson]) -> dict[str, _CurrentRun]:
    run_keys = {run.run_key for lesson in lessons for run in lesson.runs}
    rows = db.fetch_records(_CurrentRun, "curation/cited_runs", run_keys=encode_json(run_keys)) if run_keys else []
    return {row.run_key: row for row in rows}


def _is_citation_valid(cited: CitedRun, current: _CurrentRun | None) -> bool:
    """Return True if `current` has the digest or file hash of `cited`, or more events."""
    return current is not None and (
        current.digest == cited.digest
        or current.content_hash == cited.content_hash
        or current.event_count > cited.event_count
    )
