"""Reports the runs and facts that a sweep would read and store, for `curator inspect`."""

from collections import Counter
from typing import Any

from msgspec.structs import asdict

from curator_batch.distill.columns import to_arrow_table
from curator_batch.distill.facts import Distiller
from curator_batch.readers.io.files import FileSegment
from curator_batch.readers.reading import RunReader
from curator_batch.readers.run import Run
from curator_batch.settings.sources import Source

COUNTS = ("runs", "user_turns", "calls", "failures", "rejects")
_SHOWN_REJECTS = 20


class Inspection:
    """Parses log files one at a time, like a sweep, and keeps the redacted facts of up to `max_run_count` runs."""

    def __init__(self, source: Source, distiller: Distiller, max_run_count: int) -> None:
        self._source, self._distiller, self._max_run_count = source, distiller, max_run_count
        self.redact = distiller.get_redactor(source.company, source.department)
        self.stored: list[dict[str, list[dict[str, Any]]]] = []

    def describe(self, path: str) -> dict[str, Any]:
        reading, counts, rejects = RunReader([FileSegment(path)], self._source), Counter[str](), []
        try:
            for item in reading:
                if isinstance(item, Run):
                    counts.update(self._inspect_run(item))
                else:
                    rejects.append((item.source_line, item.reason))
        except OSError as error:
            rejects.append((0, f"the file could not be read: {error.strerror or error}"))
        counts["rejects"] = len(rejects)
        return {
            "file": self.redact(path),
            "format": reading.format,
            "layout": reading.layout,
            **{name: counts[name] for name in COUNTS},
            "skipped_reason": reading.skipped_reason,
            "first_rejects": [{"line": line, "reason": self.redact(why)} for line, why in rejects[:_SHOWN_REJECTS]],
        }

    def _inspect_run(self, run: Run) -> dict[str, int]:
        [facts] = self._distiller.distill_runs([run])
        if len(self.stored) < self._max_run_count:
            tables: dict[str, list[dict[str, Any]]] = {}
            for fact in facts:
                stored = to_arrow_table([fact], self._distiller.get_redactor(run.company, run.department))
                tables.setdefault(fact.table, []).extend(stored.to_pylist())
            self.stored.append(tables)
        run_facts = asdict(facts[0])
        return {
            "runs": 1,
            "user_turns": run_facts["turn_count"],
            "calls": run_facts["call_count"],
            "failures": run_facts["failure_count"],
        }
