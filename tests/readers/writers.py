"""Serializes native runs in each log format. Each `write_*` function returns file contents by file name."""

import csv
import io
import json
from datetime import datetime, timedelta
from hashlib import md5

import pyarrow
import pyarrow.parquet

MODEL = "model-one"


def to_jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def hash_parts(*parts):
    return md5(repr(parts).encode()).hexdigest()


def enumerate_steps(run):
    """Yield each event of `run` with a unique id and a timestamp."""
    start = datetime.fromisoformat(run["started_at"])
    for index, event in enumerate(run["events"]):
        yield event, hash_parts(run["run_id"], index), start + timedelta(seconds=index)


def write_native(runs):
    return {"runs.jsonl": to_jsonl(runs)}


def build_anthropic_messages(event, id):
    if event["type"] != "tool":
        return [{"role": event["type"], "content": [{"type": "text", "text": event["text"]}]}]
    use = {"type": "tool_use", "id": f"toolu_{id}", "name": event["name"], "input": event["input"]}
    result = {"type": "tool_result", "tool_use_id": f"toolu_{id}", "content": event["output"]}
    return [
        {"role": "assistant", "content": [use]},
        {"role": "user", "content": [result | {"is_error": bool(event.get("is_error"))}]},
    ]


def build_openai_messages(event, id):
    if event["type"] != "tool":
        return [{"role": event["type"], "content": event["text"]}]
    function = {"name": event["name"], "arguments": json.dumps(event["input"])}
    return [
        {"role": "assistant", "content": None, "tool_calls": [{"id": id, "type": "function", "function": function}]},
        {"role": "tool", "tool_call_id": id, "content": event["output"]},
    ]


def build_messages(run, shape):
    return [message for event, id, _ in enumerate_steps(run) for message in shape(event, id)]


def write_openai(runs):
    return {
        "chats.jsonl": to_jsonl(
            {"id": run["run_id"], "messages": build_messages(run, build_openai_messages)} for run in runs
        )
    }


def write_anthropic(runs):
    return {"chats.jsonl": to_jsonl(build_messages(run, build_anthropic_messages) for run in runs)}


def write_chat_lines(runs):
    return {f"{run['run_id']}.jsonl": to_jsonl(build_messages(run, build_openai_messages)) for run in runs}


def build_claude_lines(run, **fields):
    for event, id, time in enumerate_steps(run):
        for message in build_anthropic_messages(event, id):
            role = message["role"]
            if role == "assistant":
                message |= {"id": f"msg_{id}", "model": MODEL, "usage": {"input_tokens": 100, "output_tokens": 10}}
            common = {"sessionId": run["run_id"], "uuid": role + id, "timestamp": time.isoformat(), "cwd": "/src/shop"}
            yield {"type": role, **common, "userType": "external", "version": "2.1.0", "message": message, **fields}


def write_claude_code(runs):
    return {f"{run['run_id']}.jsonl": to_jsonl(build_claude_lines(run)) for run in runs}


def write_claude_stream(runs):
    def build_stream(run):
        session = {"session_id": run["run_id"]}
        yield {"type": "system", "subtype": "init", "cwd": "/src/shop", **session}
        yield from (
            {key: line[key] for key in ("type", "uuid", "message")} | session for line in build_claude_lines(run)
        )
        yield {"type": "result", "subtype": "success", "usage": {"output_tokens": 500}, **session}

    return {f"{run['run_id']}.jsonl": to_jsonl(build_stream(run)) for run in runs}


def build_codex_line(kind, time="2026-03-02T09:00:00Z", **payload):
    return {"timestamp": time, "type": kind, "payload": payload}


