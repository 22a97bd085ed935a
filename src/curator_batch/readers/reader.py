"""The interface of a format reader."""

from collections.abc import Callable, Iterable, Mapping
from typing import ClassVar

from msgspec import Raw, Struct

from curator_batch.readers.io.limits import MAX_RECORD_BYTES
from curator_batch.readers.run import Run
from curator_batch.settings.sources import Source

Keys = Mapping[str, Raw]  # a record's top-level keys and undecoded values
PendingRun = tuple[str, int, Callable[[], Run]]  # file, line and a builder that may raise ValueError


class Reader(Struct):
    """Consumes the records of one format in order. Raises ValueError for an invalid record.

    A subclass declares its buffers as fields. A run with no `source_file` gets the location of its record.
    """

    format: ClassVar[str]
    max_record_bytes: ClassVar[int] = MAX_RECORD_BYTES
    max_file_bytes: ClassVar[int] = 1 << 60
    has_whole_runs: ClassVar[bool] = False  # each record is a run, so a file can be split between records

    source: Source

    def matches_record(self, keys: Keys) -> bool:
        raise NotImplementedError

    def read_record(self, record: bytes, file: str, line: int) -> Run | None:
        """Return the run if `record` contains a whole run; otherwise buffer `record` for `flush_runs`."""
        raise NotImplementedError

    def filter_runs(self, run_id_filter: Callable[[str], bool]) -> None:
        """Drop buffered runs whose id fails `run_id_filter`. Only formats with many runs per file need this."""

    def flush_runs(self) -> Iterable[PendingRun]:
        """Return the file, line number and builder function of each run that `read_record` buffered."""
        return ()
