import json
import random
from datetime import UTC, datetime, timedelta

import pytest

from tests.logs import call, mistaken_run, run, user
from tests.readers import writers
from tests.readers.test_every_format import assert_invariants, mutate_records
from tests.readers.writers import build_log_export, build_trace_export, save_files, to_jsonl, to_otlp_pairs

START = datetime(2026, 3, 2, 9, tzinfo=UTC)


def build_log_record(name, second, session_id="s", **attributes):
    return writers.build_claude_log_record(name, session_id, START + timedelta(seconds=second), **attributes)


def build_tool_span(attributes=None, events=(), **fields):
    return {
        "traceId": "ab",
        "spanId": "1",
        "endTimeUnixNano": "1772442000000000000",
        "attributes": to_otlp_pairs({"gen_ai.tool.name": "pay"} | (attributes or {})),
        "events": [{"name": name, "attributes": to_otlp_pairs(values)} for name, values in events],
        **fields,
    }


def build_agents_span(second, data, error=None):
    time = (START + timedelta(seconds=second)).isoformat()
    return {"id": str(second), "trace_id": "t", "started_at": time, "ended_at": time, "span_data": data, "error": error}


def test_claude_telemetry_orders_and_deduplicates_events(read_logs):
    usage = {"input_tokens": "5", "cache_read_tokens": "90", "cache_creation_tokens": "20", "output_tokens": "7"}
    script = "echo " + "x" * 600
    shell = {"tool_input": '{"command": "echo x"}', "tool_parameters": json.dumps({"full_command": script})}
    mcp = {"tool_parameters": '{"mcp_server_name": "crm", "mcp_tool_name": "find"}', "error": "no such id"}
    records = [
        build_log_record("user_prompt", 0, prompt="Fix it"),
        build_log_record("api_request", 1, model="model-one", **usage, **{"agent.name": "Explore"}),
        build_log_record("tool_decision", 2, tool_name="Bash", tool_use_id="a", decision="accept"),
        build_log_record("tool_result", 3, tool_name="Bash", tool_use_id="a", success="true", duration_ms="9", **shell),
        build_log_record("user_prompt", 4, prompt="<REDACTED>"),
        build_log_record("user_prompt", 5, prompt="Use the CRM"),
        build_log_record("tool_result", 6, tool_name="mcp_tool", success="false", **mcp),
        build_log_record("tool_decision", 7, tool_name="Edit", tool_use_id="c", decision="reject"),
    ]
    result = read_logs(
        to_jsonl(
            [build_log_export(records[::-1], department="sales"), build_log_export(records[1:], department="sales")]
        )
    )
    assert (result.run.run_id, result.run.agent, result.run.department) == ("s", "claude-code", "sales")
    labels = [getattr(event, "name", None) or event.text for event in result.run.events]
    assert labels == ["Fix it", "Bash", "Use the CRM", "mcp__crm__find", "Edit"]
    assert [(c.output, c.is_error, c.has_result) for c in result.calls] == [
        ("", None, True),
        ("no such id", True, True),
        ("", None, False),
    ]
    assert (result.calls[0].input, result.calls[0].duration_ms) == ({"command": script}, 9)
    assert [(r.model, r.input_tokens, r.cached_tokens) for r in result.run.requests] == [("model-one", 115, 90)]


def test_unreadable_log_record_is_rejected_and_its_batch_is_kept(read_logs):
    valid = build_log_record("tool_result", 1, tool_name="Read", success="true")
    result = read_logs(
        to_jsonl([build_log_export([build_log_record("tool_result", 0, "", tool_name="Read", success="true"), valid])])
    )
    assert ("no session.id" in result.reason, len(result.calls)) == (True, 1)
    other_agent = build_log_export([valid | {"body": None}], **{"service.name": "other"})
    assert "not from Claude Code" in read_logs(to_jsonl([other_agent])).reason


