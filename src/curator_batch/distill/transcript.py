"""A run with the parsed commands and failure causes that several distillers share."""

from typing import Any

from msgspec import Struct

from curator_batch.distill.tools import Role
from curator_batch.parsing.shell import Command
from curator_batch.parsing.steps import is_known_step
from curator_batch.readers.run import Run
from curator_batch.redaction import Redactor
from curator_batch.repositories.checkouts import Checkout
from curator_batch.settings.tailoring import Tailoring

_PATH_KEYS = ("file_path", "path", "absolute_path", "notebook_path", "dir_path", "target_file", "filePath", "filename")


class Cause(Struct, gc=False):
    """The cause of a failed call or run. All text is redacted."""

    line: str  # the cause line, with values that it echoes from the arguments masked
    signature: str  # the line under the fixed masks: no ids, paths, numbers or subject
    reason: str  # why it got this signature
    family: str | None = None  # the known kind of failure that it is, if any
    subject: str | None = None  # what is missing or at fault, such as a program or a table
    program: str | None = None  # the shell program that failed, where that is clear
    is_routine: bool = False  # ordinary work, such as a failing test or a compile error
    is_transient: bool = False  # a timeout, a rate limit, a server or network fault
    culprit: int | None = None  # the index of the command that failed, where that is clear


class Call(Struct, gc=False):
    """One tool call and its result. Only `cause` is redacted."""

    index: int  # among the run's calls, from 0
    event_index: int  # among the run's events
    turn: int  # how many human turns came before it
    line: int
    tool: str
    role: Role
    arguments: dict[str, Any]
    output: str
    is_error: bool | None
    exit_code: int | None
    script: str | None  # a shell call's text
    commands: tuple[Command, ...]  # the simple commands of `script`
    cwd: str | None = None  # of the shell, where the log records it
    has_result: bool = True  # False if the log does not show how the call ended
    cause: Cause | None = None  # set if a failure was detected, regardless of `is_error`

    @property
    def has_run(self) -> bool:
        """True if the call executed, even with failing tests. False if it was refused or declined."""
        return self.cause.is_routine if self.cause else self.has_result and not self.is_error

    @property
    def paths(self) -> list[str]:
        """The file and directory paths in `arguments`."""
        return [path for key in _PATH_KEYS if key in self.arguments and type(path := self.arguments[key]) is str]

    @property
    def workdir(self) -> str:
        return directory if type(directory := self.arguments.get("workdir")) is str else ""


class Transcript(Struct, gc=False):
    run: Run
    calls: list[Call]
    redact: Redactor
    tailoring: Tailoring
    capture_prompt_edits: bool
    checkout: Checkout | None = None

    def can_store_step(self, step: str, call: Call) -> bool:
        """Return True if `step` is well known, or if each of its words is in the redacted script of `call`.

        The parser may split a secret into words that no redaction pattern matches separately.
        """
        return is_known_step(step) or all(word in self.redact(call.script or "") for word in step.split())
