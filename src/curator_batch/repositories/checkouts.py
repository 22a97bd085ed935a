"""Locates the checkout that contains a directory: from Git metadata, or else from the layouts of worktree tools."""

import os
import re
from contextlib import suppress
from typing import NamedTuple

from curator_batch.repositories.directories import is_common_parent, normalize_directory, split_portable_path
from curator_batch.repositories.remotes import normalize_remote

# Worktrees kept outside their repository, under a directory with its name.
_EXTERNAL_WORKTREE = re.compile(
    r"(?P<base>.*/\.codex/worktrees)/[^/]+/(?P<codex_name>[^/]+)"
    r"|(?P<main>(?P<parent>.*?)/(?:conductor/workspaces|\.[\w-]+[/-]worktrees?|\.?worktrees)/[^/]+)/[^/]+"
)
# Worktrees kept in or beside their repository: `shop/.claude/worktrees/fix`, `shop-worktrees/fix`.
_ADJACENT_WORKTREE = re.compile(r"(?P<main>.+?)(?:/(?:\.[\w-]+/|\.)?worktrees?|/\.trees|[._-]worktrees)/[^/]+")
_REMOTE_URL = re.compile(r'^[ \t]*\[remote "([^"\n]+)"\][^\[]*?^[ \t]*url[ \t]*=[ \t]*"?([^\s"]+)', re.M | re.I)
_MAX_FILE_LENGTH = 1 << 20


class Checkout(NamedTuple):
    root: str  # the root of the working tree if known, else the given directory
    main_directory: str  # equal for all worktrees of a repository
    remote: str | None = None
    is_root: bool = False  # True if `root` is known to be the root of a working tree
    is_external: bool = False  # only the last component of `main_directory` is that of the repository


def locate_checkout(directory: str) -> Checkout:
    directory = normalize_directory(directory)
    if checkout := _read_git_metadata(directory):
        return checkout
    if match := _EXTERNAL_WORKTREE.match(directory):
        main_directory = match["main"] or f"{match['base']}/{match['codex_name']}"
        if not split_portable_path(match["parent"] or "") or "/conductor/workspaces/" in main_directory:
            return Checkout(match[0], main_directory, is_root=True, is_external=True)
    if (match := _ADJACENT_WORKTREE.match(directory)) and split_portable_path(match["main"]):
        # The worktree has been deleted or is on another machine, but its repository may exist.
        return locate_checkout(match["main"])._replace(root=match[0], is_root=True)
    return Checkout(directory, directory)


def _read_git_metadata(directory: str) -> Checkout | None:
    """Return the checkout of `directory` from `.git` files, without running Git, below any common parent."""
    # A path with two leading slashes is a network share on Windows.
    if not os.path.isabs(directory) or directory.startswith("//") or not os.path.isdir(directory):
        return None
    while not os.path.exists(git_path := os.path.join(directory, ".git")):
        if is_common_parent(directory := os.path.dirname(directory)):
            return None
    if git_directory := _read_text(git_path).removeprefix("gitdir:").strip():
        git_path = os.path.join(directory, git_directory)
    main_directory = directory
    if common_directory := _read_text(os.path.join(git_path, "commondir")).strip():
        git_path = os.path.normpath(os.path.join(git_path, common_directory))
        main_directory = re.sub(r"[/\\]\.(?:git|bare)$|\.git$", "", git_path)
    urls = dict(_REMOTE_URL.findall(_read_text(os.path.join(git_path, "config"))))
    url = next(iter(urls.values())) if len(urls) == 1 else urls.get("origin")
    return Checkout(normalize_directory(directory), normalize_directory(main_directory), normalize_remote(url), True)


def _read_text(path: str) -> str:
    if os.path.isfile(path):
        with suppress(OSError), open(path, encoding="utf-8", errors="replace") as file:
            return file.read(_MAX_FILE_LENGTH)
    return ""
