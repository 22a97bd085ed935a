"""Compares the paths in instruction files with the file accesses in the logs."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from curator_batch.claims import Key, StaleInstruction, Trial
from curator_batch.library.maintenance.audit.mentions import Finding, Mention
from curator_batch.scope import Scope

MIN_OLD_COUNT = 2  # occurrences that used a path, before its disuse counts as evidence of a move
# Many directories have a file of such a name, so a second one is no evidence of a move.
_COMMON_NAME = re.compile(r"(?i)(?:__init__|conftest|index|lib|main|mod|package|page|readme|route|tsconfig|types)\.")


class PathUse(NamedTuple):
    version_key: int
    call_index: int
    line: int
    occurrence_key: int
    started_at: datetime
    path: str
    is_found: bool


class _PathHistory:
    """The uses of each path in one project, oldest first."""

    def __init__(self, uses: Sequence[PathUse], threshold: int) -> None:
        self._threshold = threshold
        self._uses: dict[str, list[PathUse]] = defaultdict(list)
        self._paths_by_name: dict[str, set[str]] = defaultdict(set)
        for use in uses:
            self._uses[use.path].append(use)
            self._paths_by_name[posixpath.basename(use.path)].add(use.path)

    def get_uses(self, path: str, is_found: bool, after: datetime = datetime.min) -> list[PathUse]:
        return [use for use in self._uses.get(path, ()) if use.is_found == is_found and use.started_at > after]

    def count_uses(self, path: str, is_found: bool, after: datetime = datetime.min) -> int:
        return len({use.occurrence_key for use in self.get_uses(path, is_found, after)})

    def get_last_found_at(self, path: str) -> datetime:
        return max((use.started_at for use in self.get_uses(path, True)), default=datetime.min)

    def resolve_path(self, suffix: str) -> str | None:
        """Return the earliest found path that ends with `suffix`, or None.

        A `suffix` with a directory is returned unchanged if it is a logged path itself, or if no path ends with it.
        """
        same_name = self._paths_by_name[posixpath.basename(suffix)]
        paths = sorted(path for path in same_name if f"/{path}".endswith(f"/{suffix}"))
        if "/" in suffix and (suffix in paths or not paths):
            return suffix
        found = [path for path in paths if self.count_uses(path, True)]
        return min(found, key=lambda path: self.get_uses(path, True)[0].started_at, default=None)

    def find_replacement_path(self, path: str, is_absent_on_disk: bool) -> str | None:
        """Return the path that runs have used instead since `path` was last found, or None unless it is unique."""
        old, last_found_at = PurePosixPath(path), self.get_last_found_at(path)
        is_missing = is_absent_on_disk or self.count_uses(path, False, last_found_at) > 0
        same_name = [] if _COMMON_NAME.match(old.name) else self._paths_by_name[old.name] - {path}
        candidates = {other for other in same_name if self.count_uses(other, True)}
        if not is_missing:  # disuse alone shows a move only between nested directories, with no overlap in time
            nested = (other for other in candidates if _are_parent_and_child(old.parent, PurePosixPath(other).parent))
            later = {other for other in nested if self.get_uses(other, True)[0].started_at > last_found_at}
            candidates = later if self.count_uses(path, True) >= MIN_OLD_COUNT else set()
        if not candidates and (is_missing or last_found_at == datetime.min) and len(old.parts) > 1:
            candidates = self._find_renamed_paths(old, is_missing)
        successors = [other for other in candidates if self.count_uses(other, True, last_found_at) >= self._threshold]
        return successors[0] if len(successors) == 1 else None

    def _find_renamed_paths(self, old: PurePosixPath, is_missing: bool) -> set[str]:
        """Return the paths below the directory of `old` that have its extension and a similar name.

        Unless `is_missing`, a path must be in a subdirectory and be the only one there with that extension.
        """
        prefix = f"{old.parent}/"
        siblings = [PurePosixPath(path) for path in self._uses if path.startswith(prefix) and path.endswith(old.suffix)]
        siblings = [sibling for sibling in siblings if sibling != old and self.count_uses(str(sibling), True)]
        if not is_missing and (len(siblings) != 1 or siblings[0].parent == old.parent):
            return set()
        old_words = set(re.split(r"[\W_]+", old.stem))
        return {
            str(sibling)
            for sibling in siblings
            if 2 * len(old_words & (words := set(re.split(r"[\W_]+", sibling.stem)))) > len(old_words | words)
            or (sibling.parent == old.with_suffix("") and _COMMON_NAME.match(sibling.name))  # a module became a package
        }


def audit_paths(
    scope: Scope, mentions: Sequence[Mention], uses: Sequence[PathUse], threshold: int
) -> Iterator[Finding]:
    history = _PathHistory(uses, threshold)
    claims: dict[Key, StaleInstruction] = {}
    for mention in mentions:
        suffix, root = mention.text.removeprefix("./"), Path(mention.file.library.path)
        if (path := history.resolve_path(suffix)) is None:
            continue
        counts = history.count_uses(path, True), history.count_uses(path, False)
        is_on_disk = (root / path).exists() or (mention.file.path.parent / suffix).exists()
        successor = None if is_on_disk else history.find_replacement_path(path, (root / ".git").exists())
        if successor is None or ((root / successor).parent.is_dir() and not (root / successor).exists()):
            is_failing = not is_on_disk and history.count_uses(path, False, history.get_last_found_at(path)) > 1
            yield Finding(mention, "failing" if is_failing else "followed" if counts[0] else "no evidence", *counts)
            continue
        base = path.removesuffix(suffix)
        if not successor.startswith(base) and successor.endswith(f"/{suffix}"):  # the line already matches `successor`
            counts = history.count_uses(successor, True), history.count_uses(successor, False)
            yield Finding(mention, "followed", *counts)
            continue
        new_text = successor.removeprefix(base)
        if new_text == suffix or new_text in mention.line.replace(mention.text, ""):
            continue
        key = Key(None, posixpath.dirname(path), posixpath.dirname(successor))
        claim = claims.setdefault(key, StaleInstruction(scope=scope, keys=[key], is_path=True))
        if path not in claim.replacements:
            claim.replacements[path], since = successor, history.get_last_found_at(path)
            recent = history.get_uses(successor, True, since) + history.get_uses(successor, False, since)
            trials = (Trial(use.version_key, use.call_index, use.line, True, use.is_found) for use in recent)
            claim.trials = [*claim.trials, *trials]
        line = claim.lines.get(mention.line, mention.line)  # one line may name several moved files
        claim.add_line(mention.file.relative_path, mention.line, mention._replace(line=line).replace_text(new_text))
        yield Finding(mention, "failing", *counts, new_text, claim)


def _are_parent_and_child(first: PurePosixPath, second: PurePosixPath) -> bool:
    return first == second.parent or second == first.parent
