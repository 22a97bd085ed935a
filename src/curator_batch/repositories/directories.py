"""Normalizes, classifies and hashes directory paths, which may come from another machine or operating system."""

import hashlib
import posixpath
import re
from functools import lru_cache

from curator_batch.keys import hash_key

_HOME = re.compile(r"(?:[^/]*/){0,3}?(?:users|home)(?:/[^/]+|$)|/root(?=/|$)|~[^/]*|[a-z]:", re.I)
_CONTAINER_NAME = re.compile(
    "code|desktop|dev|development|documents|downloads|git|github|go|mnt|opt|private|projects?|repos?|repositories"
    "|sources?|src|srv|tmp|usr|var|work|workspaces?|www",
    re.I,
)
_GENERIC_NAME = re.compile(
    "android|api|apps?|backend|client|cmd|core|demo|docs|examples?|frontend|infra|ios|libs?|main|master|mobile"
    "|monorepo|packages|scripts|server|services?|site|src|tests?|tools|ui|web|webapp|website|workspace",
    re.I,
)
_MAX_PATH_LENGTH = 1024


@lru_cache(maxsize=4096)
def normalize_directory(path: str) -> str:
    return posixpath.normpath(path[:_MAX_PATH_LENGTH].replace("\\", "/"))


def split_portable_path(directory: str) -> list[str]:
    """Return the components of `directory` after its machine-specific prefix, such as `/home/ann/code`."""
    directory = normalize_directory(directory)
    home = _HOME.match(directory)
    names = [name for name in directory[home.end() if home else 0 :].split("/") if name not in ("", ".")]
    while names and _CONTAINER_NAME.fullmatch(names[0]):
        del names[0]
    return names


def is_common_parent(directory: str) -> bool:
    """Return True if `directory` is a common parent of repositories, such as `/`, `~` or `~/code`."""
    return not split_portable_path(directory)


def is_generic_name(name: str) -> bool:
    """Return True if unrelated repositories often have a directory called `name`."""
    return bool(_GENERIC_NAME.fullmatch(name))


def hash_directory(directory: str) -> int:
    return truncate_digest(hashlib.sha256(directory.encode(errors="replace")).hexdigest())


def truncate_digest(sha256_digest: str) -> int:
    """Return the first 60 bits of `sha256_digest`. Gemini CLI may log only the SHA-256 of a directory."""
    return int(sha256_digest[:15], 16)


def hash_portable_path(directory: str) -> int | None:
    """Return a hash of `directory` without its machine-specific prefix, or None if only generic names remain."""
    names = split_portable_path(directory)
    return None if all(map(is_generic_name, names)) else hash_key("path", *names)


def list_ancestors(directory: str) -> list[str]:
    """Return the ancestors of `directory`, nearest first, ending with the first that passes `is_common_parent`."""
    names = directory.split("/")
    return ["/".join(names[:-depth]) for depth in range(1, len(split_portable_path(directory)) + 1)]
