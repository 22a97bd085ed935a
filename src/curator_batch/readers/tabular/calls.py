"""Reads tables with one row per tool call. A run's rows may be in any order and in several files."""

from collections.abc import Callable, Iterator
from datetime import date, datetime, timedelta
from functools import partial

from msgspec import Struct
from msgspec.json import encode
from xxhash import xxh3_64_intdigest

from curator_batch.readers.io.limits import MAX_BUFFERED_BYTES
from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.events import parse_call, parse_event
from curator_batch.readers.normalization.fields import extract_fields, fill_run, find_outcome, parse_integer
from curator_batch.readers.normalization.times import get_duration_ms, parse_time, set_time_range
from curator_batch.readers.normalization.values import Json, to_label, to_text
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Event, Run, ToolCall, UserTurn
from curator_batch.readers.tabular.id_namespace import COUNTER_ID, get_local_date
from curator_batch.readers.tabular.native import get_field_names, has_run_fields

_MAX_GAP = timedelta(hours=1)  # between the rows of one run that continues past midnight


class _Row(Struct, gc=False):
    file: str
    line: int
    step: int | None
    times: list[datetime]
    request: str
    event: Event | None


class _RunRows(Struct):
    run: Run
    rows: dict[tuple[int, int], _Row] = {}  # by content hash and occurrence number within the file
    repeats: dict[tuple[str, int], int] = {}


class CallTableReader(Reader):
    format = "calls"
    max_file_bytes = MAX_BUFFERED_BYTES

    _runs: dict[tuple[str, tuple[str | None, ...], date | None], _RunRows] = {}
    _start_dates: dict[str, tuple[date, datetime]] = {}  # by run id, with the time of its previous row
    _scopes: dict[str, tuple[str | None, ...]] = {}

    def matches_record(self, keys: Keys) -> bool:
        names = get_field_names(keys, self.source)
        has_call = "tool" in names or ("name" in names and not names.isdisjoint(("output", "is_error", "exit_code")))
        return has_run_fields(names) and "events" not in names and (has_call or {"type", "text"} <= names)

    def read_record(self, record: bytes, file: str, line: int) -> None:
        columns = decode_json(OBJECT, record)
        fields = extract_fields(columns, self.source)
        if not (run_id := to_label(fields.get("run_id") or fields.get("id"))):
            raise ValueError("the row has no run_id")
        start, end = fields.pop("started_at", None), fields.pop("ended_at", None)
        times = list(filter(None, (parse_time(start, self.source), parse_time(end, self.source))))
        step, request = parse_integer(fields.get("step"), "step"), to_text(fields.get("request"))
        row = _Row(file, line, step, times, request, self._parse_row_event(columns, fields))
        key = run_id, self._resolve_scope(run_id, fields), self._resolve_start_date(run_id, times)
        run_rows = self._runs.get(key) or _RunRows(Run(run_id=run_id, source_file=file, source_line=line))
        fill_run(run_rows.run, fields, self.source)
        content = xxh3_64_intdigest(encode((step, times, row.event)))
        repeat = run_rows.repeats[file, content] = run_rows.repeats.get((file, content), 0) + 1
        run_rows.rows.setdefault((content, repeat), row)
        self._runs[key] = run_rows

    def _parse_row_event(self, columns: Json, fields: Json) -> Event | None:
        """Return the event in the row `columns`, and remove the call's `status` and `error` from the run's `fields`."""
        if "tool" not in fields and "name" not in fields:
            return parse_event(columns) if "type" in fields else None
        call, status = parse_call(fields), fields.pop("status", None)
        if outcome := status is not None and find_outcome(status, self.source):
            call.is_error = outcome == "failure" if call.is_error is None else call.is_error
        elif not call.output:  # a column named `result`
            call.output = to_text(status)
        # If the row has both `outcome` and `output`, `error` is a run-level field.
        if call.is_error is not False and not ("outcome" in fields and call.output) and fields.get("error"):
            call.output, call.is_error = "\n".join(filter(None, (call.output, to_text(fields.pop("error"))))), True
        return call

    def _resolve_scope(self, run_id: str, fields: Json) -> tuple[str | None, ...]:
        """Return the company and department from `fields`, or from an earlier row of `run_id` if both are omitted."""
        scope = (to_label(fields.get("company")), to_label(fields.get("department")))
        if any(scope) or run_id not in self._scopes:
            self._scopes[run_id] = scope
        return self._scopes[run_id]

    def _resolve_start_date(self, run_id: str, times: list[datetime]) -> date | None:
        """Return the start date that distinguishes runs with the counter `run_id`; unchanged if `times` is empty."""
        start_date, previous_time = self._start_dates.get(run_id, (None, None))
        if times and COUNTER_ID.fullmatch(run_id):
            if not start_date or not previous_time or abs(times[0] - previous_time) > _MAX_GAP:
                start_date = get_local_date(times[0], self.source)
            self._start_dates[run_id] = start_date, times[-1]
        return start_date

    def filter_runs(self, run_id_filter: Callable[[str], bool]) -> None:
        self._runs = {key: run_rows for key, run_rows in self._runs.items() if run_id_filter(key[0])}

    def flush_runs(self) -> Iterator[PendingRun]:
        for key in list(self._runs):
            run, rows = (run_rows := self._runs.pop(key)).run, list(run_rows.rows.values())
            yield run.source_file, run.source_line, partial(_add_row_events, run, rows)


def _add_row_events(run: Run, rows: list[_Row]) -> Run:
    if all(row.step is not None for row in rows):
        rows.sort(key=lambda row: row.step or 0)
    elif all(row.times for row in rows):
        rows.sort(key=lambda row: row.times[0])
    # Times that are equal in every row are those of the run, not of its calls.
    has_call_times = len({tuple(row.times) for row in rows}) > 1
    request = ""
    for row in rows:
        line = row.line if row.file == run.source_file else 0
        if row.request and row.request != request:
            request = row.request
            run.events.append(UserTurn(text=request, line=line))
        if type(row.event) is ToolCall and row.times and has_call_times:
            row.event.started_at = row.times[0]
            if len(row.times) > 1 and row.event.duration_ms is None:
                row.event.duration_ms = get_duration_ms(*row.times)
        if row.event:
            row.event.line = line
            run.events.append(row.event)
    set_time_range(run, (time for row in rows for time in row.times))
    run.is_partial = True
    return run
