"""Rereads stored runs from their log files."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from curator_batch.distill.facts import Distiller
from curator_batch.distill.run_facts import get_run_key
from curator_batch.distill.transcript import Transcript
from curator_batch.evidence.line_index import is_large_json_lines, read_lines
from curator_batch.ingest.scope_names import ScopeNames, Tenant
from curator_batch.paths import matches_source_path, to_absolute_path
from curator_batch.readers.io.streams import FileSegment
from curator_batch.readers.reading import RunReader, detect_splittable_format
from curator_batch.readers.run import Run
from curator_batch.settings import Settings
from curator_batch.settings.sources import Source

_CONTEXT_LINES = 300  # on each side of a call, in a large file whose runs span many lines


class LogReader(NamedTuple):
    """Reads `path` with the sweep's source settings. `company` and `department` are those of its stored runs."""

    settings: Settings
    path: str
    company: str | None
    department: str | None

    @property
    def source(self) -> Source:
        enclosing = [
            source for source in self.settings.sources if matches_source_path(self.path, to_absolute_path(source.path))
        ]
        source = max(enclosing, key=lambda source: len(source.path), default=Source(name=self.path, path=self.path))
        return source.model_copy(update={"company": self.company, "department": self.department})

    def read_runs(
        self, references: Collection[tuple[str, int]], *, needs_whole_runs: bool = False
    ) -> Iterator[tuple[tuple[str, int], Transcript]]:
        """Yield each (`run_key`, line) of `references` that the file still holds, with its transcript.

        Raises OSError if the file cannot be read. The transcripts are not redacted.
        """
        distiller, source = Distiller(self.settings, b""), self.source
        scope_names = ScopeNames([Tenant(self.company, self.department)])
        for segment, segment_references in self._select_segments(references, needs_whole_runs):
            run_keys = {run_key for run_key, _ in segment_references}
            runs = (run for run in RunReader([segment], source) if isinstance(run, Run))
            found: dict[str, list[Run]] = {}
            for run in runs:
                run.company, run.department = scope_names.canonicalize(run.company, run.department)
                if (run_key := _format_run_key(run)) in run_keys:
                    found.setdefault(run_key, []).append(run)
            transcripts: dict[tuple[str, int], Transcript] = {}
            for run_key, line in segment_references:
                if versions := found.get(run_key):
                    run = next((version for version in versions if version.source_line == line), versions[-1])
                    if (key := (run_key, run.source_line)) not in transcripts:
                        transcripts[key] = distiller.build_transcript(run)
                    yield (run_key, line), transcripts[key]

    def _select_segments(
        self, references: Collection[tuple[str, int]], needs_whole_runs: bool
    ) -> Iterator[tuple[FileSegment, Collection[tuple[str, int]]]]:
        home, path = self.settings.home_paths, self.path
        is_large = is_large_json_lines(path)
        if is_large and detect_splittable_format(path, self.source):
            for run_key, line in references:
                yield FileSegment(path, first_line=line, content=read_lines(home, path, line, 1)), [(run_key, line)]
        elif is_large and not needs_whole_runs:
            header = read_lines(home, path, 1, 1)  # some formats name the run only here
            for run_key, line in references:
                first_line = max(line - _CONTEXT_LINES, 2)
                content = header + read_lines(home, path, first_line, 2 * _CONTEXT_LINES)
                yield FileSegment(path, first_line=first_line - 1, content=content), [(run_key, line)]
        else:
            yield FileSegment(path), references


def _format_run_key(run: Run) -> str:
    """Return the `run_key` of the analyst tables, as the SQL macro `hex_key` writes it."""
    return f"{get_run_key(run) | 1 << 62:X}"
