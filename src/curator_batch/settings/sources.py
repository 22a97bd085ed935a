"""`[[sources]]`: log locations, and defaults for the fields that the logs omit."""

import re
from typing import Literal

from pydantic import Field, field_validator

from curator_batch.settings.section import Location, Section, TimeZone

FieldName = Literal[
    "run_id", "started_at", "ended_at", "company", "department", "project", "agent", "user", "model", "task_id",
    "parent_run_id", "workflow", "skills", "outcome", "error_type", "error", "input_tokens", "output_tokens",
    "events", "messages", "request", "step", "tool", "input", "output", "is_error", "exit_code",
]  # fmt: skip
_PATH_FIELDS = ("model", "task_id", "agent", "workflow")


class Source(Section):
    name: str
    """The name of the source in reports."""
    path: Location
    """A file, a directory, a glob, or an fsspec URL such as `s3://bucket/logs/`."""
    company: str | None = None
    """The company of runs whose log names none."""
    department: str | None = None
    """The department of runs whose log names none."""
    project: str | None = None
    """The project of runs whose log names none. It also replaces a project guessed from a working directory."""
    time_zone: TimeZone = "UTC"
    """The IANA zone of times that carry no offset."""
    date_order: Literal["day-first", "month-first"] | None = None
    """The field order of an ambiguous date such as 03/04/2026. Unset, such a record is rejected."""
    encoding: str | None = None
    """The text encoding of the files, such as `cp1252`. Unset, it is UTF-8, or that of the byte-order mark."""
    fields: dict[FieldName, str] = Field(default_factory=dict)
    """The column, dotted path, span attribute or score that holds a field, as in `{ department = "meta.team" }`."""
    path_pattern: str | None = None
    """A regular expression on each file's path. Groups such as `(?P<model>[^/]+)` fill in what the log omits."""
    outcomes: dict[str, Literal["success", "failure", "unknown"]] = Field(default_factory=dict)
    """Maps custom outcome values to standard ones, as in `{ escalated = "failure" }`."""
    show_user_messages: bool | None = None
    """Whether reviewers and the curator model may read user messages. Unset, only for coding agents."""

    @field_validator("path_pattern")
    @classmethod
    def _validate_path_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            try:
                names = re.compile(pattern).groupindex.keys()
            except re.PatternError as error:
                raise ValueError(f"invalid regular expression: {error}") from None
            if not names or names - _PATH_FIELDS:
                raise ValueError(f"expected named groups among {', '.join(_PATH_FIELDS)}, as in (?P<model>[^/]+)")
        return pattern

    @field_validator("encoding")
    @classmethod
    def _validate_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except LookupError:
            raise ValueError(f"{name} is not a text encoding, such as cp1252") from None
        return name
