"""Writes a set of files through temporary files, so that a full disk modifies none and reads are never partial."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple


class Symlink(NamedTuple):
    target: str


type Content = bytes | Symlink | None
"""The content of a path; None if the file does not exist."""


def read_content(path: Path) -> Content:
    if path.is_symlink():
        return Symlink(os.readlink(path))
    return Symlink(".") if path.is_dir() else path.read_bytes() if path.exists() else None


def write_files(contents: Mapping[Path, Content], root: Path) -> None:
    """Write each path in `contents`, or delete it if its content is None. Remove emptied directories under `root`."""
    temporary_paths = {
        path: path.with_name(f".curator-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:16]}.tmp")
        for path in contents
    }
    try:
        for path, content in contents.items():
            if content is not None:
                _write_temporary_file(temporary_paths[path], content, path)
        for path, content in contents.items():
            if content is None:
                path.unlink(missing_ok=True)
            elif isinstance(content, bytes) and _must_keep_inode(path):
                with path.open("r+b") as file:
                    file.write(content)
                    file.truncate()
            else:
                temporary_paths[path].replace(path)
    finally:
        for path in temporary_paths.values():
            with suppress(OSError):
                path.unlink()
        directories = {parent for path in contents for parent in path.parents if root in parent.parents}
        for directory in sorted(directories, reverse=True):
            with suppress(OSError):
                directory.rmdir()


def _must_keep_inode(path: Path) -> bool:
    """Return True if replacing `path` by a rename would split a hard link or change the file's owner."""
    return path.is_file() and not path.is_symlink() and (path.stat().st_nlink > 1 or path.stat().st_uid != os.geteuid())


def _write_temporary_file(path: Path, content: bytes | Symlink, destination: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if isinstance(content, Symlink):
        path.symlink_to(content.target, target_is_directory=True)
        return
    mode = 0o777 if content.startswith(b"#!") else 0o666
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    if destination.is_file():
        shutil.copymode(destination, path)
