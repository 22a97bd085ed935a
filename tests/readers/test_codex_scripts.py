import json
import random

import pytest

from curator_batch.readers.coding_agents.codex.javascript import parse_tool_calls
from tests.readers.writers import build_codex_line, to_jsonl

MAKE, LINT = 'tools.exec_command({cmd: "make"})', "tools.exec_command({cmd: 'lint'})"


def build_script(source, *printed, id="s", state="completed", items=(), name="exec"):
    texts = [f"Script {state}\nWall time 0.2 seconds\nOutput:\n", *printed]
    output = [{"type": "input_text", "text": text if isinstance(text, str) else json.dumps(text)} for text in texts]
    return [
        build_codex_line("response_item", type="custom_tool_call", name=name, call_id=id, input=source),
        *items,
        build_codex_line("response_item", type="custom_tool_call_output", call_id=id, output=output),
    ]


def build_execution_item(command, output, code, id="exec-1"):
    item = {"type": "CommandExecution", "id": id, "command": ["sh", "-lc", command]}
    return build_codex_line(
        "event_msg", type="item_completed", item=item | {"aggregated_output": output, "exit_code": code}
    )


def build_result(output, code=0):
    return {"exit_code": code, "output": output}


@pytest.fixture
def read_calls(read_logs):
    def read_calls(*scripts):
        parsed = read_logs(
            to_jsonl([build_codex_line("session_meta", id="r"), *(line for script in scripts for line in script)])
        )
        assert len({event.uid for event in parsed.calls}) == len(parsed.calls) and not parsed.rejects
        names = [event.input["cmd"] if event.name == "exec_command" else event.name for event in parsed.calls]
        return [
            (name, trace.output, trace.is_error or trace.exit_code)
            for name, trace in zip(names, parsed.calls, strict=True)
        ]

    return read_calls


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (
            r"""tools.a({k: 'it\'s "so"\n', "n": 10_000, on: [true,],})""",
            {"k": 'it\'s "so"\n', "n": 10000, "on": [True]},
        ),
        ("tools.a({k: `two\nlines \\${x}`})", {"k": "two\nlines ${x}"}),
        ('const text = "é\\x41";\nawait tools.a(text);', "éA"),
        ("""// tools.b()\n/* tools.b() */ text('tools.b()'); tools.a()""", {}),
        ("tools.a({k: `at ${place}`})", None),
        ('tools.a({k: "at " + place})', None),
        ('const text = "at " + place; tools.a(text)', None),
    ],
)
def test_only_literal_arguments_are_parsed(source, expected):
    assert parse_tool_calls(source) == [("a", expected)]


def test_arbitrary_script_raises_no_exception(read_calls):
    generator = random.Random(1)
    words = [MAKE, "tools.a(", "const", "x", "=", *"\"'`\\{}[]():,;\n", "/*", "\\u", "${"]
    for _ in range(200):
        assert read_calls(build_script("0; " + " ".join(generator.choices(words, k=12)), "said"))


@pytest.mark.parametrize(
    ("printed", "code"),
    [(build_result("no rule", 2), 2), ({"build": build_result("no rule", 2)}, 2), ("no rule", None)],
)
def test_single_command_gets_the_printed_output(read_calls, printed, code):
    assert read_calls(build_script(f"text(await {MAKE})", printed)) == [("make", "no rule", code)]


def test_several_commands_get_their_results_in_order(read_calls):
    settled = [{"status": "fulfilled", "value": item} for item in (build_result("built"), build_result("bad", 1))]
    source = f'await tools.apply_patch("p"); text(await Promise.allSettled([{MAKE}, {LINT}]))'
    assert read_calls(build_script(source, settled)) == [
        ("apply_patch", "", None),
        ("make", "built", 0),
        ("lint", "bad", 1),
    ]


@pytest.mark.parametrize("source", [f"text({MAKE} + {LINT})", f"{MAKE}; tools.exec_command({{cmd: next}})", "text(1)"])
def test_script_stays_one_call_if_output_is_ambiguous(read_calls, source):
    assert read_calls(build_script(source, "all of it")) == [("exec", "all of it", None)]


def test_execution_item_overrides_printed_output(read_calls):
    items = [build_execution_item("make", "no rule", 2), build_execution_item("cat a", "a", 0, "exec-2")]
    source = f"await {MAKE}; await tools.exec_command({{cmd: next}}); text('done')"
    assert read_calls(build_script(source, "done", items=items)) == [("make", "no rule", 2), ("cat a", "a", 0)]


def test_execution_item_does_not_duplicate_a_direct_call(read_calls):
    plain = build_script(
        '{"cmd": "lint"}', name="exec_command", id="plain", items=[build_execution_item("lint", "", 0, "plain")]
    )
    assert [name for name, _, _ in read_calls(build_script(MAKE), plain)] == ["make", "lint"]


@pytest.mark.parametrize(("error", "name"), [("Failed to find the lines", "apply_patch"), ("TypeError: no", "exec")])
def test_error_is_attributed_to_the_call_or_script_that_raised_it(read_calls, error, name):
    [(failed, output, flag)] = read_calls(
        build_script('tools.apply_patch("p")', f"Script error:\n{error}", state="failed")
    )
    assert (failed, output.endswith(error), flag) == (name, True, True)


def test_wait_call_completes_a_running_script(read_calls):
    wait_records = build_script('{"cell_id": "4"}', build_result("no rule", 2), name="wait", id="w")
    assert read_calls(build_script(MAKE, state="running with cell ID 4"), wait_records) == [
        ("make", "no rule", 2),
        ("wait", "", None),
    ]


@pytest.mark.parametrize("items", [[], [build_execution_item("make", "one two", 2)]])
def test_poll_in_later_script_completes_a_running_command(read_calls, items):
    polled = build_script('tools.write_stdin({session_id: 7, chars: ""})', build_result("two", 2), id="p", items=items)
    started = build_script(MAKE, {"session_id": 7, "output": "one "})
    assert read_calls(started, polled) == [("make", "one two", 2), ("write_stdin", "", None)]
