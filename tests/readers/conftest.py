from itertools import count
from typing import NamedTuple

import pytest

from curator_batch.readers.io.files import FileSegment
from curator_batch.readers.reading import RunReader
from curator_batch.readers.run import Reject, Run, ToolCall, UserTurn
from curator_batch.settings.sources import Source
from tests.readers.writers import save_files


class ReadResult(NamedTuple):
    runs: list
    rejects: list
    reader: RunReader

    @property
    def run(self):
        assert not self.rejects
        [run] = self.runs
        return run

    @property
    def calls(self):
        return [event for run in self.runs for event in run.events if isinstance(event, ToolCall)]

    @property
    def turns(self):
        return [event.text for run in self.runs for event in run.events if isinstance(event, UserTurn)]

    @property
    def turns_and_calls(self):
        """The user turns and calls, restricted to the fields that every format supports."""
        return sorted(self.turns), sorted((call.name, repr(call.input), call.output) for call in self.calls)

    @property
    def reason(self):
        [reject] = self.rejects
        return reject.reason


@pytest.fixture
def read_logs(tmp_path):
    """Return a function that reads `files` (content, or contents by name) with the source `settings`."""
    directory_numbers = count()

    def read_logs(files, **settings):
        paths = save_files(
            tmp_path / f"{next(directory_numbers)}", files if isinstance(files, dict) else {"log.jsonl": files}
        )
        reader = RunReader(
            [FileSegment(str(path)) for path in sorted(paths)], Source(name="logs", path="logs", **settings)
        )
        items = list(reader)
        return ReadResult(*([item for item in items if isinstance(item, kind)] for kind in (Run, Reject)), reader)

    return read_logs