def build_codex_lines(run, **meta):
    yield build_codex_line("session_meta", run["started_at"], id=run["run_id"], cwd="/src/shop", **meta)
    for index, (event, id, time) in enumerate(enumerate_steps(run), 1):
        if event["type"] == "tool":
            items = [
                {
                    "type": "function_call",
                    "name": event["name"],
                    "arguments": json.dumps(event["input"]),
                    "call_id": id,
                },
                {"type": "function_call_output", "call_id": id, "output": event["output"]},
            ]
        else:
            items = [{"type": "message", "role": event["type"], "content": [{"text": event["text"]}]}]
        yield from (build_codex_line("response_item", time.isoformat(), **item) for item in items)
        if event["type"] == "user":
            yield build_codex_line("event_msg", time.isoformat(), type="user_message", message=event["text"])
        usage = {"total_token_usage": {"output_tokens": 10 * index}, "last_token_usage": {"output_tokens": 10}}
        yield build_codex_line("event_msg", time.isoformat(), type="token_count", info=usage)


def write_codex(runs):
    return {f"rollout-{run['run_id']}.jsonl": to_jsonl(build_codex_lines(run)) for run in runs}


def build_gemini_lines(run):
    yield {"sessionId": run["run_id"], "projectHash": "ab12", "startTime": run["started_at"]}
    for event, id, time in enumerate_steps(run):
        message = {"id": id, "timestamp": time.isoformat(), "type": "user" if event["type"] == "user" else "gemini"}
        if event["type"] == "tool":
            key, status = ("error", "error") if event.get("is_error") else ("output", "success")
            result = [{"functionResponse": {"name": event["name"], "response": {key: event["output"]}}}]
            logged = {"id": id, "name": event["name"], "args": event["input"], "result": result, "status": status}
            message |= {"toolCalls": [logged], "model": MODEL, "tokens": {"input": 100, "output": 10}}
        yield message | {"content": event.get("text", "")}


def write_gemini(runs):
    return {f"session-{run['run_id']}.jsonl": to_jsonl(build_gemini_lines(run)) for run in runs}


def build_pi_lines(run):
    yield {"type": "session", "id": run["run_id"], "timestamp": run["started_at"], "cwd": "/src/shop"}
    for event, id, time in enumerate_steps(run):
        chat_messages = build_anthropic_messages(event, id)[:1]
        if event["type"] == "tool":
            use = {"type": "toolCall", "id": id, "name": event["name"], "arguments": event["input"]}
            result = {"content": [{"type": "text", "text": event["output"]}], "isError": bool(event.get("is_error"))}
            usage = {"input": 10, "cacheRead": 90, "output": 10}
            chat_messages = [
                {"role": "assistant", "content": [use], "model": MODEL, "usage": usage},
                {"role": "toolResult", "toolCallId": id, "toolName": event["name"], **result},
            ]
        yield from (
            {"type": "message", "id": id[:8], "timestamp": time.isoformat(), "message": message}
            for message in chat_messages
        )


def write_pi(runs):
    return {f"{run['run_id']}.jsonl": to_jsonl(build_pi_lines(run)) for run in runs}


def build_opencode_session(run, **info):
    def build_message(event, id, time):
        milliseconds = int(time.timestamp() * 1000)
        header = {
            "id": id,
            "role": "user" if event["type"] == "user" else "assistant",
            "time": {"created": milliseconds},
        }
        if event["type"] != "tool":
            return {"info": header, "parts": [{"type": "text", "text": event["text"]}]}
        key, status = ("error", "error") if event.get("is_error") else ("output", "completed")
        state = {"status": status, "input": event["input"], key: event["output"], "time": {"start": milliseconds}}
        state["metadata"] = {"exit": event.get("exit_code")}
        header |= {"modelID": MODEL, "tokens": {"input": 10, "output": 10, "cache": {"read": 90}}}
        return {"info": header, "parts": [{"type": "tool", "tool": event["name"], "callID": id, "state": state}]}

    info |= {
        "id": run["run_id"],
        "projectID": "global",
        "directory": "/src/shop",
        "time": {"created": run["started_at"]},
    }
    return {"info": info, "messages": [build_message(*step) for step in enumerate_steps(run)]}


def write_opencode(runs):
    return {f"{run['run_id']}.json": json.dumps(build_opencode_session(run)) for run in runs}


