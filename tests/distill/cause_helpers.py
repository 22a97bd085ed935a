"""Extracts causes from constructed runs, without a sweep."""

import msgspec

from curator_batch.distill.facts import Distiller
from curator_batch.readers.run import Run
from curator_batch.settings import Settings
from tests.logs import call

_distiller = Distiller(Settings(), b"secret")


def get_cause(*events, cwd=None):
    """Return the cause of the last call of a run with `events`."""
    run = msgspec.convert({"run_id": "1", "events": events}, Run)
    run.cwd = cwd
    return _distiller.build_transcript(run).calls[-1].cause


def make_failed_call(message, arguments=None, tool="book_room"):
    return call(tool, arguments, message, is_error=True)
