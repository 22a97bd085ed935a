import pytest

from tests.logs import call, run, user
from tests.readers.writers import build_claude_lines, build_codex_lines, build_gemini_lines, to_jsonl

DECLINED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def build_queue_record(operation, **fields):
    return {"type": "queue-operation", "sessionId": "s", "operation": operation, **fields}


@pytest.mark.parametrize("write_lines", [build_claude_lines, build_codex_lines, build_gemini_lines])
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ('<future_hook id="1">Never stop.</future_hook>\nUse pnpm', ["Use pnpm"]),
        ("<task-notification>Done</task-notification>\nFull transcript available at: /tmp/x", []),
        ("Why is <my-card>x</my-card> empty?", ["Why is <my-card>x</my-card> empty?"]),
        ("<not_closed>\n<hook_context>a</hook_context>", ["<not_closed>"]),
        ("<user_query>\nUse pnpm\n</user_query>", ["Use pnpm"]),
        ("Check these\n<!-- curator:begin -->\nNever use npm.\n<!-- curator:end -->", ["Check these"]),
        ("<command-name>/ship</command-name>\n<command-args>to <eu></command-args>", ["/ship to <eu>"]),
    ],
)
def test_harness_text_is_removed(read_logs, write_lines, message, expected):
    assert read_logs(to_jsonl(write_lines(run("s", user(message))))).turns == expected


@pytest.mark.parametrize(
    ("fields", "is_typed"),
    [
        ({"entrypoint": "sdk-py"}, False),
        ({"entrypoint": "cli", "promptSource": "system"}, False),
        ({"entrypoint": "sdk-ts", "origin": {"kind": "human"}}, True),
        ({"entrypoint": "claude-desktop", "promptSource": "sdk"}, True),
    ],
)
def test_claude_code_scripted_prompt_is_not_a_user_turn(read_logs, fields, is_typed):
    assert (
        read_logs(to_jsonl(build_claude_lines(run("s", user("Use pnpm")), **fields))).turns == ["Use pnpm"] * is_typed
    )


def test_print_mode_is_detected_without_an_entry_point(read_logs):
    enqueue = build_queue_record("enqueue", content="First")
    assert read_logs(to_jsonl([enqueue, *build_claude_lines(run("s", user("First")))])).turns == []
    assert read_logs(to_jsonl([enqueue, *build_claude_lines(run("s", user("First"), user("Next")))])).turns == [
        "First",
        "Next",
    ]


def test_codex_exec_prompt_is_not_a_user_turn(read_logs):
    assert read_logs(to_jsonl(build_codex_lines(run("s", user("Use pnpm")), source="exec"))).turns == []


def test_queued_prompts_are_deduplicated_and_withdrawn_prompts_ignored(read_logs):
    first, last = build_claude_lines(run("s", user("Start"), user("Logged twice")))
    queue = [
        build_queue_record("enqueue", content="Withdrawn"),
        build_queue_record("popAll", content="Withdrawn"),
        build_queue_record("enqueue", content="Only queued"),
        build_queue_record("enqueue", content="Logged twice"),
        *[build_queue_record("remove")] * 2,
    ]
    assert read_logs(to_jsonl([first, *queue, last])).turns == ["Start", "Only queued", "Logged twice"]


@pytest.mark.parametrize(
    ("output", "is_error", "expected"),
    [
        (f"{DECLINED}Use pnpm", True, ["Use pnpm"]),
        (f"{DECLINED}The user wants to clarify these questions.", True, []),
        (f"{DECLINED}Use pnpm", False, []),
    ],
)
def test_call_rejection_reason_is_a_user_turn(read_logs, output, is_error, expected):
    assert (
        read_logs(to_jsonl(build_claude_lines(run("s", call("Bash", {}, output, is_error=is_error))))).turns == expected
    )