def build_copilot_lines(run):
    def build_event(kind, time, **data):
        return {"type": kind, "data": data, "timestamp": str(time), "parentId": None}

    yield build_event(
        "session.start", run["started_at"], sessionId=run["run_id"], copilotVersion="1.0", context={"cwd": "/src/shop"}
    )
    for event, id, time in enumerate_steps(run):
        if event["type"] != "tool":
            yield build_event(f"{event['type']}.message", time, content=event["text"])
            continue
        yield build_event("tool.execution_start", time, toolCallId=id, toolName=event["name"], arguments=event["input"])
        result = (
            {"error": {"message": event["output"]}}
            if event.get("is_error")
            else {"result": {"content": event["output"]}}
        )
        yield build_event("tool.execution_complete", time, toolCallId=id, success="result" in result, **result)


def write_copilot(runs):
    return {f"{run['run_id']}/events.jsonl": to_jsonl(build_copilot_lines(run)) for run in runs}


def build_trajectory(run):
    def build_step(event, id, time):
        common = {"timestamp": time.isoformat(), "source": "user" if event["type"] == "user" else "agent"}
        if event["type"] != "tool":
            return common | {"message": event["text"]}
        result = {"source_call_id": id, "content": event["output"]}
        return common | {
            "tool_calls": [{"tool_call_id": id, "function_name": event["name"], "arguments": event["input"]}],
            "observation": {"results": [result | {"extra": {"tool_result_is_error": event.get("is_error")}}]},
        }

    logged = [{"step_id": number} | build_step(*trace) for number, trace in enumerate(enumerate_steps(run), 1)]
    return {"schema_version": "ATIF-v1.6", "session_id": run["run_id"], "agent": {"name": "helper"}, "steps": logged}


def write_atif(runs):
    return {f"{run['run_id']}/agent/trajectory.json": json.dumps(build_trajectory(run), indent=2) for run in runs}


def build_span_tree(run):
    """Return (id, parent id, time, event) for each tool span and then the root span, in export order."""
    (request, root, start), *rest = enumerate_steps(run)
    calls = [(id[:16], root[:16], time, event) for event, id, time in rest if event["type"] == "tool"]
    return [*calls, (root[:16], None, start, request)]


def build_genai_attributes(event):
    if event["type"] == "user":
        prompt = [{"role": "user", "parts": [{"type": "text", "content": event["text"]}]}]
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.input.messages": json.dumps(prompt)}
    return {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": event["name"],
        "gen_ai.tool.call.arguments": json.dumps(event["input"]),
        "gen_ai.tool.call.result": event["output"],
    }


def build_openinference_attributes(event):
    if event["type"] == "user":
        return {"openinference.span.kind": "AGENT", "input.value": event["text"]}
    values = {"input.value": repr(event["input"]), "output.value": event["output"]}
    return {"openinference.span.kind": "TOOL", "tool.name": event["name"], **values}


def build_otlp_spans(run, attributes=build_genai_attributes):
    for id, parent, time, event in build_span_tree(run):
        yield {
            "traceId": hash_parts(run["run_id"]),
            "spanId": id,
            "parentSpanId": parent or "",
            "name": event.get("name", "agent"),
            "kind": 1,
            "startTimeUnixNano": f"{time.timestamp():.0f}000000000",
            "endTimeUnixNano": f"{time.timestamp():.0f}500000000",
            "attributes": to_otlp_pairs(attributes(event)),
            "status": {"code": 2} if event.get("is_error") else {},
        }


def to_otlp_pairs(attributes):
    return [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]


def build_trace_export(spans, resource=None):
    resource_json = {"attributes": to_otlp_pairs(resource or {})}
    return {"resourceSpans": [{"resource": resource_json, "scopeSpans": [{"spans": list(spans)}]}]}


def write_otlp(runs):
    return {"traces.jsonl": to_jsonl(build_trace_export(build_otlp_spans(run)) for run in runs)}


def write_openinference(runs):
    return {
        "traces.json": json.dumps(
            [build_trace_export(build_otlp_spans(run, build_openinference_attributes)) for run in runs]
        )
    }


