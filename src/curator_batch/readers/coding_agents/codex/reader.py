"""Splits Codex CLI rollout files into sessions, including forks and sub-agents."""

from collections.abc import Iterator
from datetime import UTC, datetime

from msgspec import Struct, ValidationError
from msgspec.json import Decoder

from curator_batch.readers.coding_agents.codex.rollout import Payload, Rollout
from curator_batch.readers.normalization.decoding import decode_json, decode_record_type
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.values import to_label, to_object
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Run


class _Line(Struct, gc=False):
    type: str
    payload: Payload
    timestamp: datetime | None = None


_LINE = Decoder(_Line, strict=False)


class CodexReader(Reader):
    format = "codex"

    _rollouts: dict[str, Rollout] = {}
    _current: dict[str, Rollout] = {}  # by file
    _has_steps: bool = False

    def matches_record(self, keys: Keys) -> bool:
        kinds = (b'"session_meta"', b'"response_item"', b'"event_msg"', b'"turn_context"')
        return "payload" in keys and "type" in keys and bytes(keys["type"]) in kinds

    def read_record(self, record: bytes, file: str, line: int) -> None:
        try:
            entry = decode_json(_LINE, record)
        except ValidationError:
            if decode_record_type(record) in ("session_meta", "response_item"):
                raise
            return  # a metadata record
        time = entry.timestamp
        if time and time.tzinfo is not UTC:
            time = parse_time(time, self.source)
        if entry.type == "session_meta":
            self._open_session(entry.payload, file, line)
        else:
            self._has_steps = True
        if not (rollout := self._current.get(file)):
            raise ValueError("no session_meta record precedes this record")
        rollout.add_record(entry.type, entry.payload, time, file, line)

    def _open_session(self, meta: Payload, file: str, line: int) -> None:
        if not (id := to_label(meta.id)):
            raise ValueError("session_meta has no id")
        current = self._current.get(file)
        if current and id != current.run.run_id and (not self._has_steps or id == current.oldest_ancestor):
            # A fork replays its parent's history, including the parent's session_meta.
            current.run.parent_run_id = current.run.parent_run_id or id
            current.oldest_ancestor = _get_parent_id(meta) or id
            return
        if id not in self._rollouts:
            run = Run(run_id=id, parent_run_id=_get_parent_id(meta), agent=self.format, cwd=meta.cwd, is_partial=True)
            git = to_object(meta.git)
            run.remote_url, run.branch = to_label(git.get("repository_url")), to_label(git.get("branch"))
            run.agent_version = to_label(meta.cli_version)
            run.source_file, run.source_line = file, line
            self._rollouts[id] = Rollout(run, is_automated=_is_automated(meta))
        self._current[file], self._has_steps = self._rollouts[id], False

    def flush_runs(self) -> Iterator[PendingRun]:
        for rollout in self._rollouts.values():
            yield rollout.run.source_file, rollout.run.source_line, rollout.build_run


def _is_automated(meta: Payload) -> bool:
    """Return True if `meta` describes a session whose prompts come from a script, a schedule or another agent."""
    return (
        (type(meta.source) is dict and not meta.source.keys().isdisjoint(("subagent", "internal")))
        or meta.source in ("exec", "mcp")
        or meta.originator == "codex_exec"
        or meta.thread_source == "automation"
    )


def _get_parent_id(meta: Payload) -> str | None:
    spawn = to_object(to_object(to_object(meta.source).get("subagent")).get("thread_spawn"))
    return meta.parent_thread_id or to_label(spawn.get("parent_thread_id")) or meta.forked_from_id
