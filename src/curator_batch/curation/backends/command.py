"""The back end for a command that reads the prompt on standard input."""

import json
import os
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from curator_batch.curation.backends.messages import Prompt, Reply, TokenCounts

_MAX_EXPLANATION_CHARS = 2000


def run_command(prompt: Prompt, answer_schema: dict[str, Any], command: Sequence[str]) -> Reply:
    """Run `command` without a shell, in an empty directory, so that an agent finds no project to read or change."""
    schema = json.dumps(answer_schema)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("CURATOR_")}
    with tempfile.TemporaryDirectory(prefix="curator-") as root:
        schema_path, directory = Path(root, "schema.json"), Path(root, "empty")
        schema_path.write_text(schema, encoding="utf-8")
        directory.mkdir()
        arguments = [{"{schema}": schema, "{schema_file}": str(schema_path)}.get(word, word) for word in command]
        try:
            process = subprocess.Popen(
                arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                cwd=directory,
                env=environment | {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1"},
                encoding="utf-8",
                errors="replace",
                start_new_session=True,
            )
        except OSError as error:
            return Reply(usage=TokenCounts(0, 0), failure="command_failed", explanation=str(error), is_outage=True)
        with process:
            try:
                output, errors = process.communicate(prompt.text, prompt.timeout_seconds)
            except subprocess.TimeoutExpired:
                return Reply(failure="timeout", is_outage=True)
            finally:
                with suppress(ProcessLookupError, PermissionError):  # child processes could otherwise keep using tokens
                    os.killpg(process.pid, signal.SIGKILL)
    reply = _parse_output(output)
    if process.returncode and not reply.failure:
        explanation = f"exit code {process.returncode}: {(errors.strip() or output)[-_MAX_EXPLANATION_CHARS:]}"
        return Reply(usage=reply.usage, failure="command_failed", explanation=explanation, is_outage=True)
    return reply


def _parse_output(output: str) -> Reply:
    """Parse `output` as the JSON of Claude Code, llm, Gemini CLI or Codex, or else return it as the reply's text."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        match _load_records(output):
            case [{"is_error": is_error, "usage": usage} as result]:
                input_count = sum(count for key, count in usage.items() if key.endswith("input_tokens"))
                tokens, cost = _build_token_counts(input_count, usage["output_tokens"]), result.get("total_cost_usd")
                text = json.dumps(answer) if (answer := result.get("structured_output")) else result.get("result", "")
                reply = Reply(str(text), tokens, cost_usd=None if cost is None else max(0.0, float(cost)))
                if result.get("stop_reason") in ("max_tokens", "refusal"):
                    failure = "refused" if result["stop_reason"] == "refusal" else "truncated"
                    return reply._replace(failure=failure, explanation=reply.text)
                if is_error:
                    return reply._replace(failure="command_failed", explanation=reply.text, is_outage=True)
                return reply
            case [[{"response": str(text)} as result]]:
                return Reply(text, _build_token_counts(result.get("input_tokens"), result.get("output_tokens")))
            case [{"response": str(text), "stats": {"models": models}}]:
                counts = [model["tokens"] for model in models.values()]
                input_count, total = (sum(count[key] for count in counts) for key in ("prompt", "total"))
                return Reply(text, _build_token_counts(input_count, total - input_count))
            case [*events, {"type": "turn.completed", "usage": usage}]:
                items = [event["item"] for event in events if event.get("item", {}).get("type") == "agent_message"]
                return Reply(str(items[-1]["text"]), _build_token_counts(usage["input_tokens"], usage["output_tokens"]))
    return Reply(output)


def _load_records(output: str) -> list[Any]:
    try:
        return [json.loads(output)]
    except ValueError:
        return [json.loads(line) for line in output.split("\n") if line.strip()]


def _build_token_counts(input_count: int | None, output_count: int | None) -> TokenCounts | None:
    return TokenCounts(max(0, int(input_count)), max(0, int(output_count or 0))) if input_count else None
