import json
from itertools import pairwise

import pytest

from tests.logs import call, mistaken_run, run, user
from tests.readers import writers
from tests.readers.writers import (
    build_claude_lines,
    build_codex_line,
    build_codex_lines,
    build_gemini_lines,
    build_pi_lines,
    build_trajectory,
    save_files,
    to_jsonl,
)


def list_results(parsed):
    return [(event.output, event.exit_code) for event in parsed.calls]


def test_claude_code_strips_wrappers_and_injected_text(read_logs):
    session = run(
        "s",
        user("<command-name>/clear</command-name>\n<command-args></command-args>"),
        user("<ide_opened_file>a.py</ide_opened_file>Fix the <b> tag<system-reminder>Be brief</system-reminder>"),
        call("Bash", {"command": "make"}, "Exit code 2\nno rule", is_error=True),
        call("Edit", {}, "<tool_use_error>Not read yet</tool_use_error>", is_error=True),
        call("Skill", {"skill": "deploy"}),
        call("Read", {"file_path": "/x/skills/review/SKILL.md"}, "text\n<system-reminder>Careful</system-reminder>\n"),
        user("[Request interrupted by user]"),
    )
    summary = build_claude_lines(run("s", user("Earlier we"), day="2026-03-03"), isCompactSummary=True, uuid="other")
    parsed = read_logs(to_jsonl([{"type": "new-kind", "message": 5}, *build_claude_lines(session), *summary]))
    assert parsed.turns == ["/clear", "Fix the <b> tag"]
    assert list_results(parsed) == [("no rule", 2), ("Not read yet", None), ("ok", None), ("text", None)]
    assert (parsed.run.skills, parsed.run.cwd, parsed.run.agent) == (["deploy", "review"], "/src/shop", "claude-code")


def test_multi_line_reply_counts_tokens_once(read_logs):
    _, early, _, late, _ = build_claude_lines(mistaken_run("s"))
    late["message"] |= {
        "id": early["message"]["id"],
        "usage": {"input_tokens": 5, "cache_read_input_tokens": 90, "output_tokens": 40},
    }
    parsed = read_logs(to_jsonl([early, late]))
    [request] = parsed.run.requests
    assert (request.input_tokens, request.cached_tokens, request.output_tokens, len(parsed.calls)) == (95, 90, 40, 2)


def test_stream_result_gives_token_count_and_unknown_outcome(read_logs):
    parsed = read_logs(writers.write_claude_stream([mistaken_run("s")])).run
    assert (sum(request.output_tokens for request in parsed.requests), parsed.outcome) == (500, "unknown")


def test_session_in_two_files_is_one_run_in_order(read_logs):
    logged = list(build_claude_lines(mistaken_run("s")))
    parsed = read_logs({"a.jsonl": to_jsonl(logged[1:]), "b.jsonl": to_jsonl(logged[:3])})
    assert [(event.is_error, event.line) for event in parsed.calls] == [(True, 2), (False, 0)]
    assert (parsed.run.ended_at - parsed.run.started_at).seconds == 2


def test_sub_agents_and_resumes_are_one_occurrence(curator):
    files = {"first.jsonl": to_jsonl(build_claude_lines(mistaken_run("s")))}
    for name in "abc":
        files[f"agent-{name}.jsonl"] = to_jsonl(
            build_claude_lines(mistaken_run(name), sessionId="s", isSidechain=True, agentId=name)
        )
        files[f"resumed-{name}.jsonl"] = to_jsonl(build_claude_lines(mistaken_run("s"), sessionId=name))
    save_files(curator.logs, files)
    curator("sweep", curator.logs)
    assert (len(curator.query("select * from runs")), curator.pending()) == (7, [])


def test_inline_sub_agent_is_a_run_without_user_turns(read_logs):
    inline = list(build_claude_lines(mistaken_run("a"), sessionId="s", isSidechain=True))
    for parent, child in pairwise(inline):
        child["parentUuid"] = parent["uuid"]
    parsed = read_logs(to_jsonl([*build_claude_lines(run("s", user("Go"))), *inline]))
    assert ([(parsed_run.parent_run_id, len(parsed_run.events)) for parsed_run in parsed.runs], parsed.turns) == (
        [(None, 1), ("s", 2)],
        ["Go"],
    )


