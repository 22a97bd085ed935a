import gzip
import json

import pytest

from curator_batch.evidence import line_index
from curator_batch.evidence.excerpts import CallExcerpt, Location, read_excerpts
from tests.logs import call, run, shell, user, write_log

SECRET = "ghp_" + "a1B2" * 9


def build_coding_run(run_id, **fields):
    events = (
        user(f"Run the tests with {SECRET}"),
        shell("python /home/ann/shop/check.py", "bash: python: command not found", 127),
        shell("python3 /home/ann/shop/check.py", "confidential result"),
    )
    return run(run_id, *events, cwd="/home/ann/shop", **fields)


def build_business_run(run_id):
    arguments = {"order_id": "W1234", "name": "Maria Lopez", "status": "open", "items": [{"count": 12}]}
    failed = call("get_order", arguments, "Error: order W1234 not found", is_error=True)
    return run(run_id, user("I am Maria"), failed, call("get_order", {"order_id": "#W1234"}, "confidential result"))


def locate_failures(curator):
    rows = curator.query(
        "select source_file, calls.source_line, run_key, calls.company, calls.department, call_index, tool "
        "from calls join runs using (run_key) where is_failure order by runs.run_id"
    )
    return [Location(**row, cause="stored cause") for row in rows]


def test_coding_excerpt_has_request_error_and_recovery_without_secret_or_result(curator):
    curator.sweep([build_coding_run(1)])
    [excerpt] = read_excerpts(locate_failures(curator), curator.settings)

    assert (excerpt.status, excerpt.note, excerpt.request) == ("ok", None, "Run the tests with <secret>")
    assert (excerpt.call.text, excerpt.call.outcome) == ("python check.py", "failed")
    assert "command not found" in excerpt.call.error
    assert excerpt.following == [CallExcerpt("Bash", "python3 check.py", "succeeded", None)]


def test_business_excerpt_has_shapes_and_no_customer_message(curator):
    curator.sweep([build_business_run(1)])
    [excerpt] = read_excerpts(locate_failures(curator), curator.settings)

    assert excerpt.call.text == 'get_order(order_id="A9999", name="Aaaaa Aaaaa", status="open", items=[{count=99}])'
    assert excerpt.following[0].text == 'get_order(order_id="#A9999")'
    assert not any(value in repr(excerpt) for value in ("Maria", "1234", "confidential"))


@pytest.mark.parametrize(("is_shown", "build_run"), [(True, build_business_run), (False, build_coding_run)])
def test_source_setting_decides_whether_messages_are_shown(curator, is_shown, build_run):
    curator.configure(
        f'[[sources]]\nname = "a"\npath = "{curator.logs}/*.jsonl"\nshow_user_messages = {json.dumps(is_shown)}'
    )
    curator.sweep([build_run(1)])
    [excerpt] = read_excerpts(locate_failures(curator), curator.settings)
    assert bool(excerpt.request) == is_shown


@pytest.mark.parametrize(
    ("replacement", "status"),
    [(None, "gone"), (build_coding_run(1, department="legal"), "changed"), (run(1, shell("ls")), "changed")],
)
def test_missing_or_changed_log_gives_stored_facts(curator, replacement, status):
    curator.sweep([build_coding_run(1)])
    [path] = curator.logs.iterdir()
    write_log(path, [replacement]) if replacement else path.unlink()
    [excerpt] = read_excerpts(locate_failures(curator), curator.settings)

    assert (excerpt.status, excerpt.call) == (status, CallExcerpt("Bash", "", "failed", "stored cause"))
    assert "stored facts" in excerpt.note


def test_compressed_log_with_department_from_a_flag(curator):
    curator.logs.mkdir()
    (curator.logs / "a.jsonl.gz").write_bytes(gzip.compress(json.dumps(build_coding_run(1, department=None)).encode()))
    curator("sweep", curator.logs, "--department", "platform")
    assert [excerpt.status for excerpt in read_excerpts(locate_failures(curator), curator.settings)] == ["ok"]


def build_session_records(call_count):
    for number in range(call_count):
        use = {"type": "tool_use", "id": f"t{number}", "name": "Bash", "input": {"command": f"tool{number} build"}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": "ok"}
        if number % 200 == 0:
            result |= {"content": f"Exit code 127\nbash: tool{number}: command not found", "is_error": True}
        for role, block in (("assistant", use), ("user", result)):
            message = {"role": role, "content": [block]}
            yield {"type": role, "sessionId": "s", "uuid": f"{role}{number}", "cwd": "/src/a", "message": message}


@pytest.mark.parametrize("records", [list(map(build_coding_run, range(40))), list(build_session_records(601))])
def test_indexed_read_equals_whole_file_read(curator, monkeypatch, records):
    curator.sweep(records)
    locations = locate_failures(curator)
    expected = read_excerpts(locations, curator.settings)
    assert len(expected) > 3 and {excerpt.status for excerpt in expected} == {"ok"}

    monkeypatch.setattr(line_index, "LARGE_FILE_BYTES", 2000)
    monkeypatch.setattr(line_index, "_BLOCK_BYTES", 3000)
    assert read_excerpts(locations, curator.settings) == expected
    curator.sweep([*records, records[0]])
    assert list((curator.home / "line-index").iterdir())
    assert read_excerpts(locate_failures(curator), curator.settings) == expected
