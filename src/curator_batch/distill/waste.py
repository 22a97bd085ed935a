"""Finds successful calls that count as wasted: retries of a failed call, and repeats of an identical call."""

from collections.abc import Iterator

from msgspec import json

from curator_batch.distill.fact import Fact
from curator_batch.distill.transcript import Call, Transcript

MAX_RETRY_DISTANCE = 3  # in calls; leaves room to look something up first

_encode = json.Encoder().encode


class WasteFact(Fact):
    table = "waste_facts"

    call_index: int
    failure_index: int | None  # the call that it retries; None for a repeat


def distill_waste(transcript: Transcript) -> Iterator[Fact]:
    failures: dict[str, Call] = {}  # the latest of each tool
    outputs: dict[tuple[str, bytes], str] = {}  # since the last request, edit or other shell command
    turn = 0
    for call in transcript.calls:
        if call.turn != turn or call.role == "edit":
            turn, outputs = call.turn, {}
        is_repeat = False
        if call.role not in ("edit", "bookkeeping"):
            key = (call.tool, _encode((call.script, call.arguments.get("workdir")) if call.script else call.arguments))
            is_repeat = bool(call.output) and outputs.get(key) == call.output
            if call.role == "shell" and not is_repeat:
                outputs = {}
            outputs[key] = call.output
        if call.cause:
            # Running a test again after fixing the code is work, not a retry.
            if not call.cause.is_routine:
                failures[call.tool] = call
        elif (failure := failures.get(call.tool)) and _is_retry(call, failure):
            yield WasteFact(call.index, failures.pop(call.tool).index)
        elif is_repeat:
            yield WasteFact(call.index, None)


def _is_retry(call: Call, failure: Call) -> bool:
    if call.turn != failure.turn or call.index - failure.index > MAX_RETRY_DISTANCE:
        return False
    if not (failure.script and failure.cause):
        return True
    return (failure.cause.program or failure.script.lstrip().partition(" ")[0]) in (call.script or "")
