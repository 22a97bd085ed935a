"""Reads sessions of the pi coding agent: a header, then one entry per line."""

import re
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.json import Decoder

from curator_batch.readers.chat.messages import ChatConversation
from curator_batch.readers.normalization.decoding import decode_json
from curator_batch.readers.normalization.times import parse_time, set_time_range
from curator_batch.readers.normalization.usage import build_request
from curator_batch.readers.normalization.values import get_unique_id, to_label, to_object
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Run


class _Entry(Struct, gc=False):
    type: str = ""
    id: Any = None
    timestamp: Any = None
    cwd: Any = None
    message: Any = None


_Lines = list[tuple[int, datetime | None, _Entry]]
_ENTRY = Decoder(_Entry)
_TOKEN_KEYS = ("input", "output", "cacheRead", "cacheWrite")
_FOOTER = re.compile(r"(?m)^Command exited with code (-?\d{1,10})\Z")


class PiReader(Reader):
    format = "pi"

    _sessions: list[tuple[str, _Lines]] = []

    def matches_record(self, keys: Keys) -> bool:
        return {"type", "id", "cwd"} <= keys.keys() and bytes(keys["type"]) == b'"session"'

    def read_record(self, record: bytes, file: str, line: int) -> None:
        entry = decode_json(_ENTRY, record)
        time = parse_time(entry.timestamp, self.source)
        if entry.type == "session":
            self._sessions.append((file, []))
        elif not self._sessions or self._sessions[-1][0] != file:
            raise ValueError("no session record precedes this record")
        self._sessions[-1][1].append((line, time, entry))

    def flush_runs(self) -> Iterator[PendingRun]:
        return ((file, lines[0][0], partial(self._build_run, lines)) for file, lines in self._sessions)

    def _build_run(self, lines: _Lines) -> Run:
        header = lines[0][2]
        run = Run(run_id=to_label(header.id) or "", agent=self.format, cwd=to_label(header.cwd))
        chat = ChatConversation(run)
        for line, chat.time, entry in lines:
            if message := to_object(entry.message):
                if "usage" in message and (usage := to_object(message.pop("usage"))):
                    model, uid = to_label(message.get("model")), f"{entry.id}:{entry.timestamp}" if entry.id else None
                    run.requests.append(build_request(map(usage.get, _TOKEN_KEYS), model, uid, excludes_cache=True))
                chat.add_messages([message], line)
        set_time_range(run, (time for _, time, _ in lines))
        run.model = next((request.model for request in run.requests if request.output_tokens), None)
        for id, call in chat.calls_by_id.items():
            call.uid = get_unique_id(id)  # a fork copies its parent's entries
            if call.is_error and (footer := _FOOTER.search(call.output)):
                call.output, call.exit_code = call.output[: footer.start()].rstrip("\n"), int(footer[1])
        return run
