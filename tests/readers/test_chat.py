import json

import pytest

from tests.logs import call, mistaken_run, run, user
from tests.readers.writers import build_messages, build_openai_messages, save_files, to_jsonl

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.mark.parametrize(
    "record",
    [
        {"conversation_id": "c", "reward": 1.0, "task_id": 3, "history": HELLO},
        {"uuid": "c", "metadata": {"success": True, "taskId": "3"}, "what_was_said": HELLO},
        {"id": "c", "status": "passed", "task_id": 3, "request": {"messages": HELLO}},
        {"Session ID": "c", "outcome": "ok", "task_id": 3, "Messages": json.dumps(HELLO)},
    ],
)
def test_messages_id_and_outcome_are_matched_by_alias(read_logs, record):
    parsed = read_logs(to_jsonl([record]))
    assert (parsed.run.run_id, parsed.run.outcome, parsed.run.task_id, parsed.turns) == ("c", "success", "3", ["Hello"])


def test_repeated_call_id_matches_the_latest_pending_call(read_logs):
    chat_messages = [message for name in "ab" for message in build_openai_messages(call(name, output=name * 2), "same")]
    assert [(event.name, event.output) for event in read_logs(json.dumps(HELLO + chat_messages)).calls] == [
        ("a", "aa"),
        ("b", "bb"),
    ]


@pytest.mark.parametrize(
    "chat_messages",
    [
        [
            {"role": "assistant", "function_call": {"name": "find", "arguments": '{"n": 1}'}},
            {"role": "function", "content": "x"},
        ],
        [
            {"type": "function_call", "call_id": "c", "name": "find", "arguments": '{"n": 1}'},
            {"type": "function_call_output", "call_id": "c", "output": "x"},
        ],
        [
            {"type": "ai", "tool_calls": [{"id": "c", "name": "find", "args": {"n": 1}}]},
            {"type": "tool", "tool_call_id": "c", "content": "x"},
        ],
        [
            {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"n": 1}}}]},
            {"role": "user", "parts": [{"functionResponse": {"response": "x"}}]},
        ],
    ],
    ids=["legacy functions", "responses", "langchain", "gemini"],
)
def test_call_is_parsed_in_each_message_schema(read_logs, chat_messages):
    assert read_logs(json.dumps(HELLO + chat_messages)).turns_and_calls == (["Hello"], [("find", "{'n': 1}", "x")])


def test_shared_run_id_is_qualified_by_task_id(read_logs):
    parsed = read_logs(
        to_jsonl({"run_id": "trial", "instance_id": task, "messages": HELLO} for task in ("a", "b", None))
    )
    assert [parsed_run.run_id for parsed_run in parsed.runs] == ["trial/a", "trial/b", "trial"]


@pytest.mark.parametrize("length", [1, 100_000])
def test_message_array_is_a_run_for_any_first_message_length(read_logs, length):
    parsed = read_logs(
        to_jsonl([{"role": "system", "content": "é" * length}, {"role": "user", "content": t}] for t in "ab")
    )
    assert (len(parsed.runs), parsed.turns) == (2, ["a", "b"])


def test_short_numeric_id_is_qualified_by_content_hash(read_logs):
    parsed = read_logs(to_jsonl({"id": 1, "messages": [{"role": "user", "content": text}]} for text in ("a", "b", "a")))
    first, second, copy = (parsed_run.run_id for parsed_run in parsed.runs)
    assert first == copy != second


def test_requests_that_repeat_one_conversation_are_one_occurrence(curator):
    chat_messages = build_messages(
        run(1, *mistaken_run(1)["events"], user("Thanks"), user("Bye")), build_openai_messages
    )
    usage = {"prompt_tokens": 50, "completion_tokens": 5}
    log = curator.folder / "requests.jsonl"
    log.write_text(
        to_jsonl({"request": {"messages": chat_messages[:end]}, "response": {"usage": usage}} for end in (5, 6, 7))
    )
    curator("sweep", log)
    assert curator.query("select input_tokens from runs") == [{"input_tokens": 50}] * 3
    assert curator.pending() == []


def build_exchange(call_part, result_part):
    return [{"role": "assistant", "content": [call_part]}, {"role": "tool", "content": [result_part]}]


