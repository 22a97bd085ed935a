import json
from datetime import UTC, datetime
from pathlib import Path

import jsonschema
import pytest

from curator_batch.distill.facts import Distiller
from curator_batch.readers.run import Feedback, Memory, PromptEdit, ToolCall
from curator_batch.settings import Settings
from tests.logs import call, mistaken_run, run
from tests.readers.writers import to_jsonl

NOON = datetime(2026, 3, 25, 12, tzinfo=UTC)


def test_source_settings_are_only_defaults(read_logs):
    parsed = read_logs(
        to_jsonl([{"run_id": "a", "department": "sales", "project": " "}]), company="x", department="y", project="z"
    )
    assert (parsed.run.company, parsed.run.department, parsed.run.project) == ("x", "sales", "z")


def test_lenient_parsing_equals_strict_parsing(read_logs):
    clean = run(
        "17", call("find", {"id": 1}, '{"n":2}', is_error=True, exit_code=2), outcome="failure", skills=["a", "b"]
    )
    event = {
        "Type": "Tool",
        "Name": "find",
        "input": '{"id": 1}',
        "output": {"n": 2},
        "is_error": "TRUE",
        "exit_code": "2",
    }
    lenient = {
        "Run ID": 17,
        "startedAt": 1772442000,
        "Outcome": "FAILED",
        "Skills": "a; b",
        "Events": [event],
        "mine": 1,
    }
    parsed, expected = (
        read_logs(to_jsonl([lenient]), company="acme", department="support").run,
        read_logs(to_jsonl([clean])).run,
    )
    parsed.source_file = expected.source_file
    assert parsed == expected


def test_note_and_feedback_events_accept_any_letter_case(read_logs):
    events = [
        {"type": "MEMORY", "text": "a", "personal": "yes"},
        {"type": "prompt-edit", "agent": 4, "text": "b", "optOut": 1},
        {"type": "feedback", "source": "Incident", "text": "c"},
        {"type": "thinking"},
    ]
    expected = [
        Memory(text="a", personal=True),
        PromptEdit(agent="4", text="b", opt_out=True),
        Feedback(source="incident", text="c"),
    ]
    assert read_logs(to_jsonl([run(1, *events)])).run.events == expected


def test_log_cannot_set_internal_fields(read_logs):
    parsed = read_logs(to_jsonl([run(1, call("a", uid="same", line=9), is_partial=True, source_line=7)])).run
    assert (parsed.is_partial, parsed.source_line, parsed.events) == (
        False,
        1,
        [ToolCall(name="a", input={}, output="ok")],
    )


@pytest.mark.parametrize(
    "logged_value",
    [
        *(
            "2026-03-25T12:00:00",
            "2026-03-25 13:00:00+01:00",
            "2026-03-25T12:00:00.000000000Z",
            "2026/03/25 12:00",
            "2026-03-25 12:00:00 UTC",
        ),
        *("25.03.2026 12:00", "25/03/2026 12:00", "3/25/26 12:00 PM", "Wed, 25 Mar 2026 12:00:00 GMT"),
        *("March 25, 2026 8:00 AM EDT", "Wed Mar 25 2026 14:00:00 GMT+0200 (Eastern European Standard Time)"),
        *(1774440000, "1774440000000", 1774440000.0, 1774440000000000000, 46106.5, "20260325120000"),
    ],
)
def test_time_notations_are_parsed(read_logs, logged_value):
    assert read_logs(to_jsonl([{"run_id": "a", "started_at": logged_value}])).run.started_at == NOON


def test_naive_time_uses_the_source_time_zone(read_logs):
    log = to_jsonl([{"run_id": "a", "started_at": "2026-03-25T13:00:00", "ended_at": "0001-01-01T00:00:00Z"}])
    parsed = read_logs(log, time_zone="Europe/Paris").run
    assert (parsed.started_at, parsed.ended_at) == (NOON, None)


def test_ambiguous_date_error_names_date_order(read_logs):
    log = to_jsonl([{"run_id": "a", "started_at": "03/04/2026"}])
    assert "03/04/2026" in read_logs(log).reason and "date_order" in read_logs(log).reason
    assert read_logs(log, date_order="day-first").run.started_at.month == 4
    assert read_logs(log, date_order="month-first").run.started_at.month == 3


@pytest.mark.parametrize("logged_value", ["12:30", "March 2026", "soon", "2026-03-25 12:00 IST", [1], 42])
def test_invalid_time_is_rejected(read_logs, logged_value):
    assert read_logs(to_jsonl([{"run_id": "a", "started_at": logged_value}])).rejects


