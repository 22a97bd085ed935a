import json
from contextlib import suppress

import pytest
from google.protobuf.json_format import MessageToJson
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.logs import call, mistaken_run, user
from tests.readers import writers
from tests.readers.writers import (
    build_genai_attributes,
    build_observations,
    build_otlp_spans,
    build_trace_export,
    save_files,
    to_jsonl,
    to_otlp_pairs,
)


def build_model_span(id, attributes, parent="", start=1):
    times = {"startTimeUnixNano": 1772442000_000000000 + start * 10**9}
    return {"traceId": "AB", "spanId": id, "parentSpanId": parent, **times, "attributes": to_otlp_pairs(attributes)}


@pytest.mark.parametrize(
    "write",
    [lambda spans: MessageToJson(encode_spans(spans)), lambda spans: "".join(span.to_json() + "\n" for span in spans)],
    ids=["otlp", "console"],
)
def test_opentelemetry_sdk_exports_are_parsed(read_logs, write):
    exporter = InMemorySpanExporter()
    provider = TracerProvider(resource=Resource({"service.name": "desk", "org.unit": "sales"}))
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    span = provider.get_tracer("test").start_as_current_span
    usage = {"gen_ai.usage.input_tokens": 120, "gen_ai.usage.output_tokens": 8}
    with span("invoke_agent", attributes=build_genai_attributes(user("Book a visit")) | usage | {"user.id": 7}) as root:
        with span("chat", attributes={"gen_ai.operation.name": "chat", "gen_ai.request.model": "model-one", **usage}):
            pass
        with suppress(KeyError), span("execute_tool", attributes=build_genai_attributes(call("find", {"n": 1}, ""))):
            raise KeyError("slot")
        with span("execute_tool", attributes=build_genai_attributes(call("find", {"n": 2}))):
            pass
    parsed = read_logs({"traces.json": write(exporter.get_finished_spans())}, fields={"department": "org.unit"})
    trace = parsed.run
    assert trace.run_id == f"{root.get_span_context().trace_id:032x}"
    assert (trace.agent, trace.user, trace.department, trace.model, trace.outcome) == (
        "desk",
        "7",
        "sales",
        "model-one",
        "unknown",
    )
    assert [(request.input_tokens, request.output_tokens) for request in trace.requests] == [(120, 8)]
    assert [(c.input, c.output, c.is_error) for c in parsed.calls] == [
        ({"n": 1}, "KeyError: 'slot'", True),
        ({"n": 2}, "ok", None),
    ]
    assert parsed.turns == ["Book a visit"]
    assert trace.started_at.timestamp() == pytest.approx(root.start_time / 1e9, abs=0.001)


def test_trace_split_across_sweeps_is_merged_and_deduplicated(curator):
    failed, corrected, root = build_otlp_spans(mistaken_run("r"))
    root |= {
        "status": {"code": "STATUS_CODE_ERROR", "message": "gave up"},
        "attributes": to_otlp_pairs({"department": "sales"}),
    }
    for night, spans in enumerate([[corrected], [failed, corrected], [root]]):
        save_files(curator.logs, {f"{night}.json": json.dumps(build_trace_export(spans))})
        curator("sweep", curator.logs)
    assert curator.query("select department, outcome, call_count from runs") == [
        {"department": "sales", "outcome": "failure", "call_count": 2}
    ]


def test_span_with_integer_ids_and_nested_parent_is_parsed(read_logs):
    tool = {"gen_ai.tool.name": "find", "gen_ai.tool.args": '{"n": 1}', "gen_ai.output": "gone"}
    span = {"context": {"trace_id": 2**100, "span_id": 2}, "parent": {"span_id": 1}, "attributes": tool}
    step = span | {"context": {"trace_id": 2**100, "span_id": 3}, "attributes": {}, "status": {"status_code": "error"}}
    parsed = read_logs({"trace.json": json.dumps({"spans": [span, step]})})
    assert (parsed.turns_and_calls, parsed.run.outcome) == (([], [("find", "{'n': 1}", "gone")]), "unknown")


def test_failed_http_span_does_not_fail_the_run(read_logs):
    parsed = read_logs(
        to_jsonl([build_trace_export([build_model_span("1", {"url.path": "/"}) | {"status": {"code": 2}}])])
    ).run
    assert (parsed.is_fragment, parsed.outcome) == (True, "unknown")


def test_conversation_id_sets_task_id(read_logs):
    log = to_jsonl(
        build_trace_export(build_otlp_spans(mistaken_run(turn)), {"gen_ai.conversation.id": "talk"}) for turn in "ab"
    )
    assert [parsed_run.task_id for parsed_run in read_logs(log).runs] == ["talk", "talk"]


