"""Typed features that describe a tool call without its argument values."""

from typing import Literal, NamedTuple

type FeatureKind = Literal[
    # Of a tool's argument, which is `name`.
    "type",  # string, array, ..., null or empty
    "form",  # a date layout, digits, prefix:inv_, symbol:#, ...
    "case",  # upper, lower or mixed
    "words",  # one or several
    "choice",  # a boolean, or a short value under a status-like name
    "lengths",  # equal or unequal to that of the list argument `key`
    "source",  # the tool whose result had the value first, <user> or <nowhere>
    "holder",  # the result of the tool `key` had the value
    "field",  # a field of an earlier result that contained the value; `key` is `tool.field`
    # Of a tool call.
    "confirmed",  # the preceding user message was a confirmation
    "result",  # the value of the status-like field `name` in its result
    # Of a shell command.
    "flag",
    "operand",
    "env",
    "wrapper",
    "launch",  # the words that start the step, such as `uv run`
    "folder",  # the working directory, relative to the repository
    "glob",  # an unquoted glob pattern
    "setting",  # an argument of the shell tool
    # Only in recoveries.
    "before",  # the step `name` came between the failure and its recovery
    "instead",  # the step `name` replaced the failed one
    "change",  # the argument `name` was the only one that changed
    "omitted",  # the next search left out the argument `name`; the value is `failed` if it found nothing either
    "shortened",  # likewise, with only some of the words of the argument `name`
    "retry",  # identical input; the value is `failed` if the retry failed too
]

PRESENT, ABSENT = "yes", "absent"
USER, NOWHERE = "<user>", "<nowhere>"
FILE_EDIT = "<edit>"  # as the name of a `before` step


class Feature(NamedTuple):
    """A `value` in the slot (`kind`, `name`, `key`). A call has one value per slot, or ABSENT."""

    kind: FeatureKind
    name: str = ""
    key: str = ""
    value: str = PRESENT
