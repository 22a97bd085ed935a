"""Reads Cursor's agent transcripts, which contain prompts and calls but no results, ids or token counts."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from curator_batch.readers.normalization.conversation import Conversation
from curator_batch.readers.normalization.decoding import OBJECT, decode_json
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.values import Json, hash_content, to_object, to_object_list, to_text
from curator_batch.readers.reader import Keys, PendingRun, Reader
from curator_batch.readers.run import Run, ToolCall

_PROJECT_SLUG = re.compile(r"/([^/]+)/agent-transcripts/")
_SESSION_ID = re.compile(r"(?:/([^/]+)/subagents)?/([0-9a-f]{8}-[0-9a-f-]{27})[^/]*$")
_TIMESTAMP = re.compile(r"\s*<timestamp>([^<(]{1,60})(?:\(UTC([+-][\d:]{1,5})?\))?</timestamp>")
_PATH_KEYS = ("working_directory", "target_directory", "path")


class CursorReader(Reader):
    format = "cursor"

    _messages: dict[str, list[tuple[int, Json]]] = {}  # by file

    def matches_record(self, keys: Keys) -> bool:
        return keys.keys() == {"role", "message"} and b'"content"' in bytes(keys["message"])

    def read_record(self, record: bytes, file: str, line: int) -> None:
        entry = decode_json(OBJECT, record)
        if "content" in to_object(entry.get("message")):
            self._messages.setdefault(file, []).append((line, entry))
        elif "type" not in entry:  # such as `turn_ended`
            raise ValueError("the record has no message.content")

    def flush_runs(self) -> Iterator[PendingRun]:
        for file, messages in self._messages.items():
            yield file, messages[0][0], partial(self._build_run, file, messages)

    def _build_run(self, file: str, messages: list[tuple[int, Json]]) -> Run:
        path = file.replace("\\", "/")
        run = Run(run_id="", agent=self.format)
        if match := _SESSION_ID.search(path):
            run.parent_run_id, run.run_id = match.groups()
        else:
            run.run_id = hash_content([entry for _, entry in messages])
        conversation = Conversation(run, is_coding_agent=True)
        for line, entry in messages:
            content = to_object(entry["message"])["content"]
            for block in to_object_list(content) or [{"text": content}]:
                if "name" in block or "input" in block:
                    conversation.add_call("", to_text(block.get("name")), block.get("input"), line)
                elif to_text(entry.get("role")).lower() == "user":
                    self._add_prompt(conversation, to_text(block.get("text")), line)
                else:
                    conversation.add_assistant_turn(to_text(block.get("text")), line)
        if slug := _PROJECT_SLUG.search(path):
            run.cwd, run.directory_hash = _find_directory(run, slug[1]), hashlib.sha256(slug[1].encode()).hexdigest()
        return run

    def _add_prompt(self, conversation: Conversation, text: str, line: int) -> None:
        run = conversation.run
        if timestamp := _TIMESTAMP.match(text):
            text = text[timestamp.end() :]
            with suppress(ValueError):  # the notation follows the user's locale
                run.ended_at = parse_time(timestamp[1] + (timestamp[2] or ""), self.source)
                run.started_at = run.started_at or run.ended_at
        if "<user_query>" in text:
            text = text.partition("<user_query>")[2].rpartition("</user_query>")[0]
        if not run.parent_run_id:
            conversation.add_user_turn(text, line)


def _find_directory(run: Run, slug: str) -> str | None:
    """Return the prefix of a path argument in `run` that matches `slug`, a path with its punctuation as hyphens."""
    names = (re.escape(name) for name in slug[:300].split("-") if name)
    directory = re.compile(rf"/?{'[^a-z0-9]+'.join(names)}(?=[/\\]|$)", re.I)
    paths = (to_object(event.input).get(key) for event in run.events if type(event) is ToolCall for key in _PATH_KEYS)
    return next((match[0] for path in paths if type(path) is str and (match := directory.match(path))), None)