def test_codex_poll_exit_code_is_assigned_to_its_command(read_logs):
    def build_header(state):
        return f"Chunk ID: 1a\nWall time: 1.0 seconds\nProcess {state}\nOriginal token count: 2\nOutput:\n"

    session = run(
        "s",
        user("<environment_context>zsh</environment_context>"),
        call("exec_command", {"cmd": "make"}, build_header("running with session ID 7") + "building\n"),
        call("exec_command", {"cmd": "serve"}, build_header("running with session ID 8")),
        call("write_stdin", {"session_id": 7, "chars": ""}, build_header("exited with code 2") + "no rule"),
        call("write_stdin", {"session_id": 8, "chars": "\x03"}, build_header("exited with code 130")),
        call("shell", {}, json.dumps({"output": "gone", "metadata": {"exit_code": 1}})),
        call("shell_command", {}, "Exit code: 127\nWall time: 0 seconds\nOutput:\nExit code: 0"),
    )
    parsed = read_logs(to_jsonl(build_codex_lines(session, git={"repository_url": "git@example.com:acme/store.git"})))
    assert list_results(parsed) == [
        ("building\nno rule", 2),
        ("", None),
        ("", None),
        ("", None),
        ("gone", 1),
        ("Exit code: 0", 127),
    ]
    assert (parsed.turns, parsed.run.remote_url is None) == ([], False)


def test_codex_fork_shares_its_parents_calls_and_tokens(read_logs):
    parent = list(build_codex_lines(mistaken_run("parent")))
    fork = [build_codex_line("session_meta", id="fork", forked_from_id="parent"), *parent, parent[-1]]
    first, second = read_logs({"a.jsonl": to_jsonl(parent), "b.jsonl": to_jsonl(fork)}).runs
    assert (second.run_id, second.parent_run_id) == ("fork", "parent")
    assert [item.uid for item in first.events[1:] + first.requests] == [
        item.uid for item in second.events[1:] + second.requests
    ]
    assert len({item.uid for item in first.requests}) == 3


def test_codex_sub_agent_has_a_parent_and_no_user_turns(read_logs):
    parsed = read_logs(
        to_jsonl(build_codex_lines(mistaken_run("s"), source={"subagent": {"thread_spawn": {"parent_thread_id": "p"}}}))
    )
    assert (parsed.run.parent_run_id, parsed.turns) == ("p", [])


def test_gemini_replays_its_change_log(read_logs):
    header, prompt, failed, corrected = build_gemini_lines(mistaken_run("s"))
    waiting = failed | {"toolCalls": [{"name": "book_slot", "status": "executing"}]}
    parsed = read_logs(
        to_jsonl(
            [header, prompt, waiting, {"$set": {"summary": "x"}}, failed, corrected, {"$rewindTo": corrected["id"]}]
        )
    )
    assert ([event.is_error for event in parsed.calls], len(parsed.run.requests)) == ([True], 1)


def test_gemini_session_resumed_into_a_new_file_is_one_run(read_logs):
    header, *chat_messages = build_gemini_lines(mistaken_run("s"))
    parsed = read_logs(
        {
            "s.json": json.dumps(header | {"messages": chat_messages[:2]}, indent=2),
            "s.jsonl": to_jsonl([header, *chat_messages]),
        }
    )
    assert len(parsed.run.events) == 3


def test_gemini_reads_exit_codes_and_parent_run_id(read_logs):
    outputs = ("Output: gone\nExit Code: 1\nProcess Group PGID: 9", "Output: (empty)\nProcess Group PGID: 9")
    header, *chat_messages = build_gemini_lines(
        run("s", *(call("run_shell_command", {}, output) for output in outputs))
    )
    parsed = read_logs({"parent/s.jsonl": to_jsonl([header | {"kind": "subagent"}, *chat_messages])})
    assert (list_results(parsed), parsed.run.parent_run_id) == ([("gone", 1), ("", 0)], "parent")


