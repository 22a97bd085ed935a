"""Distinguishes the runs of table exports whose `run_id` is a counter that restarts each day."""

import re
from datetime import date, datetime
from zoneinfo import ZoneInfo

from curator_batch.keys import compute_hex_digest
from curator_batch.readers.run import Run, ToolCall
from curator_batch.settings.sources import Source

COUNTER_ID = re.compile(r"\D{0,20}\d{1,6}(?:\.0)?")  # pandas writes an integer column with gaps as floats
_DATE_IN_PATH = re.compile(r"(?<!\d)20\d\d[-_/.]?[01]\d[-_/.]?[0-3]\d")


def get_id_namespace(run: Run, source: Source) -> str | None:
    """Return a date or content hash that makes a counter `run.run_id` unique, or None if it needs no namespace.

    Undated daily files may also be cumulative exports, so their rows are distinguished by content.
    """
    if not COUNTER_ID.fullmatch(run.run_id):
        return None
    if run.started_at:
        return get_local_date(run.started_at, source).isoformat()
    if not _DATE_IN_PATH.search(run.source_file):
        return None
    calls = [(event.name, event.input, event.output) for event in run.events if type(event) is ToolCall]
    labels = (run.user, run.agent, run.task_id, run.workflow, run.outcome, run.error_type, run.error)
    return compute_hex_digest(labels, run.ended_at, run.input_tokens, run.output_tokens, calls)


def get_local_date(time: datetime, source: Source) -> date:
    return time.astimezone(ZoneInfo(source.time_zone)).date()
