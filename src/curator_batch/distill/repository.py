"""Locates a run's working directory, and yields the facts from which the cluster stage resolves its project."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

from curator_batch.distill.fact import Fact
from curator_batch.distill.git_evidence import GitEvidence, collect_git_evidence
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.keys import hash_key
from curator_batch.readers.run import Run
from curator_batch.repositories.checkouts import Checkout
from curator_batch.repositories.directories import (
    hash_directory,
    hash_portable_path,
    list_ancestors,
    normalize_directory,
    split_portable_path,
    truncate_digest,
)
from curator_batch.repositories.remotes import hash_remote, normalize_remote

# Paths that frameworks and tools put into unrelated repositories: top-level files, dot directories, usual file names.
_COMMON_PATH = re.compile(
    r"^[^/]*$|^\.|/components/ui/|(?:^|/)(?:node_modules|vendor|config)/"
    r"|/(?:__init__|app|application|cli|config|conftest|globals?|index|layout|lib|main|mod|models|package|page|readme"
    r"|route|schema|server|settings|tsconfig|types|urls|utils|views)\.[^/]+$",
    re.I,
)
_MAX_KEY_COUNT = 100
_MAX_CALL_COUNT = 30
_WORKTREE = re.compile(r"/(?:\.claude/|\.)?worktrees/[^/]+")
# A path below a home directory that is followed by a typical top-level entry of a repository.
_ROOT = re.compile(
    r"""/(?:Users|home)/[^/]+(?:/[^/.][^/]*)+?(?=/(?:src|cmd|internal|pkg|lib|apps?|packages|crates|tests?|docs|scripts
    |backend|frontend|\.github|\.claude|\.worktrees)/|/(?:README|CLAUDE|AGENTS)\.md$|/package\.json$|/go\.mod$)""",
    re.X,
)


class RepositoryFact(Fact):
    table = "repository_facts"

    directory_key: int | None = None
    portable_key: int | None = None
    ancestor_keys: list[int] = []
    worktree_keys: list[int] = []
    directory_name: str | None = None
    parent_name: str | None = None
    is_root: bool = False
    is_repository: bool = False
    is_external: bool = False
    origin_key: int | None = None
    origin: str | None = None
    link_key: int | None = None
    link: str | None = None
    file_keys: list[int] = []
    commit_keys: list[int] = []


def locate_run(run: Run, locate_checkout: Callable[[str], Checkout]) -> Checkout | None:
    """Return the checkout that contains `run.cwd`. Set `run.cwd` to its root and `run.subdirectory` to the rest."""
    if not run.cwd:
        return None
    directory = normalize_directory(run.cwd)
    checkout = locate_checkout(directory)
    for worktree, main_directory in run.worktrees.items():
        if not checkout.is_root and f"{directory}/".startswith(f"{normalize_directory(worktree)}/"):
            checkout = locate_checkout(main_directory)._replace(root=normalize_directory(worktree), is_root=True)
    if subdirectory := directory.removeprefix(checkout.root):
        run.cwd, run.subdirectory = run.cwd.rstrip("/\\")[: -len(subdirectory)], subdirectory.lstrip("/")
    return checkout


def distill_repository(transcript: Transcript) -> Iterator[RepositoryFact]:
    run, checkout = transcript.run, transcript.checkout
    if run.project or not (checkout or run.directory_hash or run.remote_url):
        return
    fact, evidence = RepositoryFact(), GitEvidence()
    if checkout:
        evidence = collect_git_evidence(transcript.calls, checkout.root, run.pull_request_urls)
        if evidence.top_level and not checkout.is_root:
            checkout = Checkout(evidence.top_level, evidence.top_level, is_root=True)
        _add_directory(fact, checkout, transcript, evidence)
    elif run.directory_hash:
        fact.directory_key = truncate_digest(run.directory_hash)
        fact.directory_name, fact.is_root = f"project-{run.directory_hash[:8]}", True
    # The logged remote takes precedence, because a different repository may have the same path on this disk.
    origin = (
        normalize_remote(run.remote_url) or _get_most_common_remote(evidence.origins) or (checkout and checkout.remote)
    )
    link = _get_most_common_remote(evidence.linked_remotes)
    if origin := origin or (link if fact.directory_key is None else None):
        fact.origin_key, fact.origin = hash_remote(origin), origin
    if link:
        fact.link_key, fact.link = hash_remote(link), link
    fact.is_repository = bool(fact.is_root or origin or run.branch or evidence.is_repository)
    yield fact


def _add_directory(fact: RepositoryFact, checkout: Checkout, transcript: Transcript, evidence: GitEvidence) -> None:
    directory = checkout.main_directory
    names = split_portable_path(directory)
    if not names or (names[-1].startswith(".") and not checkout.is_root):
        return
    fact.directory_key, fact.portable_key = hash_directory(directory), hash_portable_path(directory)
    fact.ancestor_keys = list(map(hash_directory, list_ancestors(directory)))
    worktrees = map(normalize_directory, (checkout.root, *transcript.run.worktrees, *evidence.worktrees))
    fact.worktree_keys = sorted(map(hash_directory, set(worktrees) - {directory}))[:_MAX_KEY_COUNT]
    if directory_hash := transcript.run.directory_hash:  # joins the sessions that show only the hash
        fact.worktree_keys.append(truncate_digest(directory_hash))
    fact.directory_name, fact.parent_name = names[-1], names[-2] if len(names) > 1 else None
    fact.is_root, fact.is_external = checkout.is_root, checkout.is_external
    fact.file_keys = list(map(hash_key, _list_distinctive_files(transcript.calls, checkout.root)[:_MAX_KEY_COUNT]))
    fact.commit_keys = [int(commit, 16) for commit in islice(dict.fromkeys(evidence.commit_hashes), _MAX_KEY_COUNT)]


def _list_distinctive_files(calls: Sequence[Call], root: str) -> list[str]:
    """Return the paths, relative to `root`, that `calls` read or edited, except those that match `_COMMON_PATH`."""
    paths = dict.fromkeys(
        path for call in calls if call.role in ("read", "edit") and not call.is_error for path in call.paths
    )
    relative_paths = (normalize_directory(path).removeprefix(f"{root}/") for path in paths)
    return [
        path for path in relative_paths if path[0] not in "/~" and path[1:2] != ":" and not _COMMON_PATH.search(path)
    ]


def _get_most_common_remote(remotes: list[str]) -> str | None:
    return Counter(remotes).most_common(1)[0][0] if remotes else None


def infer_working_directory(project: str | None, calls: Sequence[Call]) -> str | None:
    """Return the directory in `calls` named like `project`, else the shortest `workdir`, else a `_ROOT` match."""
    if not project or project.startswith("/"):
        return project
    component, guess = f"/{project.rpartition('/')[2]}/", None
    for path in _iter_absolute_paths(calls[:_MAX_CALL_COUNT]):
        if (index := f"{path}/".find(component)) >= 0:
            return _truncate_to_worktree(path, index + len(component) - 1)
        if not guess and (root := _ROOT.match(path[:300])):
            guess = _truncate_to_worktree(path, root.end())
    workdirs = (call.workdir for call in calls[:_MAX_CALL_COUNT] if call.role == "shell")
    return min((path for path in workdirs if path.startswith("/")), key=len, default=guess)


def _iter_absolute_paths(calls: Sequence[Call]) -> Iterator[str]:
    for call in calls:
        if call.role != "other":
            words = (word for command in call.commands for word in (command.path, *command.args))
            for path in (*call.paths, call.workdir, *words):
                if path.startswith(("/", "~/")):
                    yield path


def _truncate_to_worktree(path: str, end: int) -> str:
    worktree = _WORKTREE.match(path, end)
    return path[: worktree.end() if worktree else end]
