"""Extracts the repository-relative paths that a run used and whether each existed, for auditing instructions."""

import posixpath
import re
from collections.abc import Iterator
from functools import lru_cache, reduce

from curator_batch.distill.fact import Fact
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.parsing.normalization import to_relative_path
from curator_batch.parsing.shell import join_directory

MAX_PATH_COUNT = 300
_MAX_OUTPUT_CHARS = 2000
_FILE_PATH = re.compile(r"[\w@./-]{0,200}\w\.[a-z]{1,5}")
_NOT_FOUND = ("No such file", "does not exist", "not found", "did not match any", "ENOENT")
_WRITTEN_FILE = re.compile(r"(?:[Cc]reated|[Ww]rote|[Gg]enerated|modified:|new file:)(?: |\x1b\[\d+m){1,8}([\w@./-]+)")
_WRITTEN_FILE_PREFILTER = ("reated", "rote", "enerated", "modified:", "new file:")  # ten times as fast as the pattern
# These programs fail unless a path operand exists. Others also take patterns, or names from history.
_READS_OPERANDS = {"cat", "head", "tail", "sed", "wc", "nl", "ls", "grep", "rg", "diff", "pytest", "python", "node"}


class PathFact(Fact):
    table = "path_facts"

    call_index: int
    line: int
    path: str
    is_found: bool


def extract_paths(transcript: Transcript) -> Iterator[PathFact]:
    """Yield one fact per file path in `transcript`, from the last call that shows whether the file exists."""
    root, facts = transcript.run.cwd, dict[str, PathFact]()
    for call in transcript.calls:
        output = call.output[-_MAX_OUTPUT_CHARS:] if call.cause or call.role == "shell" else ""
        if call.role not in ("read", "edit", "search", "shell") or not (files := _list_named_files(call, output)):
            continue
        base = call.cwd or join_directory(root or "", transcript.run.subdirectory or "")
        messages = filter(output.__contains__, _NOT_FOUND)
        errors = "\n".join(line for message in messages for line in output.splitlines() if message in line)
        for directory, name in files:
            is_missing = name.rpartition("/")[2] in errors
            is_evidence = (is_missing or call.has_run) and len(facts) < MAX_PATH_COUNT
            if is_evidence and (path := _resolve_file(root, base, call.workdir, directory, name)):
                facts[path] = PathFact(call.index, call.line, path, not is_missing)
    yield from facts.values()


def _list_named_files(call: Call, output: str) -> list[tuple[str, str]]:
    """Return (directory, path as written) for each file that `call` names, or that `output` reports as written."""
    files = [("", path.replace("\\", "/")) for path in call.paths]
    for command in call.commands:
        if command.program in _READS_OPERANDS or (command.program == "git" and command.args[:1] == ("add",)):
            files += [(command.directory, argument) for argument in command.args if "/" in argument]
    if call.commands and any(map(output.__contains__, _WRITTEN_FILE_PREFILTER)):
        files += [(call.commands[-1].directory, path) for path in _WRITTEN_FILE.findall(output) if "/" in path]
    return files


@lru_cache(maxsize=1024)
def _resolve_file(root: str | None, *parts: str) -> str | None:
    """Join `parts` and return the path relative to `root`, or None if it is not a file path below `root`."""
    if not _FILE_PATH.fullmatch(parts[-1]):
        return None
    return to_relative_path(posixpath.normpath(reduce(join_directory, parts)), root)