def test_wrappers_and_cycles_count_tokens_once(read_logs):
    usage = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": "10"}
    spans = [
        build_model_span("1", {}, "2"),
        build_model_span("2", {}, "1"),
        build_model_span("3", usage, "2"),
        build_model_span("4", usage, "3"),
    ]
    assert [request.input_tokens for request in read_logs(to_jsonl([build_trace_export(spans)])).run.requests] == [10]


def test_calls_are_read_from_last_prompt_without_tool_spans(read_logs):
    def build_message(index, **parts):
        return {f"llm.input_messages.{index}.message.{key.replace('__', '.')}": text for key, text in parts.items()}

    def build_exchange(index, prompt_text):
        names = {
            f"tool_calls__0__tool_call__{key}": text
            for key, text in (("id", prompt_text), ("function__name", prompt_text))
        }
        answer = build_message(index + 2, role="tool", tool_call_id=prompt_text, content="done")
        return (
            build_message(index, role="user", content=prompt_text)
            | build_message(index + 1, role="assistant", **names)
            | answer
        )

    earlier = {"openinference.span.kind": "LLM"} | build_exchange(0, "old")
    spans = [
        build_model_span("1", earlier | build_message(3, role="user", content="new")),
        build_model_span("2", earlier | build_exchange(3, "new"), start=2),
    ]
    assert read_logs(to_jsonl([build_trace_export(spans)])).turns_and_calls == (["new"], [("new", "None", "done")])


def test_prompt_in_log_record_is_merged_into_its_span(read_logs):
    prompt_text = to_otlp_pairs({"gen_ai.input.messages": build_genai_attributes(user("Hi"))["gen_ai.input.messages"]})
    logs = {
        "resourceLogs": [{"scopeLogs": [{"logRecords": [{"traceId": "ab", "spanId": "1", "attributes": prompt_text}]}]}]
    }
    spans = build_trace_export([build_model_span("1", {"gen_ai.operation.name": "chat"})])
    assert read_logs({"logs.json": json.dumps(logs), "spans.json": json.dumps(spans)}).turns == ["Hi"]


def test_langfuse_download_deduplicates_observations(read_logs):
    full = list(build_observations(mistaken_run("r")))
    usage = {"input": 5, "input_cached_tokens": 90, "output": 2, "output_reasoning_tokens": 3, "total": 100}
    full.append({"id": "g", "type": "GENERATION", "parentObservationId": "x", "usageDetails": usage})
    trace = {
        "id": "r",
        "userId": "u",
        "metadata": '{"team": "sales"}',
        "observations": [observation | {"input": None} for observation in full],
    }
    parsed = read_logs(
        {"t.json": json.dumps({"trace": trace, "observations": full})}, fields={"department": "metadata.team"}
    )
    assert parsed.turns_and_calls == read_logs(writers.write_native([mistaken_run("r")])).turns_and_calls
    [request] = parsed.run.requests
    assert (parsed.run.user, parsed.run.department, request.input_tokens, request.output_tokens) == (
        "u",
        "sales",
        95,
        5,
    )


def test_langfuse_export_joins_scores_from_a_separate_file(read_logs):
    row = {"id": "o", "trace_id": "r", "type": "TOOL", "name": "find", "start_time": "2026-03-02 09:00:00.000000"}
    score = {"id": "s", "trace_id": "r", "name": "solved it", "value": 0, "data_type": "BOOLEAN"}
    files = {"observations_v2/1.jsonl": to_jsonl([row]), "scores/1.jsonl": to_jsonl([score])}
    assert read_logs(files).run.outcome == "unknown"
    parsed = read_logs(files, fields={"outcome": "solved it"})
    assert (parsed.run.outcome, parsed.run.started_at.hour, len(parsed.calls)) == ("failure", 9, 1)


def test_langsmith_parent_token_totals_are_not_counted_twice(read_logs):
    message = {"content": "locked", "tool_call_id": "c", "status": "error"}
    tool = {
        "id": "t",
        "run_type": "tool",
        "name": "pay",
        "inputs": {"input": "{'ok': True}"},
        "outputs": {"output": message},
    }
    children = [{"id": "m", "run_type": "llm", "prompt_tokens": 7}, tool]
    root = {"id": "r", "run_type": "chain", "inputs": {"question": "Pay"}, "prompt_tokens": 7, "child_runs": children}
    parsed = read_logs(to_jsonl([root | {"feedback_stats": {"success": {"avg": 1.0}}}]))
    assert (parsed.run.run_id, parsed.run.outcome, len(parsed.run.requests)) == ("r", "success", 1)
    assert (parsed.turns_and_calls, parsed.calls[0].is_error) == ((["Pay"], [("pay", "{'ok': True}", "locked")]), True)
