"""The messages and actions of a pack's runs, redacted and masked. A pack contains no other log content."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from curator_batch.detectors.problems import SUBJECT_FAMILIES
from curator_batch.distill import actions
from curator_batch.distill.sandbox import is_escalated
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.evidence.logs import LogReader
from curator_batch.evidence.masking import SANDBOX_MARK, is_coding_run, mask_call, mask_text, may_show_messages
from curator_batch.ingest.path_labels import resolve_log_path
from curator_batch.readers.run import UserTurn
from curator_batch.scope import Scope
from curator_batch.settings import Settings

_MAX_WORD_CHARS, _MAX_WORD_COUNT, _QUOTED_PREFIX_CHARS = 120, 30, 60
_LOOKUPS = ("read", "glue")
_PLACEHOLDER = re.compile(r"<[a-z]+>")
_ACTIVATION = re.compile(r"^source \S+ &&")
_SUBSTITUTION_START = re.compile(r"^\$\(cat <<\S+\s*")

type Role = Literal["lookup", "edit", "command"]


class StoredRun(NamedTuple):
    run_key: str
    occurrence_key: int
    started_at: datetime
    outcome: str
    source_file: str
    source_line: int
    digest: int
    event_count: int
    content_hash: str | None
    is_new: bool
    copied_call_indices: list[int]


class Action(NamedTuple):
    """A simple shell command, or a call of another tool."""

    step: str  # such as `git push`, or the tool's name
    text: str
    status: str  # ok, red (it ran and reported failures), failed or unknown
    role: Role
    stored_command: str | None = None  # as in the table `action_facts`


@dataclass(eq=False, slots=True)
class Observation:
    """A tool call if it has `actions`, else a message with `text`."""

    run: StoredRun
    line: int
    text: str
    call_index: int | None = None
    actions: Sequence[Action] = ()
    is_coding: bool = True
    error: str = ""
    error_key: tuple[str, str, str | None] | None = None  # tool, signature and subject
    error_family: str | None = None
    is_routine_failure: bool = False
    edited_path: str | None = None  # relative to the repository
    timeline: list[Observation] = field(default_factory=list, repr=False)  # of its run
    position: int = 0  # in `timeline`


def count_occurrences(observations: Iterable[Observation]) -> int:
    return len({observation.run.occurrence_key for observation in observations})


def read_observations(scope: Scope, runs: Sequence[StoredRun], settings: Settings) -> list[Observation]:
    """Return the observations of `runs` in their order. A run whose log is gone or changed has none."""
    runs_by_file: dict[str, dict[tuple[str, int], StoredRun]] = defaultdict(dict)
    for run in runs:
        runs_by_file[run.source_file][run.run_key, run.source_line] = run
    timelines: dict[str, list[Observation]] = defaultdict(list)
    for path, file_runs in runs_by_file.items():
        reader = LogReader(settings, resolve_log_path(settings.home_paths, path), scope.company, scope.department)
        with suppress(OSError):
            for reference, transcript in reader.read_runs(file_runs, needs_whole_runs=True):
                timeline = timelines[reference[0]]
                for observation in _extract_observations(file_runs[reference], transcript, reader):
                    observation.timeline, observation.position = timeline, len(timeline)
                    timeline.append(observation)
    return [observation for run in runs for observation in timelines[run.run_key]]


def _extract_observations(run: StoredRun, transcript: Transcript, reader: LogReader) -> Iterator[Observation]:
    is_coding, shows_messages = is_coding_run(transcript), may_show_messages(transcript, reader.source)
    copied_indices, skip_tools = set(run.copied_call_indices), transcript.tailoring.skip_tools
    calls = {call.event_index: call for call in transcript.calls if call.index not in copied_indices}
    commands, edited_paths = defaultdict(list), {}
    for action in actions.list_actions(transcript) if is_coding else ():
        if action.call.commands:
            commands[action.call.index].append(action)
        elif action.command and action.status == "ok":
            edited_paths[action.call.index] = mask_text(transcript, action.command)
    for event_index, event in enumerate(transcript.run.events):
        if isinstance(event, UserTurn) and shows_messages:
            yield Observation(run, event.line, mask_text(transcript, event.text))
        elif (call := calls.get(event_index)) and not any(fnmatchcase(call.tool, name) for name in skip_tools):
            script = transcript.redact(call.script or "")
            # If redaction only shortened a home directory, the words need no check one by one.
            has_secret = len(_PLACEHOLDER.findall(script)) != len(_PLACEHOLDER.findall(call.script or ""))
            described = [
                _build_shell_action(transcript, action, script if has_secret else None)
                for action in commands[call.index]
            ]
            described = described or [_build_tool_action(transcript, call, is_coding)]
            observation = Observation(run, call.line, "", call.index, described, is_coding)
            observation.edited_path = edited_paths.get(call.index)
            if cause := call.cause:
                observation.error, observation.is_routine_failure = mask_text(transcript, cause.line), cause.is_routine
                subject = cause.subject if cause.family in SUBJECT_FAMILIES else None
                observation.error_key = (transcript.redact(call.tool), cause.signature, subject)
                observation.error_family = cause.family
            yield observation


def _build_tool_action(transcript: Transcript, call: Call, is_coding: bool) -> Action:
    is_lookup = is_coding and call.role not in ("other", "delegate") and "skill" not in call.arguments
    role: Role = "edit" if call.role == "edit" else "lookup" if is_lookup else "command"
    status = "failed" if call.cause else "ok" if call.has_run else "unknown"
    return Action(transcript.redact(call.tool), mask_call(transcript, call, is_coding), status, role)


def _build_shell_action(transcript: Transcript, action: actions.Action, redacted_script: str | None) -> Action:
    """Convert a shell `action` for the pack. Unlike the stored command, its text keeps redacted argument values."""
    call, command = action.call, action.call.commands[action.command_index]
    wrappers = (wrapper for wrapper in command.wrappers if wrapper in ("sudo", "doas"))
    words = [*wrappers, *action.arguments["env"], command.path or command.program, *command.args][:_MAX_WORD_COUNT]
    if redacted_script:  # the parser can split a secret into words that no pattern matches alone
        words = [word if word in redacted_script else "…" for word in map(transcript.redact, words)]
    words = [_shorten_word(mask_text(transcript, word) if len(word) > _MAX_WORD_CHARS else word) for word in words]
    prefixes = [f"cd {action.directory} &&"] if action.directory not in (None, ".") else []
    prefixes += _ACTIVATION.findall(action.command or "")
    text = mask_text(transcript, " ".join([*prefixes, *words, *[SANDBOX_MARK] * is_escalated(call)]))
    # A service query such as `gh run view` counts as a command; reading files or Git history is a lookup.
    is_lookup = action.purpose in _LOOKUPS and (" " not in action.step or command.program == "git")
    role: Role = "lookup" if is_lookup else "edit" if action.purpose == "edit" else "command"
    return Action(transcript.redact(action.step), text, action.status, role, action.command)


def _shorten_word(word: str) -> str:
    if len(word) <= _MAX_WORD_CHARS and len(word.split()) <= 1:
        return word
    text = " ".join(_SUBSTITUTION_START.sub("", word).split()).replace('"', "'")
    return f'"{text[:_QUOTED_PREFIX_CHARS]}{"…" * (len(text) > _QUOTED_PREFIX_CHARS)}"'
