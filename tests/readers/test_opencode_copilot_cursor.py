"""Tests format-specific behaviour of the OpenCode, Copilot CLI and Cursor readers."""

import gzip
import json
import sqlite3
from contextlib import closing

from curator_batch.distill.facts import Distiller
from curator_batch.settings import Settings
from tests.logs import call, mistaken_run, run, user, write_log
from tests.readers.writers import build_copilot_lines, build_opencode_session, to_jsonl

SESSION_IDS = [f"{index}2345678-1234-1234-1234-123456789012" for index in range(3)]
OPENCODE_SCHEMA = """
    pragma journal_mode = wal;
    create table session (id, project_id, parent_id, directory, version, time_created);
    create table message (id, session_id, time_created, data);
    create table part (id, message_id, data);
"""


def insert_session(connection, session):
    info = session["info"]
    values = (info["id"], info["directory"], info["time"]["created"])
    connection.execute("insert into session values (?, 'global', null, ?, null, ?)", values)
    for message in reversed(session["messages"]):
        header = message["info"]
        values = (header["id"], info["id"], header["time"]["created"], json.dumps(header))
        connection.execute("insert into message values (?, ?, ?, ?)", values)
        for index, part in enumerate(message["parts"]):
            connection.execute("insert into part values (?, ?, ?)", (index, header["id"], json.dumps(part)))
    connection.commit()


def test_opencode_handles_exit_codes_malformed_calls_and_synthetic_text(read_logs):
    calls = (
        call("bash", {"command": "make"}, "no rule", exit_code=2),
        call("invalid", {"tool": "edit", "error": "bad JSON"}, "The arguments are invalid"),
        call("bash", {"command": "sleep 9"}, "Tool execution aborted", is_error=True),
    )
    session = build_opencode_session(run("s", user("Build it"), *calls))
    session["messages"][0]["parts"].append({"type": "text", "text": "Called the Read tool", "synthetic": True})
    parsed = read_logs(json.dumps(session))
    assert parsed.turns == ["Build it"]
    assert [(event.name, event.exit_code, event.is_error, event.has_result) for event in parsed.calls] == [
        ("bash", 2, False, True),
        ("edit", None, True, True),
        ("bash", None, None, False),
    ]
    assert (parsed.run.requests[0].input_tokens, parsed.run.requests[0].cached_tokens) == (100, 90)


def test_opencode_sub_agent_has_a_parent_and_no_turns(read_logs):
    parsed = read_logs(json.dumps(build_opencode_session(mistaken_run("s"), parentID="p")))
    assert (parsed.run.parent_run_id, parsed.turns) == ("p", [])


def test_opencode_database_equals_its_export_and_isolates_a_corrupt_row(read_logs, tmp_path):
    session = build_opencode_session(mistaken_run("s"))
    with closing(sqlite3.connect(tmp_path / "opencode.db")) as connection:
        connection.executescript(OPENCODE_SCHEMA)
        insert_session(connection, session)
        insert_session(connection, build_opencode_session(run("corrupt", user("Hello"))))
        connection.executescript("""update part set data = '{"type' where data like '%Hello%'""")
    content = (tmp_path / "opencode.db").read_bytes()
    for files in ({"opencode.db": content}, {"opencode.db.gz": gzip.compress(content)}):
        parsed = read_logs(files)
        assert [found_run.events for found_run in parsed.runs] == [read_logs(json.dumps(session)).run.events]
        assert [reject.source_line for reject in parsed.rejects] == [2]
    assert not list(tmp_path.rglob("*-wal"))
    assert "SQLite" in read_logs({"opencode.db": content[:5000]}).reason


def test_rows_in_the_write_ahead_log_are_swept(curator):
    curator.logs.mkdir()
    with closing(sqlite3.connect(curator.logs / "opencode.db")) as connection:
        connection.executescript(OPENCODE_SCHEMA)
        for count in (1, 2):
            insert_session(connection, build_opencode_session(mistaken_run(f"s{count}")))
            curator("sweep", curator.logs)
            assert len(curator.query("select run_id from runs")) == count


def test_copilot_poll_exit_code_is_assigned_to_its_command(read_logs):
    calls = (
        call("bash", {"command": "ls"}, "a.py\n<exited with exit code 0>"),
        call("bash", {"command": "make"}, "one\n<command with shellId: 3 is still running after 30 seconds.>"),
        call("read_bash", {"shellId": "3"}, "two\n<shellId: 3 completed with exit code 2>"),
    )
    parsed = read_logs(to_jsonl(build_copilot_lines(run("s", *calls))))
    assert [(event.output, event.exit_code) for event in parsed.calls] == [("a.py", 0), ("one\ntwo", 2), ("", None)]


def test_copilot_reads_sub_agents_tokens_and_repository(read_logs):
    start, prompt, *events = build_copilot_lines(mistaken_run("s"))
    start["data"]["context"] |= {"repository": "acme/shop", "repositoryHost": "example.com"}
    usage = {"requests": {"count": 3}, "usage": {"inputTokens": 1000, "outputTokens": 20}}
    shutdown = start | {"type": "session.shutdown", "data": {"modelMetrics": {"model-one": usage}}}
    generated = prompt | {"data": {"content": "Skill text", "source": "skill-deploy"}}
    parsed = read_logs(
        to_jsonl([start, prompt, generated, *(event | {"agentId": "a"} for event in events), shutdown, shutdown])
    )
    parent, child = parsed.runs
    assert (parsed.turns, child.parent_run_id, len(child.events)) == (["Book a visit"], "s", 2)
    assert [request.input_tokens for request in parent.requests] == [333, 333, 334]
    assert parent.remote_url == "https://example.com/acme/shop"


def build_cursor_lines(*blocks):
    prompt = "<timestamp>Monday, Mar 2, 2026, 3:01 PM (UTC-5)</timestamp>"
    prompt += "\n<rules>x</rules><user_query>\nUse pnpm\n</user_query>"
    return [
        {"role": "user", "message": {"content": [{"type": "text", "text": prompt}]}},
        {"role": "assistant", "message": {"content": [{"type": "tool_use", **block} for block in blocks]}},
        {"type": "turn_ended", "status": "success"},
    ]


def test_cursor_calls_have_no_result(read_logs):
    parsed = read_logs(
        {f"{SESSION_IDS[0]}.jsonl": to_jsonl(build_cursor_lines({"name": "Shell", "input": {"command": "make"}}))}
    )
    assert (parsed.turns, parsed.run.run_id, parsed.run.outcome) == (["Use pnpm"], SESSION_IDS[0], "unknown")
    assert parsed.run.started_at.isoformat() == "2026-03-02T20:01:00+00:00"
    [shell_call] = Distiller(Settings(), b"").build_transcript(parsed.run).calls
    assert (shell_call.script, shell_call.has_run) == ("make", False)


def test_cursor_project_comes_from_the_directory_slug(curator):
    directory = curator.logs / "Users-ann-my-shop/agent-transcripts"
    write_log(directory / f"{SESSION_IDS[0]}.jsonl", build_cursor_lines())
    read_call = {"name": "Read", "input": {"path": "/Users/ann/my_shop/src/a.py"}}
    write_log(directory / f"{SESSION_IDS[1]}.jsonl", build_cursor_lines(read_call))
    write_log(directory / f"{SESSION_IDS[1]}/subagents/{SESSION_IDS[2]}.jsonl", build_cursor_lines())
    curator("sweep", curator.logs)
    rows = curator.query("select project, turn_count from runs order by run_id")
    assert [tuple(row.values()) for row in rows] == [("my_shop", 1), ("my_shop", 1), ("my_shop", 0)]