def test_harbor_result_joins_its_trajectory_in_a_later_sweep(curator):
    save_files(curator.logs, writers.write_atif([mistaken_run("won")]))
    curator("sweep", curator.logs)
    passed_trial = {"trial_name": "t1", "task_name": "book", "verifier_result": {"rewards": {"reward": 1.0}}}
    failed_trial = {"trial_name": "t2", "task_name": "book", "exception_info": {"exception_type": "Timeout"}}
    save_files(
        curator.logs, {"won/result.json": json.dumps(passed_trial), "lost/result.json": json.dumps(failed_trial)}
    )
    curator("sweep", curator.logs)
    rows = curator.query("select run_id, outcome, call_count from runs order by run_id")
    assert [tuple(row.values()) for row in rows] == [("t2", "failure", 0), ("won", "success", 2)]


def test_atif_merges_continuations_and_splits_sub_agents(read_logs):
    first = build_trajectory(mistaken_run("s")) | {
        "subagent_trajectories": [build_trajectory(mistaken_run("x")) | {"trajectory_id": "kid"}]
    }
    later = build_trajectory(run("s-cont-1", call("pay")))
    later["agent"]["extra"] = {"continuation_index": 1}
    later["steps"][:0] = [step | {"is_copied_context": True, "step_id": 9} for step in first["steps"]]
    expected, child = read_logs({"a.json": json.dumps(later), "b.json": json.dumps(first)}).runs
    assert [event.name for event in expected.events[1:]] == ["book_slot", "book_slot", "pay"]
    assert (child.run_id, child.parent_run_id) == ("s/kid", "s")


def test_stream_error_result_sets_failure_outcome(read_logs):
    [text] = writers.write_claude_stream([mistaken_run("s")]).values()
    parsed = read_logs(text.replace('"success"', '"error_max_turns"')).run
    assert (parsed.outcome, parsed.error_type) == ("failure", "error_max_turns")


def test_queued_command_is_a_user_turn(read_logs):
    queued = {"type": "attachment", "sessionId": "s", "attachment": {"type": "queued_command", "prompt": "Not Monday"}}
    relayed = queued | {"attachment": {"type": "queued_command", "prompt": "Stop", "origin": {"kind": "peer"}}}
    assert read_logs(to_jsonl([*build_claude_lines(mistaken_run("s")), queued, relayed])).turns == [
        "Book a visit",
        "Not Monday",
    ]


def test_sequential_call_ids_are_deduplicated_by_line_uuid(read_logs):
    def read_uid(name, **fields):
        _, line, *_ = build_claude_lines(mistaken_run(name), **fields)
        line["message"]["content"][0]["id"] = "call_1"
        return read_logs(to_jsonl([line])).calls[0].uid

    assert read_uid("first") == read_uid("first", sessionId="resumed") != read_uid("second")


def test_pi_session_has_exit_codes_and_tokens(read_logs):
    failed = call("bash", {"command": "make"}, "No rule\n\nCommand exited with code 2", is_error=True)
    log = [*build_pi_lines(run("r", user("Build"), failed)), {"type": "model_change", "modelId": "another"}]
    parsed = read_logs(to_jsonl(log))
    assert [(event.output, event.exit_code, event.is_error, event.line) for event in parsed.calls] == [
        ("No rule", 2, True, 3)
    ]
    assert (parsed.run.cwd, parsed.run.model, parsed.run.requests[0].input_tokens) == ("/src/shop", "model-one", 100)


@pytest.mark.parametrize("write_lines", [build_claude_lines, build_codex_lines])
def test_result_logged_before_its_call_is_attached(read_logs, write_lines):
    records = list(write_lines(run("s", user("Build it"), call("shell", {"command": "make"}, "built"))))
    index = next(index for index, record in enumerate(records) if "built" in str(record))
    records[index - 1], records[index] = records[index], records[index - 1]
    parsed = read_logs(to_jsonl(records))
    assert (parsed.rejects, list_results(parsed)) == ([], [("built", None)])


