"""Loads the library: existing skills and instruction files, plus the approved proposals."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from curator_batch.cards import ID_FIELD, Card, Change
from curator_batch.errors import CuratorError
from curator_batch.keys import compute_hex_digest
from curator_batch.library.loading import managed_block, manifest, skill_file
from curator_batch.library.loading.approved import COPY_FIELD, compose_approved, render_agent_text
from curator_batch.library.loading.files import find_library_files, read_text
from curator_batch.review.models import Proposal
from curator_batch.scope import Scope
from curator_batch.settings import Settings
from curator_batch.settings.library import Library


@dataclass(frozen=True, eq=False)
class LibraryEntry:
    """A skill, an approved rule or fact, or the hand-written text of an instruction file."""

    label: str
    text: str
    scope: Scope
    is_for_every_company: bool = False
    name: str | None = None  # of a skill
    directory: str | None = None  # of a library's skill
    is_read_only: bool = False
    proposal_id: str | None = None  # if it was approved, here or in another installation
    proposal: Proposal | None = None  # if it was approved here
    fingerprints: tuple[str, ...] = ()

    def applies_to(self, scope: Scope) -> bool:
        return (replace(self.scope, company=scope.company) if self.is_for_every_company else self.scope).contains(scope)

    @property
    def is_patchable(self) -> bool:
        """Return True for a non-private skill of known scope. An exported skill has none without its manifest."""
        has_unknown_scope = self.proposal_id and not (self.proposal or self.fingerprints)
        return bool(self.name) and not has_unknown_scope and not self.scope.user

    @property
    def is_handwritten(self) -> bool:
        return self.proposal.origin == "submission" if self.proposal else not self.proposal_id

    def get_precedence(self) -> tuple[bool, ...]:
        """Return a sort key for same-named skills: the narrowest scope first, then a writable one."""
        scope = self.scope
        return not scope.department, not scope.project, not scope.agent, self.is_read_only, not self.proposal

    def attach_change(self, card: Card, change: Change) -> Card:
        """Return a copy of `card` that targets this skill with `change`."""
        change = change.model_copy(update={"base_text": self.text, "base_folder": self.directory})
        metadata = card.metadata | ({COPY_FIELD: self.name} if self.is_read_only else {})
        return card.model_copy(update={"target_skill": self.name, "change": change, "metadata": metadata})

    @cached_property
    def body(self) -> str:
        return skill_file.split_front_matter(self.text)[1]

    @cached_property
    def description(self) -> str:
        return skill_file.parse_fields(self.text).get("description", "")


class LibraryFile(NamedTuple):
    library: Library
    path: Path
    text: str

    @property
    def relative_path(self) -> str:
        root = Path(self.library.path).resolve()
        return self.path.relative_to(root).as_posix() if root in self.path.parents else self.path.name


@dataclass(frozen=True)
class SkillLibrary:
    files: tuple[LibraryFile, ...]
    max_skill_chars: int

    @property
    def digest(self) -> str:
        return compute_hex_digest(self.files)

    def assign_projects(self, identify_project: Callable[[Library], str | None]) -> SkillLibrary:
        """Return a copy in which each repository without a project has the one that `identify_project` returns."""
        repositories = {file.library: None for file in self.files if file.library.repo and not file.library.project}
        assigned = {old: old.model_copy(update={"project": identify_project(old)}) for old in repositories}
        files = (file._replace(library=assigned.get(file.library, file.library)) for file in self.files)
        return replace(self, files=tuple(files))

    def get_entries(self, approved: Sequence[Proposal]) -> list[LibraryEntry]:
        """Return the entries for `approved` and the library files, omitting exported copies of `approved`."""
        composed, approved_ids = compose_approved(approved), {proposal.proposal_id for proposal in approved}
        entries, lessons = [], composed.lessons
        for skill in composed.skills:
            additions = skill.additions
            lessons += [change for change in skill.changes if change.proposal_id in additions]
            if not skill.source_directory:
                label = f"the approved skill {skill.name} ({skill.first.proposal_id})"
                entries.append(_build_approved_entry(skill.first, label, skill.apply_changes()[0], skill.name))
        for lesson in lessons:
            label = f"the approved {lesson.card.kind} {lesson.proposal_id}"
            entries.append(_build_approved_entry(lesson, label, render_agent_text(lesson)))
        return entries + [entry for entry in self._file_entries if entry.proposal_id not in approved_ids]

    @cached_property
    def _file_entries(self) -> list[LibraryEntry]:
        manifests = [manifest.read_manifest(file.path.parent) for file in self.files if is_manifest(file)]
        records = {key: record for exported in manifests for key, record in exported.lessons.items()}
        entries = (entry for file in self.files if not is_manifest(file) for entry in _parse_entries(file))
        return [_apply_manifest_record(entry, records.get(entry.proposal_id or "")) for entry in entries]


def load_libraries(libraries: Sequence[Library], settings: Settings) -> SkillLibrary:
    """Read the instruction files, skills and manifests of `libraries` and `settings.repos`."""
    files = (
        LibraryFile(library, path, read_text(path, settings.max_skill_chars))
        for library in dict.fromkeys([*libraries, *(Library(path=path, repo=True) for path in settings.repos)])
        for path in find_library_files(Path(library.path), skip_nested_checkouts=library.repo)
    )
    return SkillLibrary(tuple(files), settings.max_skill_chars)


def is_manifest(file: LibraryFile) -> bool:
    return file.path.name == manifest.FILE_NAME


def _parse_entries(file: LibraryFile) -> Iterator[LibraryEntry]:
    library, path, text = file
    try:
        document = managed_block.parse_document(text, path)
    except CuratorError:
        document = managed_block.Document(text)  # an agent loads it regardless
    scope = Scope(library.company, library.department, library.project)
    entry = LibraryEntry(f"the library's {path.name}", document.user_text, scope, library.company is None)
    for proposal_id, item in document.items.items():
        yield replace(entry, text=item.text, proposal_id=proposal_id)
    if path.name.lower() == skill_file.FILE_NAME.lower():
        entry = replace(
            entry,
            label=f"the library's skill {path.parent.name}",
            name=path.parent.name,
            directory=str(path.parent),
            is_read_only=library.read_only or not os.access(path, os.W_OK),
            proposal_id=skill_file.parse_fields(text).get(ID_FIELD),
        )
    yield entry


def _apply_manifest_record(entry: LibraryEntry, record: manifest.LessonRecord | None) -> LibraryEntry:
    """Return `entry` with the fingerprints and scope of `record`. Scope fields from the settings take precedence."""
    if record is None:
        return entry
    configured = {name: value for name, value in asdict(entry.scope).items() if value}
    scope = replace(record.scope, **configured)
    return replace(entry, scope=scope, is_for_every_company=False, fingerprints=tuple(record.fingerprints))


def _build_approved_entry(proposal: Proposal, label: str, text: str, name: str | None = None) -> LibraryEntry:
    return LibraryEntry(label, text, proposal.scope, name=name, proposal_id=proposal.proposal_id, proposal=proposal)