@pytest.mark.parametrize(
    ("logged_value", "outcome"),
    [
        ("OK", "success"),
        (True, "success"),
        (1.0, "success"),
        ("Failed", "failure"),
        (0, "failure"),
        ("completed", "unknown"),
        (None, "unknown"),
        (0.5, "unknown"),
    ],
)
def test_outcome_synonyms_are_parsed(read_logs, logged_value, outcome):
    assert read_logs(to_jsonl([{"run_id": "a", "outcome": logged_value}])).run.outcome == outcome


def test_unknown_outcome_error_names_the_outcomes_setting(read_logs):
    log = to_jsonl([{"run_id": "a", "outcome": "Escalated"}])
    assert "`outcomes`" in read_logs(log).reason
    assert read_logs(log, outcomes={"escalated": "failure"}).run.outcome == "failure"


def test_fields_setting_maps_dotted_paths(read_logs):
    log = to_jsonl([{"job": 7, "meta": {"org.unit": "sales"}, "about": '{"won": true}', "project": "acme"}])
    assert "`fields`" in read_logs(log).reader.skipped_reason
    fields = {"run_id": "job", "department": "meta.org.unit", "outcome": "about.won", "company": "project"}
    parsed = read_logs(log, fields=fields).run
    assert (parsed.run_id, parsed.company, parsed.department, parsed.project) == ("7", "acme", "sales", None)
    assert parsed.outcome == "success"


def test_out_of_range_numbers_are_normalized(read_logs):
    parsed = read_logs(
        to_jsonl([run(1, call("a", {"n": 10**30}, exit_code=3221225477), input_tokens=-5, output_tokens=10**30)])
    )
    assert (parsed.run.input_tokens, parsed.run.output_tokens) == (None, None)
    assert (parsed.calls[0].input, parsed.calls[0].exit_code) == ({"n": str(10**30)}, -1073741819)


def test_run_without_id_is_rejected_on_any_line(read_logs):
    parsed = read_logs(to_jsonl([{"outcome": "success"}, {"run_id": " "}, {"run_id": "a"}]))
    assert ([reject.source_line for reject in parsed.rejects], len(parsed.runs)) == ([1, 2], 1)


def test_array_items_have_line_numbers(read_logs):
    text = json.dumps({"runs": [{"run_id": "a"}, {"run_id": "b", "user": "u"}, {"run_id": "c"}]}, indent=1)
    assert [parsed_run.source_line for parsed_run in read_logs({"runs.json": text}).runs] == [3, 6, 10]


def test_published_schema_is_current_and_validates_a_run(curator):
    schema = json.loads(curator("schema").stdout)
    assert schema == json.loads((Path(__file__).parents[2] / "docs/run-log.schema.json").read_text())
    assert "internal" not in json.dumps(schema)
    jsonschema.validate(mistaken_run(1, mine=True), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"outcome": "success"}, schema)


def test_working_directory_is_inferred_from_the_project(read_logs):
    edit = call("Edit", {"file_path": "/home/ann/shop/src/cart.py"})
    parsed = read_logs(to_jsonl([run(1, edit, project="shop"), run(2, cwd="/home/ann/shop")]))
    transcripts = map(Distiller(Settings(), b"").build_transcript, parsed.runs)
    assert [transcript.run.cwd for transcript in transcripts] == ["/home/ann/shop"] * 2


def test_run_with_a_list_field_is_not_flattened(read_logs):
    assert read_logs(to_jsonl([{"data": [{"run_id": "b"}], "run_id": "a"}])).run.run_id == "a"
    assert read_logs(to_jsonl([{"exported": "today", "data": [{"run_id": "b"}]}])).run.run_id == "b"


def test_custom_fields_do_not_change_the_format(read_logs):
    parsed = read_logs(
        to_jsonl([mistaken_run(1, type="chat", sessionId="s", messages=[{"role": "user", "content": "Hi"}])])
    )
    assert (parsed.reader.format, len(parsed.calls)) == ("native", 2)


def test_reject_reason_omits_long_values(read_logs):
    long = "secret-" * 99
    parsed = read_logs(
        to_jsonl([run(1, outcome=long), run(2, {"type": "feedback", "source": long}), run(3, started_at=long)])
    )
    assert ["secret" in reject.reason for reject in parsed.rejects] == [False] * 3