PAY = {"id": "c", "name": "pay", "input": {"n": 1}}
FAILED_CALLS = {
    "langchain dicts": [
        {"type": "ai", "data": {"content": "", "tool_calls": [{"id": "c", "name": "pay", "args": {"n": 1}}]}},
        {"type": "tool", "data": {"content": "void", "tool_call_id": "c", "status": "error"}},
    ],
    "langchain invalid call": [{"type": "ai", "content": "", "invalid_tool_calls": [PAY | {"error": "void"}]}],
    "bedrock": build_exchange(
        {"toolUse": {"toolUseId": "c", "name": "pay", "input": {"n": 1}}},
        {"toolResult": {"toolUseId": "c", "content": [{"text": "void"}], "status": "error"}},
    ),
    "custom tool": [
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "custom", "custom": PAY}]},
        {"role": "tool", "tool_call_id": "c", "content": "void", "is_error": True},
    ],
    "hosted mcp": [PAY | {"type": "mcp_call", "output": None, "error": "void"}],
    "ai sdk": build_exchange(
        PAY | {"type": "tool-call"},
        {"type": "tool-result", "toolCallId": "c", "output": {"type": "error-text", "value": "void"}},
    ),
    "ai sdk ui": [
        {
            "role": "assistant",
            "parts": [
                {"type": "tool-pay", "toolCallId": "c", "state": "output-error", "input": {"n": 1}, "errorText": "void"}
            ],
        }
    ],
}


@pytest.mark.parametrize("shape", FAILED_CALLS)
def test_error_flag_is_read_in_each_shape(read_logs, shape):
    result = read_logs(json.dumps(HELLO + FAILED_CALLS[shape]))
    assert [(c.name, c.input, c.output, c.is_error) for c in result.calls] == [("pay", {"n": 1}, "void", True)]
    assert not result.rejects


def test_shell_call_has_exit_code_and_streams(read_logs):
    outputs = [{"stdout": "a", "outcome": {"exit_code": 0}}, {"stderr": "b", "outcome": {"exit_code": 2}}]
    items = [
        {"type": "shell_call", "call_id": "c", "status": "completed", "action": {"commands": ["ls", "make"]}},
        {"type": "shell_call_output", "call_id": "c", "output": outputs},
    ]
    [result] = read_logs(json.dumps(HELLO + items)).calls
    assert (result.name, result.input, result.output, result.exit_code) == ("shell", items[0]["action"], "a\nb", 2)


def test_denied_call_has_no_result(read_logs):
    denial = {"type": "tool-result", "toolCallId": "c", "output": {"type": "execution-denied"}}
    [result] = read_logs(json.dumps(HELLO + build_exchange(PAY | {"type": "tool-call"}, denial))).calls
    assert (result.is_error, result.has_result) == (None, False)


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ('{"content": [{"type": "text", "text": "void"}], "isError": true}', ("void", True)),
        ("{'content': [{'type': 'text', 'text': 'void'}], 'isError': True}", ("void", True)),
        ("meta=None content=[TextContent(type='text', text=\"it's\\nvoid\")] isError=True", ("it's\nvoid", True)),
        ("CallToolResult(content=[TextContent(text='void')], is_error=True)", ("void", True)),
        ("meta=None content=[TextContent(text='set isError=True')] isError=False", ("set isError=True", None)),
        ('{"id": 7, "content": "toast", "isError": true}', None),
        ("The server returns isError=True", None),
    ],
)
def test_mcp_error_flag_is_parsed_from_result_text(read_logs, output, expected):
    [result] = read_logs(json.dumps(HELLO + build_openai_messages(call("pay", {}, output), "c"))).calls
    assert (result.output, result.is_error) == (expected or (output, None))


@pytest.mark.parametrize("name", ["pass", "passed", "resolved", "reward"])
@pytest.mark.parametrize(("value", "expected"), [(False, "failure"), (1, "success")])
def test_outcome_aliases_are_parsed(read_logs, name, value, expected):
    assert read_logs(to_jsonl([{"messages": HELLO, "status": "completed", name: value}])).run.outcome == expected
    assert read_logs(to_jsonl([{"run_id": "r", "events": [], name: value}])).run.outcome == expected


def test_path_pattern_gives_model_and_task_and_separates_repeated_ids(curator):
    record = {"id": "attempt", "messages": HELLO}
    files = {"small/t1.json": record, "large/t1.json": record, "large/t2.json": record | {"model": "logged"}}
    save_files(curator.logs, {name: json.dumps(value) for name, value in files.items()})
    pattern = r"(?P<model>[^/]+)/(?P<task_id>[^/]+)\.json$"
    curator.configure(f"[[sources]]\nname = 'evals'\npath = '{curator.logs}'\npath_pattern = '{pattern}'\n")
    curator("sweep")
    rows = curator.query("select model, task_id from runs order by all")
    assert [tuple(row.values()) for row in rows] == [("large", "t1"), ("logged", "t2"), ("small", "t1")]


@pytest.mark.parametrize("pattern", ["(", "[^/]+", "(?P<events>.+)"])
def test_invalid_path_pattern_is_rejected(read_logs, pattern):
    with pytest.raises(ValueError, match="path_pattern"):
        read_logs("", path_pattern=pattern)
