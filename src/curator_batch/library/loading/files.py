"""Finds and reads the files that agents load."""

import json
import os
from pathlib import Path

from curator_batch.errors import CuratorError
from curator_batch.library.loading import manifest, skill_file

MAX_BYTES_PER_CHAR = 4
INSTRUCTION_FILE_NAMES = {
    *("skill.md", "agents.md", "agents.override.md", "agents.local.md", "claude.md", "claude.local.md", "gemini.md"),
    *("copilot-instructions.md", ".cursorrules"),
}
_RULE_DIRECTORY_SUFFIXES = {"/.claude/rules/": ".md", "/.cursor/rules/": ".mdc", "/.github/instructions/": ".md"}
_SKIPPED_DIRECTORIES = {".git", "node_modules", ".venv", "venv", "site-packages", "__pycache__"}


def find_library_files(root: Path, *, skip_nested_checkouts: bool = False) -> list[Path]:
    """Return the resolved paths of the instruction files, skills and export manifests below `root`."""
    if not root.exists():
        raise CuratorError(f"{root}: no such library; give a local directory or file")
    root = root.resolve()
    paths = {root} if root.is_file() else set()
    for directory, subdirectories, file_names in root.walk():
        if skip_nested_checkouts and directory != root and ".git" in (*subdirectories, *file_names):
            subdirectories.clear()
            continue
        subdirectories[:] = set(subdirectories) - _SKIPPED_DIRECTORIES
        suffixes = tuple(suffix for part, suffix in _RULE_DIRECTORY_SUFFIXES.items() if part in f"{directory}/")
        for name in file_names:
            if name.lower() in INSTRUCTION_FILE_NAMES or name == manifest.FILE_NAME or name.endswith(suffixes):
                paths |= {path} if (path := (directory / name).resolve()).is_relative_to(root) else set()
            # Skills are often installed as symbolic links. No other link that leaves `root` is followed.
            elif os.path.islink(link := f"{directory}/{name}"):
                paths |= set() if (path := Path(link).resolve() / skill_file.FILE_NAME).is_symlink() else {path}
    return sorted(filter(Path.is_file, paths))


def read_text(path: Path, max_chars: int) -> str:
    with path.open("rb") as file:
        data = file.read((max_chars + 1) * MAX_BYTES_PER_CHAR)
    return data.decode(json.detect_encoding(data), errors="replace")
