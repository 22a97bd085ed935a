"""Exports the approved proposals of one scope to a directory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock
from sqlalchemy import select

from curator_batch.errors import CuratorError
from curator_batch.library.audience import Audience, get_audience
from curator_batch.library.export import history
from curator_batch.library.export.change_set import ChangeSet
from curator_batch.library.export.line_patches import get_original_lines, stage_line_patches
from curator_batch.library.export.skills import CLAUDE_SKILLS, SHARED_SKILLS, SkillWriter
from curator_batch.library.export.summary import render_summary
from curator_batch.library.export.targets import IMPORT_ITEM, PERSONAL_FILES, POINTER_ITEM, stage_lessons
from curator_batch.library.loading.approved import compose_approved, render_agent_text
from curator_batch.library.loading.manifest import ANONYMOUS_USER, Layout, LessonRecord, Manifest, read_manifest
from curator_batch.review.models import Proposal
from curator_batch.review.storage import tables
from curator_batch.review.storage.rows import select_where_in
from curator_batch.review.storage.store import Store
from curator_batch.scope import Scope
from curator_batch.settings import Settings


@dataclass(frozen=True)
class ExportResult:
    skill_directories: list[str]
    lesson_counts: dict[str, int]  # by file
    patched_files: list[str]
    changed_file_count: int
    warnings: list[str]
    diff: str
    summary: str


def export_approved_items(
    store: Store, settings: Settings, root: Path, scope: Scope, layout: Layout | None = None, *, dry_run: bool = False
) -> ExportResult:
    """Export the approved items of `scope` to `root`. `layout` defaults to that of the previous export."""
    root = root.expanduser().absolute()
    if root.parts[-2:] in (Path(SHARED_SKILLS).parts, Path(CLAUDE_SKILLS).parts):
        raise CuratorError(f"{root} is where the skills will go; export to {root.parents[1]}")
    if root.is_file():
        raise CuratorError(f"{root} is a file; give the directory that agents work in, such as {root.parent}")
    with FileLock(settings.home_paths.create().root / "export.lock"):
        previous, audience = read_manifest(root), get_audience(store, settings, scope)
        if layout and layout != previous.layout and previous.files:  # a link and a directory may swap names
            if dry_run:
                raise CuratorError(f"--dry-run cannot preview moving skills from the layout {previous.layout}")
            empty = audience._replace(proposals=[])
            _export_audience(store, settings, root.resolve(), empty, previous.layout, dry_run)
        return _export_audience(store, settings, root.resolve(), audience, layout or previous.layout, dry_run)


def _export_audience(
    store: Store, settings: Settings, root: Path, audience: Audience, layout: Layout, dry_run: bool
) -> ExportResult:
    previous, installation_id = read_manifest(root), history.get_installation_id(store)
    changes = ChangeSet(root, previous, _create_ownership_predicate(store, previous, installation_id))
    read_only_libraries = [Path(library.path).resolve() for library in settings.libraries if library.read_only]
    approved = compose_approved(audience.proposals, audience.scope)
    writer = SkillWriter(changes, layout, read_only_libraries, settings.max_file_bytes)
    skill_directories = writer.stage_skills(approved.skills)
    changes.remove_obsolete_files()
    patched_files = stage_line_patches(changes, approved.line_patches)

    is_checkout = any((directory / ".git").exists() for directory in (root, *root.parents))
    shared, personal = dict[str, str](), dict[str, str]()
    for lesson in approved.lessons:
        is_personal = is_checkout and (lesson.watch.is_machine_specific or lesson.scope.user)
        (personal if is_personal else shared)[lesson.proposal_id] = render_agent_text(lesson, audience.scope)
    lesson_counts = stage_lessons(changes, shared, personal, layout, audience.agents)
    changes.warnings += [f"{orphan.proposal_id} changes a skill that is not exported" for orphan in approved.orphans]
    changes.check_files_writable(read_only_libraries)

    records = _build_lesson_records(store, audience.proposals, installation_id)
    records |= {key: record for key, record in previous.lessons.items() if not changes.is_owned(key)}
    changed_names = sorted(path.relative_to(root).as_posix() for path in changes.changes)
    new_ids = {key for key in records.keys() - personal.keys() if _is_new_text(previous.lessons.get(key), records[key])}
    added = [item for item in audience.proposals if item.proposal_id in new_ids]
    removed_ids = sorted(previous.lessons.keys() - records.keys())
    summary = render_summary(added, removed_ids, [name for name in changed_names if name not in PERSONAL_FILES])
    warnings, diff = list(dict.fromkeys(changes.warnings)), "\n".join(changes.render_diff()) if dry_run else ""
    if not dry_run:
        root.mkdir(parents=True, exist_ok=True)
        scope = _anonymize_scope(audience.scope)
        changes.commit(Manifest(scope=scope, layout=layout, lessons=dict(sorted(records.items()))))
        history.record_export(store, audience.proposals)
    return ExportResult(skill_directories, lesson_counts, patched_files, len(changed_names), warnings, diff, summary)


def _create_ownership_predicate(store: Store, previous: Manifest, installation_id: str | None) -> Callable[[str], bool]:
    """Return a function that tests whether the installation `installation_id` owns a proposal id.

    It compares the owner recorded in `previous`, because two installations give the same lesson the same id.
    """
    approved_ids = history.get_ever_approved_ids(store) | {*IMPORT_ITEM, *POINTER_ITEM}

    def is_owned(proposal_id: str) -> bool:
        record = previous.lessons.get(proposal_id)
        if record and record.owner:
            return record.owner == installation_id
        return proposal_id in approved_ids or bool(record and record.scope.user)  # `forget` deletes private items

    return is_owned


def _is_new_text(old: LessonRecord | None, new: LessonRecord) -> bool:
    return not old or old.text_hash not in (None, new.text_hash)


def _build_lesson_records(store: Store, proposals: Sequence[Proposal], owner: str | None) -> dict[str, LessonRecord]:
    records = {}
    for proposal in proposals:
        scope, text_hash = _anonymize_scope(proposal.scope), proposal.text_hash
        records[proposal.proposal_id] = LessonRecord(scope=scope, fingerprints=[], owner=owner, text_hash=text_hash)
    with store.begin_read() as connection:
        rows = select_where_in(connection, select(tables.fingerprints), tables.fingerprints.c.proposal_id, records)
    for proposal_id, fingerprint in sorted((row["proposal_id"], row["fingerprint"]) for row in rows):
        records[proposal_id].fingerprints.append(fingerprint)
    for proposal in proposals:
        record, change = records[proposal.proposal_id], proposal.card.change
        for fact_id in sorted(change.condenses.keys() & records.keys()):  # a digest is exported instead of its facts
            record.fingerprints += records[fact_id].fingerprints
        record.original_lines = get_original_lines(change) if change.action == "replace_lines" else None
    return records


def _anonymize_scope(scope: Scope) -> Scope:
    return replace(scope, user=scope.user and ANONYMOUS_USER)
