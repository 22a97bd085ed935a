import json

import pytest

from tests.logs import mistaken_run
from tests.readers import writers
from tests.readers.test_every_format import RUNS, TABLES, list_mutation_targets, parametrize_writers, parse_records
from tests.readers.writers import WRITERS, to_jsonl

KEYWORDS = {"type", "role", "source", "run_type", "gen_ai.operation.name", "openinference.span.kind", "mlflow.spanType"}
TYPO_FUNCTIONS = (
    str.swapcase,
    " {}.".format,
    lambda word: word[:-1],
    lambda word: chr(ord(word[0]) + 0xFEE0) + word[1:],
)


def list_keywords(records):
    for container, key in list_mutation_targets(records):
        if key in KEYWORDS:
            yield container, key
        elif key == "key" and container[key] in KEYWORDS:
            yield (container["value"], "stringValue") if isinstance(container["value"], dict) else (container, "value")


def is_same_call(call, other):
    """Compare outputs by substring, since a block of unknown type is serialized as JSON."""
    return call[:2] == other[:2] and call[2] in other[2]


@parametrize_writers([writer for writer in WRITERS if writer not in TABLES])
def test_mistyped_keyword_keeps_calls_or_is_reported(read_logs, writer):
    [(name, text)] = writer(RUNS[:1]).items()
    records, calls = parse_records(name, text), read_logs({name: text}).turns_and_calls[1]
    assert len(calls) == 2
    for container, key in list(list_keywords(records)):
        word = container[key]
        for container[key] in [add_typo(word) for add_typo in TYPO_FUNCTIONS] + ["other"]:
            parsed = read_logs({name: to_jsonl(records)})
            is_complete = len(parsed.calls) == 2 and all(
                map(is_same_call, calls, parsed.turns_and_calls[1], strict=False)
            )
            assert is_complete or parsed.rejects or parsed.reader.skipped_reason, (key, container[key])
        container[key] = word


@parametrize_writers([writers.write_chat_lines, writers.write_claude_code, writers.write_codex, writers.write_pi])
def test_unmatched_result_is_reported_and_run_is_kept(read_logs, writer):
    [(name, text)] = writer(RUNS[:1]).items()
    first_call = next(line for line in text.splitlines(keepends=True) if "03/02/2026" in line)
    parsed = read_logs({name: text.replace(first_call, "")})
    assert "matches no call" in parsed.reason
    assert len(parsed.calls) == 1


def test_unknown_event_type_with_call_fields_is_reported(read_logs):
    logged = mistaken_run("r")
    logged["events"][1]["type"] = "action"
    parsed = read_logs("\n" + to_jsonl([logged]))
    assert (parsed.rejects[0].source_line, len(parsed.calls)) == (2, 1)
    assert "event 2 looks like a call" in parsed.reason


@pytest.mark.parametrize(
    ("writer", "new_record"),
    [
        (writers.write_claude_code, {"type": "weather", "sessionId": "visit-2", "name": "sunny"}),
        (writers.write_codex, writers.build_codex_line("response_item", type="weather", call_id="c", forecast="sunny")),
        (
            writers.write_codex,
            writers.build_codex_line("event_msg", type="progress", call_id="c", name="find", output="half"),
        ),
        (writers.write_gemini, {"type": "weather", "id": "w", "content": "sunny"}),
        (writers.write_pi, {"type": "message", "message": {"role": "weather", "content": "sunny"}}),
        (writers.write_chat_lines, {"type": "reasoning", "id": "w", "content": [{"type": "weather", "name": "sunny"}]}),
    ],
)
def test_unknown_record_type_is_ignored(read_logs, writer, new_record):
    [(name, text)] = writer(RUNS[:1]).items()
    parsed = read_logs({name: text + json.dumps(new_record)})
    assert (parsed.rejects, parsed.turns_and_calls) == ([], read_logs({name: text}).turns_and_calls)
