"""`[curation]`: the curator model."""

from typing import Literal

from pydantic import Field

from curator_batch.settings.section import Section


class Curation(Section):
    backend: Literal["api", "command"] | None = None
    """The back end for each sweep's evidence packs: the server in `[model]`, or `command`. Unset, none is sent."""
    command: tuple[str, ...] = ()
    """A program that reads the request on standard input, and its arguments, such as `{schema}` or `{schema_file}`."""
    model: str | None = None
    """The model name of `command`, used for prices and on cards. By default the program's name."""
    max_pack_tokens: int = Field(30_000, ge=500)
    """The maximum size of an evidence pack, estimated at four bytes per token."""
    max_pack_runs: int = Field(1000, ge=3)
    """The maximum number of runs per pack. Later packs read the remaining runs."""
    min_new_runs: int = Field(10, ge=1)
    """The number of new or changed runs after which a project gets another pack."""
    max_output_tokens: int = Field(16_000, ge=1)
    """The output token limit for the answer to a pack, including reasoning tokens."""
    timeout_seconds: float = Field(600, gt=0, allow_inf_nan=False)
    """The timeout for the answer to a pack."""
