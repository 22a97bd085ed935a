"""Extracts tool contracts: the argument names and types of the calls to a custom tool that did not fail."""

from collections.abc import Iterator
from functools import lru_cache

from curator_batch.distill.arguments import JSON_TYPES, is_argument_name
from curator_batch.distill.fact import Fact
from curator_batch.distill.transcript import Transcript

MAX_ARGUMENTS = 64


class ContractFact(Fact):
    table = "contract_facts"

    tool: str
    arguments: str  # `name:type`, sorted and separated by spaces


def extract_contracts(transcript: Transcript) -> Iterator[ContractFact]:
    shapes = {
        (call.tool, tuple(call.arguments), tuple(map(type, call.arguments.values())))
        for call in transcript.calls
        if call.role == "other" and call.cause is None and len(call.arguments) <= MAX_ARGUMENTS
    }
    for tool, arguments in sorted({(tool, _format_arguments(names, types)) for tool, names, types in shapes}):
        yield ContractFact(tool, arguments)


@lru_cache(maxsize=4096)
def _format_arguments(names: tuple[str, ...], types: tuple[type, ...]) -> str:
    pairs = zip(names, types, strict=True)
    return " ".join(sorted(f"{name}:{JSON_TYPES.get(kind, 'null')}" for name, kind in pairs if is_argument_name(name)))