def write_phoenix(runs):
    def build_row(run, id, parent, time, event):
        return {
            "name": event.get("name", "agent"),
            "context": {"trace_id": hash_parts(run["run_id"]), "span_id": id},
            "parent_id": parent,
            "start_time": time.isoformat(),
            "status_code": "ERROR" if event.get("is_error") else "OK",
            "attributes": build_genai_attributes(event),
        }

    return {"spans.jsonl": to_jsonl(build_row(run, *span) for run in runs for span in build_span_tree(run))}


def write_jaeger(runs):
    def build_span(run, id, parent, time, event):
        tags = build_genai_attributes(event) | {"error": bool(event.get("is_error"))}
        return {
            "traceID": hash_parts(run["run_id"]),
            "spanID": id,
            "references": [{"refType": "CHILD_OF", "spanID": parent}] if parent else [],
            "startTime": int(time.timestamp() * 1e6),
            "tags": [{"key": key, "value": value} for key, value in tags.items()],
        }

    traces = [
        {"traceID": hash_parts(run["run_id"]), "spans": [build_span(run, *span) for span in build_span_tree(run)]}
        for run in runs
    ]
    return {"traces.json": json.dumps({"data": traces, "total": 0})}


def build_observations(run):
    for id, parent, time, event in build_span_tree(run):
        yield {
            "id": id,
            "traceId": run["run_id"],
            "parentObservationId": parent,
            "type": "TOOL" if parent else "AGENT",
            "name": event.get("name", "agent"),
            "startTime": time.isoformat(),
            "endTime": time.isoformat(),
            "input": json.dumps(event.get("input", event.get("text"))),
            "output": event.get("output"),
            "level": "ERROR" if event.get("is_error") else "DEFAULT",
        }


def write_langfuse(runs):
    return {
        f"{run['run_id']}.json": json.dumps(
            {"trace": {"id": run["run_id"]}, "observations": list(build_observations(run))}
        )
        for run in runs
    }


def write_langfuse_csv(runs):
    return {"observations.csv": to_csv([row for run in runs for row in build_observations(run)])}


def write_langsmith(runs):
    def build_rows(run, id, parent, time, event):
        common = {"id": id, "trace_id": run["run_id"], "parent_run_id": parent, "dotted_order": id}
        inputs = event["input"] if parent else {"messages": [{"type": "human", "content": event["text"]}]}
        started = {"name": event.get("name", "agent"), "start_time": time.isoformat(), "inputs": inputs}
        yield common | started | {"run_type": "tool" if parent else "chain"}
        ended = {"error": event["output"]} if event.get("is_error") else {"outputs": {"output": event.get("output")}}
        yield common | ended | {"end_time": time.isoformat()}

    return {
        "runs.jsonl": to_jsonl(row for run in runs for span in build_span_tree(run) for row in build_rows(run, *span))
    }


def build_mlflow_trace(run):
    def build_span(id, parent, time, event):
        attributes = {
            "mlflow.spanType": "TOOL" if parent else "AGENT",
            "mlflow.spanInputs": event["input"] if parent else {"question": event["text"]},
            "mlflow.spanOutputs": event.get("output"),
        }
        return {
            "span_id": id,
            "parent_span_id": parent,
            "name": event.get("name", "agent"),
            "start_time_unix_nano": int(time.timestamp()) * 10**9,
            "end_time_unix_nano": int(time.timestamp()) * 10**9 + 500,
            "events": [],
            "status": {"code": "STATUS_CODE_ERROR" if event.get("is_error") else "STATUS_CODE_OK", "message": ""},
            "attributes": {key: json.dumps(value) for key, value in attributes.items()},
        }

    spans = [{"trace_id": hash_parts(run["run_id"])} | build_span(*span) for span in build_span_tree(run)]
    return {"info": {"trace_id": f"tr-{hash_parts(run['run_id'])}", "state": "OK"}, "data": {"spans": spans}}


def write_mlflow(runs):
    return {"traces.jsonl": to_jsonl(map(build_mlflow_trace, runs))}


