"""Stages changes to an export directory. Only files and items that this installation owns are modified."""

import difflib
import hashlib
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from curator_batch.errors import CuratorError
from curator_batch.library.export.atomic_write import Content, Symlink, read_content, write_files
from curator_batch.library.loading import manifest, skill_file
from curator_batch.library.loading.managed_block import Document, parse_document
from curator_batch.library.loading.manifest import FileRecord, Manifest


class ChangeSet:
    """File changes that are buffered in memory until `commit`. Each `name` parameter is a path relative to `root`."""

    def __init__(self, root: Path, previous: Manifest, is_owned: Callable[[str], bool]) -> None:
        self.root, self.previous, self.is_owned = root, previous, is_owned
        self.records: dict[str, FileRecord] = {}
        self.changes: dict[Path, Content] = {}
        self.warnings: list[str] = []
        self._paths_by_inode: dict[tuple[int, int], Path] = {}

    def resolve_file(self, name: str) -> Path:
        """Return the canonical path of the file `name`, which is equal for all its symbolic and hard links."""
        path = self._check_inside_root(name, (self.root / name).resolve())
        if not path.exists():
            return path
        if not path.is_file():
            raise CuratorError(f"{path} is not a regular file; nothing was exported")
        return self._paths_by_inode.setdefault((path.stat().st_dev, path.stat().st_ino), path)

    def read_text(self, name: str) -> str:
        path = self.resolve_file(name)
        content = self.changes[path] if path in self.changes else read_content(path)
        return _decode_text(content) if isinstance(content, bytes) else ""

    def read_document(self, name: str) -> Document:
        return parse_document(self.read_text(name), self.root / name)

    def stage_text(self, name: str, text: str) -> None:
        """Stage `text` for the file `name` in its existing encoding. Empty `text` deletes it, unless it is a link."""
        path = self.resolve_file(name)
        encoding = json.detect_encoding(path.read_bytes() if path.exists() else b"")
        if not encoding.startswith("utf-8"):
            self.warnings.append(f"{name} is encoded as {encoding.upper()}, but agents read UTF-8; convert it")
        is_linked = (self.root / name).is_symlink() or (path.exists() and path.stat().st_nlink > 1)
        if text != self.read_text(name):
            self._stage_content(path, text.encode(encoding, "surrogateescape") if text or is_linked else None)

    def stage_items(self, name: str, document: Document, texts: Mapping[str, str]) -> None:
        """Stage `document` as the file `name`, with `texts` (keyed by proposal id) as its managed block."""
        for proposal_id in document.update_items(texts, self.is_owned):
            suffix = "" if proposal_id in texts else ", although it is no longer exported"
            self.warnings.append(f"{name}: the item {proposal_id} was edited by hand, so it is kept{suffix}")
        self.stage_text(name, str(document))

    def stage_file(self, name: str, proposal_id: str, content: bytes | Symlink) -> None:
        path = self._resolve_directory_entry(name)
        if any(parent.is_file() or self.changes.get(parent) is not None for parent in path.parents):
            self.warnings.append(f"{name} is omitted: one of its parent directories is a file")
        elif self._record_file_if_writable(name, proposal_id, read_content(path), content):
            self._stage_content(path, content)

    def stage_skill(
        self, name: str, proposal_id: str, text: str, additions: Mapping[str, str], original: str | None = None
    ) -> None:
        """Stage SKILL.md `name` as `text` plus the managed block `additions`. `original` is the user's own text."""
        document = self.read_document(name)
        if original is None:
            current = document.user_text if self._resolve_directory_entry(name).exists() else None
            is_writable = self._record_file_if_writable(name, proposal_id, current, text)
        elif is_writable := text != original:
            self.records[name] = FileRecord(proposal_id=proposal_id, hashes=[_hash_content(text)], original=original)
        else:
            is_writable = self.is_unmodified(name)  # a change was retired, so the original is restored
            self._record_unwritten_file(name, proposal_id, keep_record=not is_writable)
        self.stage_items(name, Document(text, document.items) if is_writable else document, additions)

    def is_unmodified(self, name: str) -> bool:
        """Return True if the file `name` has not changed since this installation last wrote it."""
        record, content = self.previous.files.get(name), read_content(self._resolve_directory_entry(name))
        if record is None or content is None or not self.is_owned(record.proposal_id):
            return False
        return _hash_content(self.read_document(name).user_text if _is_skill_file(name) else content) in record.hashes

    def remove_obsolete_files(self) -> None:
        for name, record in self.previous.files.items():
            if name not in self.records:
                self._revert_file(name, record)

    def check_files_writable(self, read_only_libraries: Sequence[Path]) -> None:
        for path in self.changes:
            if library := next((library for library in read_only_libraries if path.is_relative_to(library)), None):
                raise CuratorError(f"{path} is in the read-only library {library}; export to another directory")
            if path.is_file() and not path.stat().st_mode & 0o222:
                raise CuratorError(f"{path} is read-only; make it writable and export again. Nothing was exported")

    def render_diff(self) -> Iterator[str]:
        """Yield the staged changes as the lines of a unified diff."""
        for path, content in sorted(self.changes.items()):
            name, current = path.relative_to(self.root), read_content(path)
            labels = ("/dev/null" if current is None else f"a/{name}", "/dev/null" if content is None else f"b/{name}")
            yield from difflib.unified_diff(_split_lines(current), _split_lines(content), *labels, lineterm="")

    def commit(self, final: Manifest) -> None:
        final.files = dict(sorted(self.records.items()))
        # After a crash, the next export must recognize both the old and the new files as its own.
        interim = final.model_copy()
        interim.files, interim.lessons = self.previous.files | final.files, self.previous.lessons | final.lessons
        for name, old in self.previous.files.items():
            new = interim.files[name]
            union = {"hashes": sorted({*old.hashes, *new.hashes}), "original": new.original or old.original}
            interim.files[name] = new.model_copy(update=union)
        path = self.root / manifest.FILE_NAME
        if self.changes:
            write_files({path: _serialize_manifest(interim), **self.changes}, self.root)
        content = _serialize_manifest(final) if final.files or final.lessons else None
        if content != read_content(path):
            write_files({path: content}, self.root)

    def _record_file_if_writable(
        self, name: str, proposal_id: str, current: str | Content, content: str | bytes | Symlink
    ) -> bool:
        if current is None or _hash_content(current) == _hash_content(content) or self.is_unmodified(name):
            self.records[name] = FileRecord(proposal_id=proposal_id, hashes=[_hash_content(content)])
            return True
        self.warnings.append(f"{name} was written or edited by hand, so it does not get the text of {proposal_id}")
        self._record_unwritten_file(name, proposal_id, keep_record=True)
        return False

    def _record_unwritten_file(self, name: str, proposal_id: str, *, keep_record: bool) -> None:
        """Record `name` as not written. `keep_record` keeps its old hashes, to detect a reverted manual edit."""
        record = self.previous.files.get(name) if keep_record else None
        self.records[name] = record or FileRecord(proposal_id=proposal_id, hashes=[])

    def _revert_file(self, name: str, record: FileRecord) -> None:
        if not self.is_owned(record.proposal_id):
            self.records[name] = record
        elif (path := self._resolve_directory_entry(name)).exists(follow_symlinks=False):
            is_unmodified = self.is_unmodified(name)
            if _is_skill_file(name):
                document = self.read_document(name)
                original = Document(record.original or "", document.items)
                self.stage_items(name, original if is_unmodified else document, {})
            elif is_unmodified:
                self._stage_content(path, None)
            if record.hashes and not is_unmodified:
                self.warnings.append(f"{name} was edited by hand, so it outlives {record.proposal_id}")
                self.records[name] = record

    def _stage_content(self, path: Path, content: Content) -> None:
        self.changes[path] = content
        if content == read_content(path):
            del self.changes[path]

    def _resolve_directory_entry(self, name: str) -> Path:
        """Return the absolute path of `name`, resolving symbolic links only in its parent directories."""
        path = self.root / name
        return self._check_inside_root(name, path.parent.resolve() / path.name)

    def _check_inside_root(self, name: str, path: Path) -> Path:
        if not path.is_relative_to(self.root) or path.name == "..":
            raise CuratorError(f"{self.root / name} leads out of {self.root}, to {path}; nothing was exported")
        return path


def _hash_content(content: str | bytes | Symlink) -> str:
    """Return a hash of `content` that ignores line endings, because version control changes them."""
    if isinstance(content, Symlink):
        content = f"Link(target={content.target!r})"
    data = content.encode(errors="surrogateescape") if isinstance(content, str) else content
    return hashlib.sha256(data.replace(b"\r\n", b"\n").rstrip()).hexdigest()[:16]


def _is_skill_file(name: str) -> bool:
    return Path(name).name == skill_file.FILE_NAME


def _decode_text(data: bytes) -> str:
    return data.decode(json.detect_encoding(data), "surrogateescape")


def _split_lines(content: Content) -> list[str]:
    if isinstance(content, Symlink):
        return [f"symbolic link to {content.target}"]
    return _decode_text(content or b"").splitlines()


def _serialize_manifest(value: Manifest) -> bytes:
    return value.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"
