"""Reads and distils the files of one task."""

from typing import NamedTuple

from curator_batch.cards import CURATION_REQUEST_HEADING
from curator_batch.distill.columns import FactBatcher
from curator_batch.distill.fact import Fact
from curator_batch.distill.facts import Distiller
from curator_batch.distill.run_facts import get_parent_key, get_run_key
from curator_batch.ingest.scope_names import fold_case
from curator_batch.ingest.tasks import FileInput, JoinInput, Task, TaskResult
from curator_batch.keys import hash_key, hash_user_key
from curator_batch.readers.io.files import FileSegment, hash_file
from curator_batch.readers.reading import RunReader
from curator_batch.readers.run import Run, UserTurn
from curator_batch.settings.sources import Source

# Distilling in batches is about 20% faster than one run at a time.
RUNS_PER_BATCH = 256
BYTES_PER_BATCH = 32 << 20
_MIN_UNIQUE_ID_LENGTH = 16


class VersionFact(Fact):
    table = "run_versions"

    file_key: int
    join_key: int | None
    is_joined: bool
    is_fragment: bool
    record_key: int
    origin_key: int | None


class JoinedFileFact(Fact):
    table = "joined_files"

    file_key: int


class RejectFact(Fact):
    table = "reject_facts"

    file_key: int
    source_line: int
    reason: str


class ForgottenKeyFact(Fact):
    table = "new_forgotten_keys"

    key: int


class SegmentFact(Fact):
    table = "read_segments"

    file_key: int
    content_hash: str | None
    format: str | None
    skipped_reason: str | None
    is_unchanged: bool
    has_forgotten_runs: bool


class _BufferedRun(NamedTuple):
    run: Run
    version: VersionFact
    joined_file_keys: list[int]


def run_task(task: Task) -> TaskResult:
    worker = _Worker(task)
    for task_input in task.inputs:
        if isinstance(task_input, FileInput):
            worker.read_file(task_input)
        else:
            worker.read_join(task_input)
    worker.flush_buffer()
    return TaskResult(sum(task_input.size for task_input in task.inputs), worker.batches.finish())


