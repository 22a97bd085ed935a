"""Builds excerpts of the log events around a call or message in a proposal's evidence."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from curator_batch.distill.transcript import Call, Transcript
from curator_batch.evidence.logs import LogReader
from curator_batch.evidence.masking import is_coding_run, mask_call, mask_text, may_show_messages, truncate_text
from curator_batch.ingest.path_labels import resolve_log_path
from curator_batch.readers.run import UserTurn
from curator_batch.settings import Settings

MAX_REQUEST_CHARS = 600
_SEARCHED_CALL_COUNT = 30
_NOTES = {
    "ok": None,
    "gone": "The log file is gone or cannot be read; only the stored facts are shown.",
    "changed": "The log file has changed since it was read; only the stored facts are shown.",
}

type Outcome = Literal["succeeded", "failed", "unknown"]


@dataclass(frozen=True, kw_only=True)
class Location:
    """The file and line of a call or message, with stored facts as a fallback if the log is unavailable."""

    source_file: str
    source_line: int
    run_key: str  # as in the analyst tables
    company: str | None
    department: str | None
    call_index: int | None = None
    tool: str | None = None
    cause: str | None = None  # the stored cause line, if the call failed


@dataclass(frozen=True)
class CallExcerpt:
    tool: str
    text: str  # empty if the log is not available
    outcome: Outcome
    error: str | None


@dataclass(frozen=True)
class Excerpt:
    status: Literal["ok", "gone", "changed"]
    request: str | None = None  # None also where the user is a customer
    call: CallExcerpt | None = None
    following: list[CallExcerpt] = field(default_factory=list)

    @property
    def note(self) -> str | None:
        return _NOTES[self.status]


def read_excerpts(locations: Sequence[Location], settings: Settings, following_count: int = 3) -> list[Excerpt]:
    """Return one excerpt for each of `locations`, in order. The caller must check authorization."""
    indices_by_reader: dict[tuple[str, str | None, str | None], list[int]] = defaultdict(list)
    for index, location in enumerate(locations):
        path = resolve_log_path(settings.home_paths, location.source_file)
        indices_by_reader[path, location.company, location.department].append(index)
    excerpts: dict[int, Excerpt] = {}
    for reader_key, indices in indices_by_reader.items():
        reader = LogReader(settings, *reader_key)
        references = {index: (locations[index].run_key, locations[index].source_line) for index in indices}
        try:
            transcripts = dict(reader.read_runs(set(references.values())))
        except OSError:
            excerpts |= {index: _build_fallback_excerpt(locations[index], "gone") for index in indices}
            continue
        for index, reference in references.items():
            transcript, location = transcripts.get(reference), locations[index]
            excerpt = transcript and _build_excerpt(transcript, location, reader, following_count)
            excerpts[index] = excerpt or _build_fallback_excerpt(location, "changed")
    return [excerpts[index] for index in range(len(locations))]


def _build_call_excerpt(transcript: Transcript, call: Call, is_coding: bool) -> CallExcerpt:
    error = mask_text(transcript, call.cause.line) if call.cause else None
    outcome: Outcome = "failed" if call.cause else "succeeded" if call.has_run else "unknown"
    return CallExcerpt(transcript.redact(call.tool), mask_call(transcript, call, is_coding), outcome, error)


def _select_following_calls(transcript: Transcript, call: Call, count: int) -> list[Call]:
    """Return the `count` relevant calls after `call`, plus its tool's next successful call if `call` failed."""
    later = transcript.calls[call.index + 1 : call.index + 1 + _SEARCHED_CALL_COUNT]
    if call.cause and call.role == "shell":
        later = [other for other in later if other.role in ("shell", "edit")]
    selected = [other for other in later if other.role != "bookkeeping"][:count]
    retry = next((other for other in later if other.tool == call.tool and not other.cause), None)
    return [*selected, retry] if call.cause and retry and selected and retry.index > selected[-1].index else selected


def _build_fallback_excerpt(location: Location, status: Literal["gone", "changed"]) -> Excerpt:
    outcome: Outcome = "failed" if location.cause else "unknown"
    return Excerpt(status, call=CallExcerpt(location.tool, "", outcome, location.cause) if location.tool else None)


def _build_excerpt(transcript: Transcript, location: Location, reader: LogReader, count: int) -> Excerpt | None:
    """Return the excerpt at `location` with `count` following calls, or None if `transcript` lacks the call."""
    run, call = transcript.run, _find_call(transcript, location)
    if call is None and location.call_index is not None:
        return None
    turns = [(index, event) for index, event in enumerate(run.events) if isinstance(event, UserTurn)]
    if call:
        turn = next((turn for turn in reversed(turns) if turn[0] < call.event_index), None)
        following = _select_following_calls(transcript, call, count)
    else:
        turn = next((turn for turn in turns if turn[1].line == location.source_line), turns[0] if turns else None)
        following = [other for other in transcript.calls if not turn or other.event_index > turn[0]][:count]
    request = None
    if turn and may_show_messages(transcript, reader.source):
        request = truncate_text(mask_text(transcript, turn[1].text), MAX_REQUEST_CHARS)
    is_coding = is_coding_run(transcript)
    following_excerpts = [_build_call_excerpt(transcript, other, is_coding) for other in following]
    call_excerpt = _build_call_excerpt(transcript, call, is_coding) if call else None
    return Excerpt("ok", request, call_excerpt, following_excerpts)


def _find_call(transcript: Transcript, location: Location) -> Call | None:
    """Return the call at `location`, matched by line first, since call indices differ in partial or merged runs."""
    if location.call_index is None:
        return None
    matches = [
        call
        for call in transcript.calls
        if (call.line or transcript.run.source_line) == location.source_line
        and location.tool in (None, transcript.redact(call.tool))
        and (call.cause or not location.cause)
    ]
    exact = next((call for call in matches if call.index == location.call_index), None)
    return exact or (matches[0] if len(matches) == 1 and matches[0].line else None)
