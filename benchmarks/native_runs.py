"""A seeded generator of native runs, in which distinct tools, messages and workflows grow with the runs."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from random import Random
from typing import Any

import orjson

FIRST_DAY = datetime(2026, 9, 1, tzinfo=UTC)
PROJECT_COUNT = 100
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]
VERBS = ("update", "cancel", "create", "send", "approve", "close")
ERROR_PHRASES = ("is locked by", "has no", "is older than", "was refused by", "exceeds the limit of", "is missing from")
COMMANDS = ("ruff check .", "pytest -q", "npm test", "go test ./...", "make build", "git status", "cargo clippy")


def generate_runs(first: int, count: int, padding: int = 0, *, is_one_project: bool = False) -> Iterator[bytes]:
    """Yield `count` JSON lines, each determined by its run number. `padding` bytes are added to one tool result."""
    for number in range(first, first + count):
        yield orjson.dumps(
            _build_run(number, Random(number), padding, is_one_project), option=orjson.OPT_APPEND_NEWLINE
        )


def write_files(directory: Path, lines: Iterator[bytes], per_file: int, prefix: str = "runs") -> Path:
    for number, first in enumerate(lines):
        path = directory / f"{number // 1000}" / f"{prefix}-{number}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            file.write(first)
            file.writelines(islice(lines, per_file - 1))
    return directory


def _build_run(number: int, random: Random, padding: int, is_one_project: bool) -> dict[str, Any]:
    # Popular jobs stay popular, and new ones keep appearing: about one for every 200 runs.
    job = int(math.exp(random.random() * math.log(10 + number / 200)))
    job, is_coding = (1, True) if is_one_project else (job, random.random() < 0.2)
    events = (
        _build_coding_events(random, job, padding)
        if is_coding
        else _build_business_events(random, number, job, padding)
    )
    return {
        "run_id": f"run-{number}",
        "started_at": FIRST_DAY + timedelta(seconds=random.randrange(80 * 86400)),
        "company": "example",
        "department": "engineering" if is_coding else f"team-{job % 9}",
        "project": _build_word(job % PROJECT_COUNT) if is_coding else None,
        "agent": f"agent-{job % 3}",
        "user": f"user-{random.randrange(2000)}",
        "model": random.choice(("gpt-4o", "claude-sonnet-4-5")),
        "outcome": "unknown" if is_coding else "failure" if events[-1].get("is_error") else "success",
        "input_tokens": random.randrange(2000, 60000),
        "output_tokens": random.randrange(100, 2000),
        "events": events,
    }


def _build_business_events(random: Random, number: int, job: int, padding: int) -> list[dict[str, Any]]:
    entity, verb = _build_word(job), VERBS[job % len(VERBS)]
    key, status = f"{entity[:3]}_{random.randrange(10**7)}", random.choices(("open", "closed"), (12, 1))[0]
    record = {"id": key, "status": status, "notes": "lorem ipsum " * (padding // 12)}
    events = [
        {"type": "user", "text": f"Please {verb} the {entity} of {_build_word(random.randrange(10**6))}"},
        _build_call(
            f"find_{entity}", {"name": _build_word(random.randrange(10**6))}, orjson.dumps({"id": key}).decode()
        ),
        _build_call(f"get_{entity}", {"id": key}, orjson.dumps(record).decode()),
    ]
    action, day = f"{verb}_{entity}", random.randrange(10, 28)
    if random.random() < 0.1:
        events.append(_build_call(action, {"id": key, "day": f"11/{day}/2026"}, f"Error: day of {key} is not valid"))
    if random.random() < 0.1:
        error_random = Random(int(math.exp(random.random() * math.log(10 + number))))
        words = _build_word(error_random.randrange(10**4)), _build_word(error_random.randrange(10**6))
        message = f"Error: {words[0]} {error_random.choice(ERROR_PHRASES)} {words[1]} ({day})"
        events.append(_build_call(action, {"id": key, "day": f"2026-11-{day}"}, message))
    result = "done" if status == "open" else f"Error: {entity} {key} cannot be changed"
    return [*events, _build_call(action, {"id": key, "day": f"2026-11-{day}"}, result)]


def _build_coding_events(random: Random, job: int, padding: int) -> list[dict[str, Any]]:
    path = f"src/{_build_word(random.randrange(5000))}.py"
    events = [
        {"type": "user", "text": f"Fix {_build_word(random.randrange(10**5))} in {path}"},
        _build_call("Read", {"file_path": path}, "x = 1\n" * (padding // 7)),
        _build_call("Edit", {"file_path": path, "old_string": "x = 1", "new_string": "x = 2"}, "ok"),
    ]
    if random.random() < 0.15:
        program = _build_word(job + 77)
        events.append(
            _build_call("Bash", {"command": f"{program} --check"}, f"bash: {program}: command not found", 127)
        )
    commands = [*Random(job).sample(COMMANDS, 2), f"make {_build_word(job)}"]
    return [*events, *(_build_call("Bash", {"command": command}, "ok", 0) for command in commands)]


def _build_call(name: str, arguments: dict[str, str], output: str, exit_code: int | None = None) -> dict[str, Any]:
    is_error = bool(exit_code) or output.startswith("Error")
    return {
        "type": "tool",
        "name": name,
        "input": arguments,
        "output": output,
        "is_error": is_error,
        "exit_code": exit_code,
    }


def _build_word(number: int) -> str:
    number += len(SYLLABLES)
    word = ""
    while number:
        number, syllable = divmod(number, len(SYLLABLES))
        word += SYLLABLES[syllable]
    return word