class _Worker:
    def __init__(self, task: Task) -> None:
        self._task = task
        self._distiller = Distiller(task.settings, task.secret)
        self.batches = FactBatcher(task.first_key)
        self._buffer: list[_BufferedRun] = []
        self._buffered_bytes = 0

    def read_file(self, file: FileInput) -> None:
        reader, content_hash = RunReader([file.segment], file.source), file.content_hash
        is_unchanged = has_forgotten_runs = False
        try:
            if not content_hash:
                content_hash, segment = hash_file(file.segment.path)
                reader.segments = [segment]
            is_unchanged, previous_size = content_hash == file.known_hash, 0
            for item in () if is_unchanged else reader:
                if isinstance(item, Run):
                    self._buffered_bytes += reader.size - previous_size
                    previous_size = reader.size
                    has_forgotten_runs |= not self._buffer_run(item, reader, file.file_key, [])
                else:
                    self._add_fact(file.source, RejectFact(file.file_key, item.source_line, item.reason))
        except OSError as error:
            content_hash = None
            self._add_read_error(file.source, file.file_key, error)
        segment_fact = SegmentFact(
            file.file_key, content_hash, reader.format, reader.skipped_reason, is_unchanged, has_forgotten_runs
        )
        self._add_fact(file.source, segment_fact)

    def read_join(self, join: JoinInput) -> None:
        """Read the files of `join` together. Rejects are ignored: each file reported them when it was read alone."""
        reader, file_keys = RunReader(list(map(FileSegment, join.file_keys)), join.source), [*join.file_keys.values()]
        reader.run_id_filter = lambda run_id: hash_key(run_id.strip()) in join.name_keys
        self._buffered_bytes += join.size
        try:
            for item in reader:
                if isinstance(item, Run) and _get_join_key(item, reader) in join.join_keys:
                    self._buffer_run(item, reader, join.file_keys.get(item.source_file, min(file_keys)), file_keys)
        except OSError as error:
            self._add_read_error(join.source, min(file_keys), error)

    def flush_buffer(self) -> None:
        self._distill_runs(self._buffer)
        self._buffer, self._buffered_bytes = [], 0

    def _buffer_run(self, run: Run, reader: RunReader, file_key: int, joined_file_keys: list[int]) -> bool:
        """Buffer `run` for distillation, or reject it if it is a curation run. Return False if it was forgotten."""
        if _is_curation_run(run):
            reason = "the run answers an evidence pack, so it is no evidence itself"
            self._add_fact(reader.source, RejectFact(file_key, run.source_line, reason))
            return True
        version = VersionFact(
            file_key,
            _get_join_key(run, reader),
            bool(joined_file_keys),
            run.is_fragment,
            hash_key(run.run_id, *filter(None, [run.id_namespace])),
            _get_origin_key(run, reader.source),
        )
        run.company, run.department = self._task.scope_names.canonicalize(run.company, run.department)
        if self._task.forgotten_keys and self._is_forgotten(run, version):
            # The run's sub-agents and other fragments may name neither the user nor the forgotten parent.
            for key in {get_run_key(run), version.join_key or get_run_key(run)} - self._task.forgotten_keys:
                self._add_fact(reader.source, ForgottenKeyFact(key))
            return False
        self._buffer.append(_BufferedRun(run, version, joined_file_keys))
        if len(self._buffer) >= RUNS_PER_BATCH or self._buffered_bytes > BYTES_PER_BATCH:
            self.flush_buffer()
        return True

    def _is_forgotten(self, run: Run, version: VersionFact) -> bool:
        keys = (
            get_run_key(run),
            hash_key(run.company, run.department, run.run_id),  # as stored by format 1, which had no id namespaces
            get_parent_key(run),
            version.join_key,
            version.origin_key,
            hash_user_key(self._distiller.get_user_key(run)),
        )
        return not self._task.forgotten_keys.isdisjoint(keys)

    def _distill_runs(self, buffered_runs: list[_BufferedRun]) -> None:
        try:
            facts_by_run = self._distiller.distill_runs([buffered.run for buffered in buffered_runs])
        except Exception as error:  # one malformed run must not abort the sweep or its batch
            if len(buffered_runs) > 1:
                for buffered in buffered_runs:
                    self._distill_runs([buffered])
                return
            [(run, version, _)] = buffered_runs
            reason = f"the run could not be distilled: {type(error).__name__}"
            self._add_fact(run, RejectFact(version.file_key, run.source_line, reason))
            return
        for (run, version, joined_file_keys), facts in zip(buffered_runs, facts_by_run, strict=True):
            facts += version, *map(JoinedFileFact, joined_file_keys)
            self.batches.add(facts, self._distiller.get_redactor(run.company, run.department))

    def _add_read_error(self, source: Source, file_key: int, error: OSError) -> None:
        self._add_fact(source, RejectFact(file_key, 0, f"the file could not be read: {error.strerror or error}"))

    def _add_fact(self, owner: Source | Run, fact: Fact) -> None:
        self.batches.add([fact], self._distiller.get_redactor(owner.company, owner.department))


def _get_join_key(run: Run, reader: RunReader) -> int | None:
    """Return the key that joins fragments of `run`, or None. It uses `reader`'s scope, as a fragment may lack one."""
    if not run.is_partial:
        return None
    namespace = filter(None, [run.id_namespace])
    return hash_key(reader.source.company, reader.source.department, reader.format, run.run_id, *namespace)


def _get_origin_key(run: Run, source: Source) -> int | None:
    """Return a key for `run` that is independent of the default scope of `source`, or None if it may not be unique."""
    if not run.started_at and len(run.run_id) < _MIN_UNIQUE_ID_LENGTH:
        return None
    logged_scope = fold_case(
        None if run.company == source.company else run.company,
        None if run.department == source.department else run.department,
    )
    return hash_key("origin", *logged_scope, run.run_id, run.user, run.started_at and run.started_at.timestamp())


def _is_curation_run(run: Run) -> bool:
    first_turn = next((event for event in run.events[:3] if type(event) is UserTurn), None)
    return first_turn is not None and first_turn.text.startswith(CURATION_REQUEST_HEADING)