def build_openai_agents_records(run):
    yield {"object": "trace", "id": run["run_id"], "workflow_name": "Agent workflow", "group_id": None}
    for id, parent, time, event in build_span_tree(run):
        if parent:
            data = {"type": "function", "name": event["name"], "input": json.dumps(event["input"])}
            data |= {"output": event["output"], "mcp_data": None}
        else:
            data = {"type": "generation", "input": [{"role": "user", "content": event["text"]}], "model": MODEL}
        error = {"message": "Error running tool", "data": {"error": event["output"]}} if event.get("is_error") else None
        times = {"started_at": time.isoformat(), "ended_at": time.isoformat()}
        ids = {"id": id, "trace_id": run["run_id"], "parent_id": None}
        yield {"object": "trace.span", **ids, **times, "span_data": data, "error": error}


def write_openai_agents(runs):
    return {"spans.jsonl": to_jsonl(record for run in runs for record in build_openai_agents_records(run))}


def build_claude_log_record(name, session_id, time, **attributes):
    attributes |= {"user.id": hash_parts("user"), "session.id": session_id, "terminal.type": "tmux", "event.name": name}
    return {
        "timeUnixNano": f"{time.timestamp():.0f}000000000",
        "body": {"stringValue": f"claude_code.{name}"},
        "attributes": to_otlp_pairs(attributes | {"event.timestamp": time.isoformat()}),
    }


def build_claude_log_records(run):
    for event, id, time in enumerate_steps(run):
        if event["type"] == "user":
            yield build_claude_log_record("user_prompt", run["run_id"], time, prompt=event["text"])
        elif event["type"] == "tool":
            result = {"success": "false", "error": event["output"]} if event.get("is_error") else {"success": "true"}
            result |= {"tool_name": event["name"], "tool_use_id": id, "tool_input": json.dumps(event["input"])}
            yield build_claude_log_record("tool_result", run["run_id"], time, duration_ms="40", **result)


def build_log_export(records, **resource):
    attributes = to_otlp_pairs({"service.name": "claude-code"} | resource)
    return {"resourceLogs": [{"resource": {"attributes": attributes}, "scopeLogs": [{"logRecords": list(records)}]}]}


def write_claude_telemetry(runs):
    """Not in `WRITERS`, because the format omits the output of successful calls."""
    return {"logs.jsonl": to_jsonl(build_log_export(build_claude_log_records(run)) for run in runs)}


def build_call_rows(runs):
    return [
        {
            "run_id": run["run_id"],
            "started_at": time.isoformat(),
            "request": run["events"][0]["text"],
            "tool": event["name"],
            "input": json.dumps(event["input"]),
            "output": event["output"],
            "is_error": bool(event.get("is_error")),
        }
        for run in runs
        for event, _, time in enumerate_steps(run)
        if event["type"] == "tool"
    ]


def to_csv(rows, delimiter=","):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), delimiter=delimiter, lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def write_calls_csv(runs):
    return {"calls.csv": to_csv(build_call_rows(runs))}


def write_runs_tsv(runs):
    return {"runs.tsv": to_csv([run | {"events": json.dumps(run["events"])} for run in runs], "\t")}


def write_calls_parquet(runs):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(build_call_rows(runs)), file)
    return {"calls.parquet": file.getvalue()}


WRITERS = (
    *(
        write_native,
        write_openai,
        write_anthropic,
        write_chat_lines,
        write_claude_code,
        write_claude_stream,
        write_codex,
        write_gemini,
        write_pi,
        write_opencode,
        write_copilot,
        write_atif,
    ),
    *(
        write_otlp,
        write_openinference,
        write_phoenix,
        write_jaeger,
        write_langfuse,
        write_langfuse_csv,
        write_langsmith,
        write_calls_csv,
        write_runs_tsv,
        write_calls_parquet,
    ),
    *(write_mlflow, write_openai_agents),
)


def to_bytes(content):
    return content.encode() if isinstance(content, str) else content


def save_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(to_bytes(content))
    return [directory / name for name in files]
