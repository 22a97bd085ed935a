"""Claude Code sessions stand for every format whose runs span files."""

from tests.logs import write_log


def build_exchange(session, number, output="ok"):
    common = {"sessionId": session, "cwd": "/srv/shop", "timestamp": f"2026-03-02T09:{number:02}:00Z"}
    call_id = f"toolu_{number:024}"
    use = {"type": "tool_use", "id": call_id, "name": f"tool_{number}", "input": {}}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": output, "is_error": output != "ok"}
    reply = {"id": f"msg_{number:024}", "role": "assistant", "content": [use], "usage": {"output_tokens": 10}}
    return [
        {"type": "assistant", "uuid": f"a{number}", "parentUuid": None, "message": reply, **common},
        {"type": "user", "uuid": f"u{number}", "parentUuid": f"a{number}", "message": {"content": [result]}, **common},
    ]


def build_session(name, *numbers):
    return [line for number in numbers for line in build_exchange(name, number)]


def query_tools(curator):
    return [row["tool"] for row in curator.query("select tool from calls order by tool")]


def test_a_run_is_distilled_again_from_all_of_its_files(curator):
    write_log(curator.logs / "a.jsonl", build_session("s", 1, 2))
    curator("sweep", curator.logs)
    write_log(curator.logs / "b.jsonl", build_session("s", 2, 3))
    curator("sweep", curator.logs)
    assert query_tools(curator) == ["tool_1", "tool_2", "tool_3"]
    write_log(curator.logs / "b.jsonl", build_session("s", 4))
    curator("sweep", curator.logs)
    assert query_tools(curator) == ["tool_1", "tool_2", "tool_4"]
    assert curator.query("select count(*) as runs from runs") == [{"runs": 1}]


def test_its_files_may_come_through_different_paths(curator):
    curator("sweep", write_log(curator.logs / "monday" / "a.jsonl", build_session("s", 1)))
    curator("sweep", write_log(curator.logs / "tuesday" / "b.jsonl", build_session("s", 2)))
    assert query_tools(curator) == ["tool_1", "tool_2"]


def test_when_one_file_is_gone_the_longer_version_is_kept(curator):
    first = write_log(curator.logs / "a.jsonl", build_session("s", 1, 2, 3))
    write_log(curator.logs / "b.jsonl", build_session("s", 4))
    curator("sweep", curator.logs)
    first.unlink()
    write_log(curator.logs / "b.jsonl", build_session("s", 4, 5))
    curator("sweep", curator.logs)
    assert query_tools(curator) == ["tool_1", "tool_2", "tool_3", "tool_4"]


def test_resumed_sessions_are_one_occurrence_and_their_copied_history_counts_once(curator):
    write_log(curator.logs / "a.jsonl", build_session("first", 1, 2))
    write_log(curator.logs / "b.jsonl", build_session("second", 1, 2, 3))
    write_log(curator.logs / "c.jsonl", build_session("third", 3, 4))
    write_log(curator.logs / "d.jsonl", build_session("other", 5))
    curator("sweep", curator.logs)
    assert query_tools(curator) == [f"tool_{n}" for n in range(1, 6)]
    totals = (
        "select count(distinct occurrence_key) as n, sum(call_count) as calls, sum(output_tokens) as tokens from runs"
    )
    assert curator.query(totals) == [{"n": 2, "calls": 5, "tokens": 50}]
