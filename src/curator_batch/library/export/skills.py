"""Stages skill directories: one copy in `.agents/skills`, and a symbolic link to it for Claude Code."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from curator_batch.cards import ID_FIELD, MAX_NAME_CHARS
from curator_batch.errors import CuratorError
from curator_batch.library.export.atomic_write import Symlink
from curator_batch.library.export.change_set import ChangeSet
from curator_batch.library.loading import skill_file
from curator_batch.library.loading.approved import COPY_FIELD, ApprovedSkill
from curator_batch.library.loading.files import read_text
from curator_batch.library.loading.managed_block import parse_document
from curator_batch.library.loading.manifest import Layout

SHARED_SKILLS, CLAUDE_SKILLS = ".agents/skills", ".claude/skills"


class SkillWriter:
    def __init__(self, changes: ChangeSet, layout: Layout, read_only_libraries: Sequence[Path], max_bytes: int) -> None:
        self._changes, self._root = changes, changes.root
        self._read_only_libraries, self._max_file_bytes = read_only_libraries, max_bytes
        self._parents = [CLAUDE_SKILLS if layout == "claude" else SHARED_SKILLS]
        claude_directory = (self._root / CLAUDE_SKILLS).resolve()
        if layout == "all" and claude_directory != (self._root / SHARED_SKILLS).resolve():
            if claude_directory.is_relative_to(self._root) and not self._is_read_only(claude_directory):
                self._parents.append(CLAUDE_SKILLS)
            else:
                changes.warnings.append(f"{CLAUDE_SKILLS} is read-only or leads elsewhere, so it gets no links")

    def stage_skills(self, skills: Sequence[ApprovedSkill]) -> list[str]:
        """Stage `skills` and return their directories. Previously exported skills go first, to keep their names."""
        previous_ids = {record.proposal_id for record in self._changes.previous.files.values()}
        current_ids = {skill.first.proposal_id for skill in skills}
        ordered = sorted(skills, key=lambda skill: skill.first.proposal_id not in previous_ids)
        return sorted(self._stage_skill(skill, current_ids) for skill in ordered)

    def _stage_skill(self, skill: ApprovedSkill, current_ids: set[str]) -> str:
        changes, proposal_id = self._changes, skill.first.proposal_id
        source = Path(skill.source_directory) if skill.source_directory else None
        original = self._read_original_text(source / skill_file.FILE_NAME) if source else None
        text, conflicting_ids = skill.apply_changes(original)
        changes.warnings += [f"{key} no longer fits the skill {skill.name}, and is omitted" for key in conflicting_ids]
        files: dict[str, bytes | None] = {}
        if source and original and self._root in source.parents and not self._requires_local_copy(skill, source):
            directory = source.relative_to(self._root).as_posix()
            changes.stage_skill(f"{directory}/{skill_file.FILE_NAME}", proposal_id, text, skill.additions, original)
        else:
            name = self._select_name(skill, current_ids)
            directory = f"{self._parents[0]}/{name}"
            text = skill_file.set_fields(text, {ID_FIELD: proposal_id}, name=name)
            changes.stage_skill(f"{directory}/{skill_file.FILE_NAME}", proposal_id, text, skill.additions)
            for parent in self._parents[1:]:
                target = os.path.relpath(self._root / directory, (self._root / parent).resolve())
                changes.stage_file(f"{parent}/{name}", proposal_id, Symlink(target))
            files = dict(self._read_supporting_files(source)) if source else {}
        files |= {path: None if content is None else content.encode() for path, content in skill.files.items()}
        for path, content in sorted((f"{directory}/{path}", content) for path, content in files.items()):
            if content is not None:
                changes.stage_file(path, proposal_id, content)
            elif (self._root / path).exists() and path not in changes.previous.files:
                changes.warnings.append(f"{path} was not written by an export; remove it by hand")
        return directory

    def _read_original_text(self, path: Path) -> str | None:
        """Return the SKILL.md at `path` without the changes of earlier exports, or None if it does not exist."""
        if not path.is_file():
            return None
        if path.is_relative_to(self._root):
            name = path.relative_to(self._root).as_posix()
            if self._changes.is_unmodified(name) and (original := self._changes.previous.files[name].original):
                return original
        return parse_document(read_text(path, path.stat().st_size), path).user_text

    def _read_supporting_files(self, source: Path) -> Iterator[tuple[str, bytes | None]]:
        for path in sorted(source.rglob("*")):
            name = path.relative_to(source).as_posix()
            if path.is_dir() or name == skill_file.FILE_NAME or "/." in f"/{name}":
                continue
            if path.is_file() and path.resolve().is_relative_to(source) and path.stat().st_size <= self._max_file_bytes:
                yield name, path.read_bytes()
            else:
                self._changes.warnings.append(f"{path} is too large or leads out of its skill, and is not copied")

    def _select_name(self, skill: ApprovedSkill, current_ids: set[str]) -> str:
        """Return the name of `skill`, with a suffix if another skill has that name."""
        scope, proposal_id = skill.first.scope, skill.first.proposal_id
        qualifier = "personal" if scope.user else scope.project or scope.agent or scope.department or "learned"
        suffixes = (skill_file.slugify("local" if skill.source_directory else qualifier, 24), proposal_id)
        names = (f"{skill_file.slugify(skill.name, MAX_NAME_CHARS - len(suffix) - 1)}-{suffix}" for suffix in suffixes)
        for name in (skill.name, *names):
            if self._is_name_available(name, proposal_id, current_ids):
                return name
        raise CuratorError(f"every name for the skill {skill.name} is taken; remove the unused skill directories")

    def _is_name_available(self, name: str, proposal_id: str, current_ids: set[str]) -> bool:
        paths = [f"{parent}/{name}/{skill_file.FILE_NAME}" for parent in self._parents]
        record, path = self._changes.previous.files.get(paths[0]), self._root / paths[0]
        if paths[0] in self._changes.records:
            return False
        if record and record.proposal_id in current_ids:
            return record.proposal_id == proposal_id
        if path.is_file():
            fields = skill_file.parse_fields(read_text(path, skill_file.MAX_FRONT_CHARS))
            is_same_skill = fields.get(ID_FIELD) == proposal_id
            return is_same_skill or bool(record and not record.original and self._changes.is_unmodified(paths[0]))
        return bool(record) or not any((self._root / other).exists() for other in paths)

    def _requires_local_copy(self, skill: ApprovedSkill, source: Path) -> bool:
        return self._is_read_only(source) or any(COPY_FIELD in change.card.metadata for change in skill.changes)

    def _is_read_only(self, path: Path) -> bool:
        return any(path.is_relative_to(library) for library in self._read_only_libraries)