def test_claude_telemetry_tolerates_invalid_values(read_logs):
    rng = random.Random(1)
    for _ in range(200):
        records = [build_log_export(writers.build_claude_log_records(mistaken_run("r")))]
        mutate_records(records, rng)
        assert_invariants(read_logs(to_jsonl(records)))


def test_claude_telemetry_joins_files_and_transcript_supersedes_it(curator):
    session = mistaken_run("r")
    records = list(writers.build_claude_log_records(session))
    save_files(
        curator.logs,
        {"a.jsonl": to_jsonl([build_log_export(records[:2])]), "b.jsonl": to_jsonl([build_log_export(records[2:])])},
    )
    curator("sweep", curator.logs)
    assert curator.query("select call_count, model from runs") == [{"call_count": 2, "model": None}]
    save_files(curator.logs, writers.write_claude_code([session]))
    curator("sweep", curator.logs)
    assert curator.query("select call_count, model from runs") == [{"call_count": 2, "model": writers.MODEL}]


def test_mlflow_reads_metadata_feedback_and_usage(read_logs):
    trace = writers.build_mlflow_trace(mistaken_run("r"))
    trace["info"] |= {
        "trace_metadata": {"mlflow.trace.user": "ann", "mlflow.trace.session": "talk"},
        "tags": {"department": "sales"},
        "assessments": [
            {"assessment_name": "resolved", "feedback": {"value": "no"}},
            {"assessment_name": "resolved", "feedback": {"value": "yes"}, "valid": False},
        ],
    }
    usage = json.dumps({"input_tokens": 100, "output_tokens": 5, "cache_read_input_tokens": 80})
    attributes = {"mlflow.spanType": '"CHAT_MODEL"', "mlflow.llm.model": '"m"', "mlflow.chat.tokenUsage": usage}
    trace["data"]["spans"].append({"context": {"span_id": "0x0a"}, "parent_id": "0x01", "attributes": attributes})
    result = read_logs(to_jsonl([trace])).run
    assert (result.user, result.task_id, result.department, result.outcome) == ("ann", "talk", "sales", "failure")
    assert [(r.model, r.input_tokens, r.cached_tokens) for r in result.requests] == [("m", 100, 80)]


def test_openai_agents_reads_approvals_handoffs_and_mcp_output(read_logs):
    function = {"type": "function", "name": "pay", "input": "{}", "output": None}
    rejection = {"message": "No", "data": {"error": "Tool execution for call_1 was manually rejected by user."}}
    records = [
        {"object": "trace", "id": "t", "workflow_name": "Refunds", "group_id": "talk", "metadata": {"user": "ann"}},
        build_agents_span(1, {"type": "agent", "name": "triage"}),
        build_agents_span(2, function),
        build_agents_span(3, function | {"output": "No"}, rejection),
        build_agents_span(4, function | {"output": "{'type': 'text', 'text': 'paid'}", "mcp_data": {"server": "s"}}),
        build_agents_span(5, {"type": "response", "usage": {"input_tokens": 9, "output_tokens": 1}}),
        build_agents_span(6, {"type": "agent", "name": "billing"}, {"message": "Max turns exceeded", "data": {}}),
    ]
    result = read_logs(json.dumps({"data": records}))
    assert [(c.output, c.is_error, c.has_result) for c in result.calls] == [("", None, False)] * 2 + [
        ("paid", None, True)
    ]
    trace = result.run
    assert (trace.agent, trace.workflow, trace.task_id, trace.user) == ("triage", "Refunds", "talk", "ann")
    assert (trace.outcome, trace.error, trace.requests[0].input_tokens) == ("failure", "Max turns exceeded", 9)


def test_openai_agents_unknown_tool_is_a_failed_call(read_logs):
    error = {"message": "Tool not found", "data": {"tool_name": "pay"}}
    turn = build_agents_span(1, {"type": "custom", "name": "turn", "data": {"sdk_span_type": "turn"}}, error)
    result = read_logs(to_jsonl([turn | {"parent_id": "2"}, build_agents_span(2, {"type": "agent", "name": "desk"})]))
    assert [(c.name, c.output, c.is_error) for c in result.calls] == [("pay", "Tool not found", True)]
    assert (result.run.outcome, result.run.agent) == ("failure", "desk")


