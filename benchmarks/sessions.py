"""Expands real Claude Code sessions into a large corpus whose copies differ in ids, commands, errors and requests.

Published sessions have their payloads removed, so source code is added until a call takes `BYTES_PER_CALL`.
"""

import gzip
import re
import string
import sysconfig
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

import orjson

BYTES_PER_CALL = 16_000  # measured on 1.4 GB of real sessions with 86,000 calls
# Each payload's share of the added bytes, as in complete sessions.
RESULT_SHARE, INPUT_SHARE, METADATA_SHARE = 0.3, 0.1, 0.6
READ_WEIGHT = 8  # the size of a Read result relative to other results
_ID = re.compile(r'(?<=[0-9a-f]{8}-)[0-9a-f]{4}(?=-[0-9a-f]{4}-)|"(?:toolu|msg|req)_|"agentId":"')
_TOKEN = re.compile(r"[A-Za-z]{4,}|(?<![\w.])(?<!code )\d{2,6}\b")
_VARIED_KEYS = frozenset({"message", "content", "text", "input", "command", "file_path", "path", "pattern", "cwd"})

type Record = dict[str, Any]


def write_corpus(seed_directory: Path, output_directory: Path, call_count: int) -> None:
    sessions = [records for path in sorted(seed_directory.rglob("*.jsonl*")) if (records := _read_session(path))]
    if not (seed_calls := [block for records in sessions for block in _list_blocks(records, "tool_use")]):
        raise SystemExit(f"{seed_directory} holds no Claude Code session with tool calls")
    source_code = "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py")))
    # Words of file paths that are not general programming vocabulary are a project's own names.
    path_words = {word for call in seed_calls for word in _TOKEN.findall(str(call["input"].get("file_path", "")))}
    project_words = {word.lower() for word in path_words} - {*_TOKEN.findall(source_code.lower()), "claude"}
    seed_bytes = sum(len(orjson.dumps(records)) for records in sessions)
    padder = _Padder(source_code, seed_calls, max(BYTES_PER_CALL - seed_bytes // len(seed_calls), 0))
    for copy_index in count():
        (directory := output_directory / f"copy-{copy_index}").mkdir(parents=True)
        for session_index, records in enumerate(sessions):
            varied = [_vary_value(record, _build_token_replacer(project_words, copy_index)) for record in records]
            text = "".join(_replace_ids(orjson.dumps(record).decode(), copy_index) + "\n" for record in varied)
            copy = padder.pad_session([orjson.loads(line) for line in text.split("\n")[:-1]])
            (directory / f"{session_index}.jsonl").write_bytes(b"".join(orjson.dumps(row) + b"\n" for row in copy))
            if (call_count := call_count - len(list(_list_blocks(copy, "tool_use")))) <= 0:
                return


class _Padder:
    def __init__(self, source_code: str, calls: list[Record], bytes_per_call: int) -> None:
        self._source_code, self._random, self._bytes_per_call = source_code, Random(0), bytes_per_call
        self._mean_weight = sum(READ_WEIGHT if call["name"] == "Read" else 1 for call in calls) / len(calls)
        self._edit_share = sum(call["name"] == "Edit" for call in calls) / len(calls)

    def pad_session(self, records: list[Record]) -> list[Record]:
        tools = {}
        for record in records:
            for call in _list_blocks([record], "tool_use"):
                tools[call["id"]] = call["name"]
                for key in ("old_string", "new_string") if call["name"] == "Edit" else ():
                    call["input"][key] = self._sample_text(INPUT_SHARE / self._edit_share / 2)
            for result in _list_blocks([record], "tool_result"):
                record.setdefault("toolUseResult", {"content": self._sample_text(METADATA_SHARE)})
                if isinstance(result.get("content"), str) and not result.get("is_error"):
                    weight = READ_WEIGHT if tools.get(result["tool_use_id"]) == "Read" else 1
                    result["content"] = self._sample_text(RESULT_SHARE * weight / self._mean_weight) + result["content"]
        return records

    def _sample_text(self, share: float) -> str:
        start = self._random.randrange(len(self._source_code))
        return self._source_code[start : start + int(self._random.expovariate(1) * share * self._bytes_per_call)] + "\n"


def _read_session(path: Path) -> list[Record]:
    content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    return [record for line in content.splitlines() if b'"sessionId"' in line and (record := orjson.loads(line))]


def _list_blocks(records: list[Record], block_type: str) -> Iterator[Record]:
    for record in records:
        content = (record.get("message") or {}).get("content")
        yield from (block for block in content if block.get("type") == block_type) if type(content) is list else ()


def _build_token_replacer(project_words: set[str], copy_index: int) -> Callable[[re.Match[str]], str]:
    suffix = string.ascii_lowercase[copy_index % 26] * (1 + copy_index // 26)

    def replace_token(match: re.Match[str]) -> str:
        if match[0].isdigit():
            return str(int(match[0]) + 1000 * copy_index)
        return match[0] + suffix if match[0].lower() in project_words else match[0]

    return replace_token


def _vary_value(value: Any, replace_token: Callable[[re.Match[str]], str]) -> Any:
    if isinstance(value, dict):
        return {key: _vary_value(item, replace_token) if key in _VARIED_KEYS else item for key, item in value.items()}
    if isinstance(value, list):
        return [_vary_value(item, replace_token) for item in value]
    return _TOKEN.sub(replace_token, value) if isinstance(value, str) else value


def _replace_ids(line: str, copy_index: int) -> str:
    return _ID.sub(lambda match: (match[0] if match[0].startswith('"') else "") + f"{copy_index:04x}", line)
