"""Reads ATIF trajectories, and Harbor's `result.json` with the outcome of each trial."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.io import limits
from curator_batch.readers.io.records import read_document
from curator_batch.readers.io.streams import decode_stream, open_file
from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.fields import extract_mapped_fields, fill_run
from curator_batch.readers.normalization.times import parse_time, set_time_range
from curator_batch.readers.normalization.tool_output import (
    unwrap_claude_code_output,
    unwrap_codex_output,
    unwrap_gemini_output,
)
from curator_batch.readers.normalization.usage import build_request, count_1h_cache_writes
from curator_batch.readers.normalization.values import Json, hash_content, to_count, to_label, to_object, to_text
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Run, ToolCall


class _Extra(Struct, gc=False):
    tool_result_is_error: Any = None
    is_sidechain: Any = None
    cwd: Any = None
    parent_session_id: Any = None
    continuation_index: Any = None


class _Call(Struct, gc=False):
    function_name: str
    tool_call_id: Any = None
    arguments: Any = None


class _Result(Struct, gc=False):
    source_call_id: Any = None
    content: Any = None
    extra: _Extra | None = None


class _Observation(Struct, gc=False):
    results: list[_Result] | None = None


class _Metrics(Struct, gc=False):
    prompt_tokens: Any = None
    completion_tokens: Any = None
    cached_tokens: Any = None
    extra: Any = None


class _Step(Struct, gc=False):
    source: str
    step_id: Any = None
    timestamp: Any = None
    message: Any = None
    model_name: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    metrics: _Metrics | None = None
    is_copied_context: bool | None = None
    extra: _Extra | None = None


class _Agent(Struct, gc=False):
    name: str | None = None
    version: Any = None
    model_name: str | None = None
    extra: _Extra | None = None


class _DocumentIds(Struct, gc=False):
    session_id: Any = None
    trajectory_id: Any = None


class _Document(_DocumentIds, gc=False):
    """A trajectory, or a Harbor result if `trial_name` is set."""

    steps: list[_Step] | None = None
    agent: _Agent | None = None
    final_metrics: Json | None = None
    subagent_trajectories: list[_Document] | None = None
    trial_name: Any = None


class _Trial(Struct):
    parent_run_id: str | None = None
    documents: list[tuple[_Document, str, int]] = []
    fields: Json = {}
    result_location: tuple[str, int] = ("", 0)


_DOCUMENT, _NAMES = Decoder(_Document, strict=False), Decoder(_DocumentIds)
_NO_EXTRA = _Extra()
_CONTINUATION = re.compile(r"-cont-\d{1,9}$")
_ERROR_LINE = "[error] tool reported failure"
_CONVERTER_NOTE = re.compile(r"\n\[(?:stdout\]\n|stderr\]\n|metadata\] )")  # repeats the result


class AtifReader(Reader):
    format = "atif"
    max_record_bytes = limits.MAX_DOCUMENT_BYTES

    _trials: dict[str, _Trial] = {}

    def matches_record(self, keys: Keys) -> bool:
        if "schema_version" in keys:
            return bytes(keys["schema_version"]).upper().startswith(b'"ATIF')
        return "trial_name" in keys and ("verifier_result" in keys or "exception_info" in keys)

    def read_record(self, record: bytes, file: str, line: int) -> None:
        document = decode_json(_DOCUMENT, record)
        if document.steps is not None:
            trial = self._add_document(document, _get_explicit_id(document) or hash_content(document), None, file, line)
        elif name := to_label(document.trial_name):
            fields = _extract_result_fields(decode_json(OBJECT, record))
            trial = self._trials.setdefault(self._read_sibling_trajectory_id(file) or name, _Trial())
            trial.fields, trial.result_location = fields | trial.fields, (file, line)
        else:
            raise ValueError("the trajectory has no steps")
        if self.source.fields:
            trial.fields |= extract_mapped_fields(decode_json(OBJECT, record), self.source)

    def _add_document(self, document: _Document, run_id: str, parent: str | None, file: str, line: int) -> _Trial:
        trial = self._trials.setdefault(run_id, _Trial())
        trial.parent_run_id = parent or to_label(_get_agent_extra(document).parent_session_id)
        trial.documents.append((document, file, line))
        for index, inner in enumerate(document.subagent_trajectories or ()):
            self._add_document(inner, f"{run_id}/{to_label(inner.trajectory_id) or index}", run_id, file, line)
        return trial

    def _read_sibling_trajectory_id(self, result_file: str) -> str | None:
        """Return the run id of `agent/trajectory.json` in the directory of `result_file`, or None."""
        directory, _, suffix = result_file.rpartition("result.json")
        try:
            with open_file(f"{directory}agent/trajectory.json{suffix}" if directory else "") as file:
                text = read_document(decode_stream(file, self.source.encoding))
            return _get_explicit_id(decode_json(_NAMES, text)) or hash_content(decode_json(_DOCUMENT, text))
        except FileNotFoundError, NotADirectoryError, ValueError, limits.UnreadableFileError:
            return None

    def flush_runs(self) -> Iterator[PendingRun]:
        for run_id, trial in self._trials.items():
            trial.documents.sort(key=lambda entry: to_count(_get_agent_extra(entry[0]).continuation_index))
            file, line = trial.documents[0][1:] if trial.documents else trial.result_location
            yield file, line, partial(self._build_run, run_id, trial)

    def _build_run(self, run_id: str, trial: _Trial) -> Run:
        run = Run(run_id=run_id, parent_run_id=trial.parent_run_id, is_partial=True)
        conversation, seen = Conversation(run), dict[object, int]()
        fill_run(run, trial.fields, self.source)
        times = [run.started_at, run.ended_at]
        for index, (document, _, _) in enumerate(trial.documents):
            agent, totals = document.agent or _Agent(), document.final_metrics or {}
            run.agent, run.model = run.agent or agent.name, run.model or agent.model_name
            run.agent_version = run.agent_version or to_label(agent.version)
            run.input_tokens = run.input_tokens or to_count(totals.get("total_prompt_tokens")) or None
            run.output_tokens = run.output_tokens or to_count(totals.get("total_completion_tokens")) or None
            for step in document.steps or ():
                key = len(trial.documents) > 1 and repr((step.step_id, step.timestamp, step.message, step.tool_calls))
                if not step.is_copied_context and seen.setdefault(key, index) == index:
                    conversation.time = parse_time(step.timestamp, self.source)
                    times.append(conversation.time)
                    _add_step(conversation, step)
        set_time_range(run, times)
        if run.requests:
            run.input_tokens = run.output_tokens = None
        return run


def _get_agent_extra(document: _Document) -> _Extra:
    return (document.agent and document.agent.extra) or _NO_EXTRA


def _get_explicit_id(document: _DocumentIds) -> str | None:
    explicit_id = to_label(document.session_id) or to_label(document.trajectory_id)
    return _CONTINUATION.sub("", explicit_id) if explicit_id and not explicit_id.isdigit() else None


def _extract_result_fields(result: Json) -> Json:
    rewards = to_object(to_object(result.get("verifier_result")).get("rewards"))
    reward = rewards.get("reward", next(iter(rewards.values())) if len(rewards) == 1 else None)
    exception, agent = to_object(result.get("exception_info")), to_object(result.get("agent_info"))
    fields = {
        "task_id": result.get("task_name"),
        "agent": agent.get("name"),
        "agent_version": agent.get("version"),
        "model": to_object(agent.get("model_info")).get("name"),
        "started_at": result.get("started_at"),
        "ended_at": result.get("finished_at"),
        "status": "failure" if reward is None and exception else reward,
    }
    if reward != 1:  # a timeout can occur after the task is solved
        fields |= {"error_type": exception.get("exception_type"), "error": exception.get("exception_message")}
    return {name: value for name, value in fields.items() if value is not None}


def _add_step(conversation: Conversation, step: _Step) -> None:
    run, extra = conversation.run, step.extra or _NO_EXTRA
    run.cwd, run.model = run.cwd or to_label(extra.cwd), run.model or step.model_name
    if step.source == "agent":
        conversation.add_assistant_turn(to_text(step.message))
    elif step.source == "user" and not run.parent_run_id and not extra.is_sidechain:
        conversation.add_user_turn(to_text(step.message))
    if step.tool_calls:
        calls = [conversation.add_call(None, call.function_name, call.arguments) for call in step.tool_calls]
        by_id = {to_label(logged.tool_call_id): call for logged, call in zip(step.tool_calls, calls, strict=True)}
        results = (step.observation and step.observation.results) or []
        for index, result in enumerate(results):
            # Without `source_call_id`, match by index if the counts are equal, else use the last call.
            fallback_call = calls[index if len(results) == len(calls) else -1]
            call = by_id.get(to_label(result.source_call_id) or "", fallback_call)
            call.output, flag = to_text(result.content), (result.extra or _NO_EXTRA).tool_result_is_error
            flag = extra.tool_result_is_error if flag is None and len(calls) == 1 else flag
            call.is_error = True if call.output.endswith(_ERROR_LINE) else flag if type(flag) is bool else None
            _unwrap_output(call, run.agent)
    if (metrics := step.metrics) and (metrics.prompt_tokens or metrics.completion_tokens):
        details = metrics.extra if type(metrics.extra) is dict else {}
        counts = metrics.prompt_tokens, metrics.completion_tokens, metrics.cached_tokens
        request = build_request((*counts, details.get("cache_creation_input_tokens", 0)), step.model_name or run.model)
        request.cache_write_1h_tokens = count_1h_cache_writes(details.get("cache_creation"))
        run.requests.append(request)


def _unwrap_output(call: ToolCall, agent: str | None) -> None:
    call.output = call.output.removesuffix(_ERROR_LINE).rstrip("\n") if call.is_error else call.output
    if agent == "claude-code":
        if note := _CONVERTER_NOTE.search(call.output):
            call.output = call.output[: note.start()].rstrip("\n")
        unwrap_claude_code_output(call)
    elif agent == "codex" and "Process running with session" not in call.output:  # `merge_polls` needs that header
        unwrap_codex_output(call)
    elif agent == "gemini-cli":
        unwrap_gemini_output(call)
