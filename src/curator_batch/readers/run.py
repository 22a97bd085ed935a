"""Defines `Run`, the output type of every reader and the schema of the native log."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

Outcome = Literal["success", "failure", "unknown"]

# Fields set by readers have other names in JSON, so that a native log cannot set them.
_INTERNAL_FIELDS = (
    "line", "uid", "requests", "source_file", "source_line", "is_partial", "is_fragment", "unread", "subdirectory",
    "id_namespace", "has_result", "directory_hash", "remote_url", "branch", "pull_request_urls", "worktrees",
)  # fmt: skip
INTERNAL = {name: f"internal {name}" for name in _INTERNAL_FIELDS}


class _Event(Struct, tag_field="type", kw_only=True, gc=False, rename=INTERNAL, forbid_unknown_fields=True):
    line: int = 0  # in the run's `source_file`; 0 means the run's `source_line`


class UserTurn(_Event, tag="user"):
    """Text typed by a user, excluding text injected by a harness or script."""

    text: str = ""


class AssistantTurn(_Event, tag="assistant"):
    text: str = ""


class ToolCall(_Event, tag="tool", rename=INTERNAL | {"cwd": "internal cwd"}):
    name: str = ""
    input: Any = None
    output: str = ""
    is_error: bool | None = None  # as reported by the harness
    exit_code: int | None = None
    has_result: bool = True  # False if no result was logged; such a call does not count as a success
    started_at: datetime | None = None  # in UTC
    duration_ms: int | None = None  # from the call to its result, including any wait for approval
    cwd: str | None = None  # the shell's working directory when the call was made, where the log records it
    uid: str | None = None  # set only if globally unique; runs that share a uid have copied history


class Memory(_Event, tag="memory"):
    text: str = ""
    personal: bool = False


class PromptEdit(_Event, tag="prompt_edit"):
    agent: str | None = None
    field: str = ""
    default: str = ""
    text: str = ""
    opt_out: bool = False


class Feedback(_Event, tag="feedback"):
    source: Literal["review", "incident", "flag", "job", "approval"] = "review"
    subject: str | None = None
    text: str = ""


Event = UserTurn | AssistantTurn | ToolCall | Memory | PromptEdit | Feedback


class Request(Struct, gc=False):
    """One request to a model. `input_tokens` includes cache reads (`cached_tokens`) and cache writes."""

    model: str | None = None
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    cache_write_1h_tokens: int = 0  # the part of `cache_write_tokens` with a one-hour time to live
    uid: str | None = None  # see `ToolCall.uid`


class Run(Struct, kw_only=True, gc=False, rename=INTERNAL, forbid_unknown_fields=True):
    run_id: str
    started_at: datetime | None = None  # in UTC
    ended_at: datetime | None = None
    company: str | None = None
    department: str | None = None
    project: str | None = None
    agent: str | None = None
    agent_version: str | None = None
    user: str | None = None
    model: str | None = None
    task_id: str | None = None
    parent_run_id: str | None = None
    workflow: str | None = None
    skills: list[str] = []
    outcome: Outcome = "unknown"
    error_type: str | None = None
    error: str | None = None
    input_tokens: int | None = None  # totals, for a log that lists no `requests`
    output_tokens: int | None = None
    requests: list[Request] = []
    cwd: str | None = None  # distilling replaces it with the root of the working tree, where that is known
    subdirectory: str = ""  # the logged working directory, relative to that root
    directory_hash: str | None = None  # SHA-256 of the working directory, for a log that omits the path
    remote_url: str | None = None
    branch: str | None = None
    pull_request_urls: list[str] = []
    worktrees: dict[str, str] = {}  # maps each worktree path to the original working directory
    events: list[Event] = []
    source_file: str = ""
    source_line: int = 0
    id_namespace: str | None = None  # set where `run_id` is a counter that may restart; part of the run's identity
    is_partial: bool = False  # other files may contain more of this run
    is_fragment: bool = False  # contains only metadata, such as a score or a generic span, and no agent step
    unread: list[tuple[int, str]] = []  # the line (as for an event) and cause of each part that could not be read


class Reject(Struct, gc=False):
    """A record that could not be read."""

    source_file: str
    source_line: int
    reason: str
