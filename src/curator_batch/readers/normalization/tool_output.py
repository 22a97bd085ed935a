"""Parses the headers, footers and MCP wrappers that harnesses add to tool output into `ToolCall` fields."""

import re

from curator_batch.readers.normalization.decoding import parse_literal
from curator_batch.readers.normalization.values import to_object, to_text
from curator_batch.readers.run import ToolCall

_CLAUDE_HEADER = re.compile(r"(?:Error: )?Exit code (-?\d{1,10})(?:\n|$)")
CODEX_HEADER_LINE = (
    r"(?:Process exited with code|Exit code:) (?P<code>-?\d{1,10})"
    r"|Process running with session ID (?P<session>\d{1,20})"
    r"|Script (?P<state>completed|failed|terminated|running)(?: with cell ID (?P<cell>\S{1,99}))?"
    r"|Command: .{0,5000}"
    r"|(?:Chunk ID:|Wall time:?|Original token count:|Total output lines:) .{0,100}"
)
CODEX_HEADER = re.compile(
    rf"(?:Command: (?s:.{{0,5000}}?)\n(?=Chunk ID:))?(?:(?:{CODEX_HEADER_LINE})\n){{1,8}}Output:\n?"
)
# Rejections and launch failures are logged as plain text, with no exit code.
_CODEX_FAILURES = (
    "apply_patch verification failed",
    "exec_command failed",
    "write_stdin failed",
    "failed to parse function arguments",
    "failed in sandbox",
    "execution error",
    "unsupported call",
    "Command blocked by PreToolUse hook",
    "Tool call blocked by PreToolUse hook",
)
_GEMINI_FOOTER = ("Process Group PGID: ", "Background PIDs: ", "Signal: ", "Exit Code: ", "Error: (none)")
_MCP_KEYS = frozenset(
    {"content", "isError", "is_error", "structuredContent", "structured_content", "_meta", "meta", "resultType"}
)
_MCP_PREFIXES = ("{", "meta=", "content=[", "CallToolResult(")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# The last alternative consumes other strings, so that a flag inside one does not match.
_REPR_FIELD = re.compile(rf"\btext=({_STRING})|\bis(?:Error|_error)=(True|False)|{_STRING}|['\"].*", re.S)


def unwrap_claude_code_output(call: ToolCall) -> None:
    output = call.output
    if output.startswith("<tool_use_error>"):
        output, call.is_error = output.removeprefix("<tool_use_error>").replace("</tool_use_error>", "", 1), True
    if output.endswith(("</system-reminder>", "</system-reminder>\n")):
        output = output.rsplit("<system-reminder>", 1)[0].rstrip()
    if call.is_error and (header := _CLAUDE_HEADER.match(output)):
        call.exit_code, output = int(header[1]), output[header.end() :]
    call.output = output


def unwrap_codex_output(call: ToolCall) -> str | None:
    """Parse the Codex header of `call.output` into `call`. Return the session id if the command is still running."""
    if header := CODEX_HEADER.match(call.output):
        call.output = call.output[header.end() :]
        call.exit_code = int(header["code"]) if header["code"] else call.exit_code
        call.is_error = header["state"] == "failed" or call.is_error
        return header["session"]
    if call.output.startswith("{") and '"exit_code"' in call.output:
        wrapper = to_object(call.output)
        code = to_object(wrapper.get("metadata", wrapper)).get("exit_code")
        if type(code) is int and "output" in wrapper:
            call.output, call.exit_code = to_text(wrapper["output"]), code
    elif call.output.startswith(_CODEX_FAILURES):
        call.is_error = True
    return None


def unwrap_gemini_output(call: ToolCall) -> None:
    output = call.output
    if output.rstrip().endswith("</hook_context>"):
        output = output.partition("\n<hook_context>")[0].rstrip()
    if output.startswith("<untrusted_context"):
        output = output.partition(">")[2].rstrip().removesuffix("</untrusted_context>").strip("\n")
    if call.name == "run_shell_command" and output.startswith(("Output: ", "Command: ")):
        if output.startswith("Command: "):  # earlier versions repeat the command and its directory
            output = output if "\n" in output else output.replace("\\n", "\n")  # escaped twice
            output = output.partition("\nOutput: ")[2] or output.partition("\nStdout: ")[2] or output
        code: str = "0"  # an exit code of 0 is omitted
        for label in _GEMINI_FOOTER:
            body, _, last = output.rpartition("\n")
            if last.startswith(label):
                output = body
                code = last.removeprefix(label) if label == "Exit Code: " else code
        call.exit_code = int(code) if re.fullmatch(r"-?\d{1,10}", code) else None
        output = output.removeprefix("Output: ").removeprefix("(empty)")
    call.output = output


def unwrap_mcp_result(call: ToolCall) -> None:
    """If `call.output` is a `CallToolResult` as JSON or a repr, replace it with its text and copy its error flag."""
    output = call.output
    if not output.startswith(_MCP_PREFIXES) or not ("isError" in output or "is_error" in output):
        return
    if type(call.input) is dict and ("command" in call.input or "cmd" in call.input):
        return  # shell output is not an MCP result
    if output[0] == "{":
        result = to_object(parse_literal(output))
        if "content" not in result or not _MCP_KEYS.issuperset(result):
            return
        text, is_error = to_text(result["content"] or None), True in (result.get("isError"), result.get("is_error"))
    else:
        fields = _REPR_FIELD.findall(output)
        text = "\n".join(to_text(parse_literal(literal) or literal[1:-1]) for literal, _ in fields if literal)
        is_error = any(flag == "True" for _, flag in fields)
    call.output, call.is_error = text or output, is_error or call.is_error
