"""Detects sandbox denials, which look like ordinary errors, by a successful retry outside the sandbox."""

from collections.abc import Sequence

from curator_batch.distill.transcript import Call
from curator_batch.parsing.steps import get_step

_ESCALATIONS = ("with_escalated_permissions", "dangerouslyDisableSandbox")
_MAX_CALLS_BETWEEN = 3


def is_escalated(call: Call) -> bool:
    """Return True if `call` has the Codex or Claude Code argument that requests to leave the sandbox."""
    arguments = call.arguments
    return arguments.get("sandbox_permissions") == "require_escalated" or any(map(arguments.get, _ESCALATIONS))


def is_retried_outside_sandbox(call: Call, calls: Sequence[Call]) -> bool:
    """Return True if one of the next `calls` repeats the failed `call` outside the sandbox without the same error."""
    for retry in calls[call.index + 1 : call.index + 1 + _MAX_CALLS_BETWEEN] if call.commands else ():
        if retry.role == "edit":
            break
        if retry.script and is_escalated(retry) and retry.has_run and call.cause != retry.cause:
            steps = [{get_step(command).name for command in attempt.commands} - {"cd"} for attempt in (call, retry)]
            return bool(steps[0] & steps[1]) and not is_escalated(call)
    return False