def test_call_has_start_time_and_duration_and_run_has_agent_version(read_logs):
    request, result = build_claude_lines(run("s", call("Bash", {"command": "make"})))
    request["timestamp"], result["timestamp"] = "2026-03-02T10:00:00+01:00", "2026-03-02T09:00:02.500Z"
    parsed = read_logs(to_jsonl([request, result]))
    assert [(event.started_at.isoformat(), event.duration_ms) for event in parsed.calls] == [
        ("2026-03-02T09:00:00+00:00", 2500)
    ]
    assert parsed.run.agent_version == "2.1.0"


@pytest.mark.parametrize(
    "end",
    [
        {"type": "mcp_tool_call_end", "call_id": "c", "result": {"Ok": {"isError": True}}},
        {"type": "mcp_tool_call_end", "call_id": "c", "result": {"Err": "void"}},
        {"type": "item_completed", "item": {"type": "McpToolCall", "id": "c", "status": "failed"}},
    ],
)
def test_codex_mcp_call_has_its_server_and_error_flag(read_logs, end):
    request = build_codex_line(
        "response_item", type="function_call", name="refund", namespace="mcp__billing", call_id="c"
    )
    output = 'Wall time: 1 seconds\nOutput:\n[{"type": "text", "text": "void"}]'
    result = build_codex_line("response_item", type="function_call_output", call_id="c", output=output)
    parsed = read_logs(to_jsonl([*build_codex_lines(run("s")), request, result, build_codex_line("event_msg", **end)]))
    assert [(event.name, event.is_error, event.output) for event in parsed.calls] == [
        ("mcp__billing__refund", True, "void")
    ]


def test_failure_is_detected_despite_hook_output(read_logs):
    blocked = call("exec_command", {"cmd": "npm i"}, "Command blocked by PreToolUse hook: use pnpm")
    assert read_logs(to_jsonl(build_codex_lines(run("s", blocked)))).calls[0].is_error
    hooked = call(
        "run_shell_command", {}, "Output: differs\nExit Code: 3\n\n<hook_context>See the guide</hook_context>"
    )
    assert list_results(read_logs(to_jsonl(build_gemini_lines(run("s", hooked))))) == [("differs", 3)]


def test_gemini_compression_neither_loses_calls_nor_repeats_turns(read_logs):
    header, prompt, *replies = build_gemini_lines(mistaken_run("s"))
    summary = prompt | {"id": "summary", "content": "<state_snapshot>Booked</state_snapshot>"}
    parsed = read_logs(to_jsonl([header, prompt, *replies, {"$set": {"messages": [summary, prompt | {"id": "copy"}]}}]))
    assert (parsed.turns, len(parsed.calls), len(parsed.run.requests)) == (["Book a visit"], 2, 2)


def test_gemini_parallel_calls_get_their_own_results(read_logs):
    parts = [{"functionResponse": {"id": name, "response": {"output": name}}} for name in "ab"]
    calls = [{"id": name, "name": "find", "status": "success", "result": parts} for name in "ab"]
    parsed = read_logs(to_jsonl([*build_gemini_lines(run("s")), {"id": "m", "type": "gemini", "toolCalls": calls}]))
    assert list_results(parsed) == [("a", None), ("b", None)]


def test_polls_are_joined_in_a_converted_codex_session(read_logs):
    build_header = "Chunk ID: 1\nWall time: 1 seconds\nProcess {}\nOutput:\n".format
    started = call("exec_command", {"cmd": "make"}, f"Command: a\nb\n{build_header('running with session ID 7')}one ")
    polled = call("write_stdin", {"session_id": 7}, f"{build_header('exited with code 2')}two", is_error=True)
    interrupt = call(
        "write_stdin", {"session_id": 8, "chars": "\x03"}, build_header("exited with code 1"), is_error=True
    )
    assert list_results(read_logs(to_jsonl([run("s", started, polled, interrupt)]))) == [
        ("one two", 2),
        ("", None),
        ("", None),
    ]
