"""Extracts remotes, commit hashes and worktrees from the Git commands of a run and their output."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

from curator_batch.distill.transcript import Call
from curator_batch.repositories.directories import normalize_directory
from curator_batch.repositories.remotes import normalize_remote

_RELEVANT_COMMAND = re.compile(r"\b(?:git|gh|glab|cd|pushd) ")
# Lookbehinds replace a leading `\b`, which would stop `re` from skipping to the next literal.
_DIRECTORY_CHANGE = re.compile(r"""(?:cd(?<!\wcd)|pushd(?<!\wpushd)|git(?<!\wgit) -C) +["']?([^\s;&|)"']+)""")
_REMOTE_COMMAND = re.compile(r"git (?<!\wgit )(?:-C \S+ )?(?:push|pull|fetch)(?: -\S+)*+(?: ([\w:/.@-]+)(?![\w>]))?")
_TRANSFER_URL = re.compile(r"^(?:To|From) (\S+)\s*$", re.M)
_ORIGIN_URL = re.compile(r"^origin\s+(\S+) \(fetch\)", re.M)
_ORIGIN_QUERY = re.compile(r"remote get-url origin|--get remote\.origin\.url")
_PULL_REQUEST_COMMAND = re.compile(r"\b(?:gh pr|glab mr) create\b")
_OTHER_REPOSITORY_OPTION = re.compile(r" (?:-R|--repo)[ =]")
_PULL_REQUEST_URL = re.compile(r"(https?://[\w.:/-]{1,200}?)/(?:pull|-/merge_requests|pull-requests)/\d")
_COMMIT_HASH = re.compile(r"^(?:commit )?(?=\d*[a-f])([0-9a-f]{7})[0-9a-f]{0,33}(?: |$)", re.M)
_LISTED_WORKTREE = re.compile(r"^(/\S+) +[0-9a-f]{7,40} [\[(]", re.M)
_ADDED_WORKTREE = re.compile(r"\bgit worktree add (?:[^\s;&|]+ ){0,3}?((?:\.\.)?/[^\s;&|]+)")
_MAX_OUTPUT_LENGTH = 4000


class GitEvidence(Struct):
    origins: list[str] = []  # the default remote, each time that Git printed it
    linked_remotes: list[str] = []  # the targets of pull requests, and other remotes
    commit_hashes: list[str] = []
    worktrees: list[str] = []
    top_level: str | None = None
    is_repository: bool = False


def collect_git_evidence(calls: Sequence[Call], root: str, pull_request_urls: Sequence[str]) -> GitEvidence:
    """Return the Git evidence from `calls` inside `root`, and from `pull_request_urls` not created elsewhere."""
    evidence = GitEvidence()
    foreign_remotes: set[str] = set()
    for call, script, directories in _iter_scripts_with_directories(calls, root):
        is_inside = all(f"{directory}/".startswith(f"{root}/") for directory in directories)
        if "r create" in script and _PULL_REQUEST_COMMAND.search(script):
            remotes = _normalize_remotes(_PULL_REQUEST_URL.findall(call.output, 0, _MAX_OUTPUT_LENGTH))
            if is_inside and not _OTHER_REPOSITORY_OPTION.search(script):
                evidence.linked_remotes += remotes
            else:
                foreign_remotes.update(remotes)
        if is_inside and "git " in script:
            _add_git_output(evidence, call, script, root, is_at_root=directories == {root})
    logged_remotes = _normalize_remotes(_PULL_REQUEST_URL.findall(" ".join(pull_request_urls)))
    evidence.linked_remotes += [remote for remote in logged_remotes if remote not in foreign_remotes]
    return evidence


def _iter_scripts_with_directories(calls: Sequence[Call], root: str) -> Iterator[tuple[Call, str, set[str]]]:
    """Yield (call, script, possible directories) for Git and `cd` `calls`. A `cd` from `root` persists across calls."""
    current = root
    for call in calls:
        if call.script and _RELEVANT_COMMAND.search(script := call.script):
            if call.workdir:
                current = _resolve_path(root, call.workdir)
            directories = set() if _DIRECTORY_CHANGE.match(script) else {current}
            for change in _DIRECTORY_CHANGE.finditer(script):
                directories.add(target := _resolve_path(current, change[1]))
                current = current if change[0].startswith("git") else target
            yield call, script, directories
            if call.workdir or "Shell cwd was reset" in call.output[-300:]:
                current = root


def _resolve_path(base: str, path: str) -> str:
    """Join `path` to `base`. A `path` that needs shell expansion is not joined, so it is outside the repository."""
    return normalize_directory(path if path[0] in "~$-" or path[1:2] == ":" else posixpath.join(base, path))


def _add_git_output(evidence: GitEvidence, call: Call, script: str, root: str, *, is_at_root: bool) -> None:
    output = call.output[:_MAX_OUTPUT_LENGTH]
    remote_names = set(_REMOTE_COMMAND.findall(script))
    urls = _TRANSFER_URL.findall(output) if remote_names else []
    urls += _ORIGIN_URL.findall(output) if "git remote" in script else []
    urls += output.split()[:1] if _ORIGIN_QUERY.search(script) else []
    remotes = _normalize_remotes(urls)
    # A subdirectory may be a nested repository, and a pull also fetches submodules.
    if is_at_root and remote_names <= {"", "origin"} and len(set(remotes)) == 1:
        evidence.origins += remotes
    else:
        evidence.linked_remotes += remotes
    if not is_at_root or call.is_error or call.exit_code or "not a git repository" in output:
        return
    evidence.is_repository |= script.startswith("git ") and not script.startswith(("git clone", "git config", "git -"))
    if "git log" in script:
        evidence.commit_hashes += _COMMIT_HASH.findall(output)
    if "git worktree" in script:
        paths = _LISTED_WORKTREE.findall(output) + _ADDED_WORKTREE.findall(script)
        evidence.worktrees += [_resolve_path(root, path) for path in paths]
    if "rev-parse --show-toplevel" in script:
        evidence.top_level = next((line for line in output.splitlines() if line and root.startswith(f"{line}/")), None)


def _normalize_remotes(urls: Sequence[str]) -> list[str]:
    return [remote for url in urls if (remote := normalize_remote(url))]