@pytest.mark.parametrize(
    ("message", "is_failure"),
    [
        ("GraphInterrupt: (Interrupt(value='Pay?'),)", False),
        ("(Interrupt(value='Pay?', id='a'),)", False),
        ("Traceback (most recent call last):\n  File 'a.py'\nlanggraph.errors.GraphInterrupt: ()", False),
        ("pydantic_ai.exceptions.ApprovalRequired: ", False),
        ("ApprovalRequired: refunds over 500 need a manager", True),
        ("NameError: name 'GraphInterrupt' is not defined", True),
        (
            "GraphInterrupt: ()\nTraceback (most recent call last):\nKeyError: 'id'",
            True,
        ),
    ],
)
@pytest.mark.parametrize("writer", [writers.write_langsmith, writers.write_openai_agents])
def test_suspension_is_neither_failure_nor_success(read_logs, writer, message, is_failure):
    [result] = read_logs(writer([run("r", user("Pay"), call("pay", {"n": 1}, message) | {"is_error": True})])).calls
    assert (bool(result.is_error), result.has_result) == (is_failure, is_failure)


def test_suspended_root_span_does_not_fail_the_run(read_logs):
    events = [("exception", {"exception.type": "langgraph.errors.GraphInterrupt", "exception.message": "Pay?"})]
    root = build_tool_span({"openinference.span.kind": "CHAIN"}, events, status={"code": 2})
    assert read_logs(to_jsonl([build_trace_export([root])])).run.outcome == "unknown"


def test_span_that_never_ended_has_no_result(read_logs):
    row = {"id": "t", "trace_id": "r", "run_type": "tool", "name": "pay", "inputs": {"n": 1}}
    assert [c.has_result for c in read_logs(to_jsonl([row])).calls] == [False]
    assert [c.has_result for c in read_logs(to_jsonl([row, row | {"end_time": START.isoformat()}])).calls] == [True]


def test_call_with_arguments_event_and_no_result_event_has_no_result(read_logs):
    span = build_tool_span(events=[("gen_ai.tool.message", {"content": "{}"})], status={"code": 1})
    assert [c.has_result for c in read_logs(to_jsonl([build_trace_export([span])])).calls] == [False]


def test_span_event_messages_are_parsed(read_logs):
    events = [("gen_ai.tool.message", {"content": '{"n": 1}'}), ("gen_ai.choice", {"message": '[{"text": "void"}]'})]
    prompt = [("gen_ai.user.message", {"content": '[{"text": "Pay"}]'})]
    agent = build_tool_span({"gen_ai.operation.name": "invoke_agent"}, prompt, spanId="2")
    result = read_logs(
        to_jsonl(
            [build_trace_export([build_tool_span({"gen_ai.tool.status": "error"}, events, parentSpanId="2"), agent])]
        )
    )
    assert (result.turns_and_calls, result.calls[0].is_error) == ((["Pay"], [("pay", "{'n': 1}", "void")]), True)


@pytest.mark.parametrize(("attributes", "expected"), [({}, ("void", True)), ({"output.value": "paid"}, ("paid", None))])
def test_exception_event_without_status_fails_a_call_that_has_no_output(read_logs, attributes, expected):
    [result] = read_logs(
        to_jsonl([build_trace_export([build_tool_span(attributes, [("exception", {"exception.message": "void"})])])])
    ).calls
    assert (result.output, result.is_error) == expected


@pytest.mark.parametrize(("parent_id", "expected"), [("", "failure"), ("2", "unknown")])
def test_only_root_span_sets_the_outcome(read_logs, parent_id, expected):
    span = build_tool_span({"passed": "false"}, parentSpanId=parent_id)
    assert read_logs(to_jsonl([build_trace_export([span])])).run.outcome == expected
