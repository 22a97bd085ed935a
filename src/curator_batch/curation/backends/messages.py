"""The request and response types of the model back ends."""

from typing import Literal, NamedTuple

from curator_batch.scope import Scope


class TokenCounts(NamedTuple):
    input: int
    output: int


class Prompt(NamedTuple):
    purpose: Literal["curation", "prompt_edit", "digest"]
    scope: Scope
    text: str
    model: str
    max_output_tokens: int
    timeout_seconds: float


class Reply(NamedTuple):
    text: str = ""
    usage: TokenCounts | None = None  # None if unreported, in which case tokens may still have been billed
    failure: str | None = None  # the call's status, if it has no usable text
    explanation: str = ""  # of the failure, from the server or the command
    is_outage: bool = False  # other prompts would fail too, and this one may succeed later
    cost_usd: float | None = None  # if the back end reports it
