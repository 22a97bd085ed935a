"""Lists the actions of a run: each tool call and each significant shell command, with its features and status."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from curator_batch.distill.arguments import extract_argument_features, flatten_arguments
from curator_batch.distill.causes.commands import infer_failed_command_index
from curator_batch.distill.operations import get_operation
from curator_batch.distill.provenance import Provenance
from curator_batch.distill.sandbox import is_escalated
from curator_batch.distill.tools import infer_effect
from curator_batch.distill.transcript import Call, Transcript
from curator_batch.features import Feature
from curator_batch.parsing.normalization import normalize_command, to_relative_path
from curator_batch.parsing.shell import Command, join_directory
from curator_batch.parsing.steps import get_step
from curator_batch.readers.run import UserTurn

type Status = Literal["ok", "red", "failed", "unknown"]
"""`red`: a routine failure, such as a failing test. `unknown`: declined, never reached, or without a known result."""

MAX_COMMANDS = 40
_PATCHED_FILE = re.compile(r"^\*\*\* (Update|Add) File: (.{1,200})$", re.M)
_CREATING_TOOL = re.compile("write|create", re.I)


class Action(Struct, gc=False):
    call: Call
    command_index: int
    step: str  # a shell step, a tool, or one operation of a tool
    purpose: str  # the `Purpose` of a shell step or harness tool; the `Effect` of a team's own tool
    status: Status
    features: list[Feature]
    arguments: dict[str, Any]  # not redacted, and only compared within the run
    command: str | None = None  # normalised; of an edit, the file's path
    directory: str | None = None  # relative to the repository; None outside it

    @property
    def has_run(self) -> bool:
        return self.status in ("ok", "red")


def list_actions(transcript: Transcript) -> list[Action]:
    actions: list[Action] = []
    events, root = transcript.run.events, transcript.run.cwd
    provenance = Provenance() if any(call.role == "other" for call in transcript.calls) else None
    created_files: set[str] = set()
    event_index = 0
    for call in transcript.calls:
        for event in events[event_index : call.event_index] if provenance else ():
            if provenance and type(event) is UserTurn:
                provenance.add_message(event.text)
        event_index = call.event_index
        status = _get_status(call)
        if call.commands:
            actions += _build_command_actions(call, status, transcript, created_files)
        elif provenance and call.role == "other":
            actions.append(_build_tool_action(call, status, provenance))
        elif call.role == "edit":
            for index, (verb, path) in enumerate(_list_edited_files(call)):
                created_files.update([posixpath.basename(path)] * (verb == "Add"))
                relative_path = to_relative_path(path, root) if path else None
                actions.append(Action(call, index, call.tool, "edit", status, [], call.arguments, relative_path))
        elif call.role != "bookkeeping" or call.cause:
            purpose = {"read": "read", "search": "read", "delegate": "delegate"}.get(call.role, "adhoc")
            actions.append(Action(call, 0, call.tool, purpose, status, [], call.arguments))
            if provenance and status == "ok":
                provenance.add_result(call.tool, {}, call.output)
    return actions


def _list_edited_files(call: Call) -> list[tuple[str, str]]:
    """Return (`Add` or `Update`, path) for each file that `call` edits, or one empty pair if it names no file."""
    verb = "Add" if _CREATING_TOOL.search(f"{call.tool} {call.arguments.get('command')}"[:40]) else "Update"
    patches = (text for text in call.arguments.values() if type(text) is str)
    files = [(verb, path) for path in call.paths] or [
        file for patch in patches for file in _PATCHED_FILE.findall(patch)
    ]
    return files[:MAX_COMMANDS] or [("", "")]


def _get_status(call: Call) -> Status:
    if call.cause:
        return "red" if call.cause.is_routine and call.role == "shell" else "failed"
    return "unknown" if call.is_error or call.exit_code or not call.has_result else "ok"


def _build_tool_action(call: Call, status: Status, provenance: Provenance) -> Action:
    step, arguments = get_operation(call.tool, call.arguments), flatten_arguments(call.arguments)
    features = [*extract_argument_features(arguments), *provenance.trace_arguments(arguments)]
    if provenance.is_confirmed:
        features.append(Feature("confirmed"))
    if status == "ok":
        features += provenance.add_result(step, arguments, call.output)
    return Action(call, 0, step, infer_effect(step, call.output), status, features, arguments)


def _build_command_actions(
    call: Call, status: Status, transcript: Transcript, created_files: set[str]
) -> Iterator[Action]:
    root = transcript.run.cwd
    failed_index = infer_failed_command_index(call) if call.cause else len(call.commands)
    is_index_known = not call.cause or call.cause.culprit is not None
    base = join_directory(call.cwd or join_directory(root or "", transcript.run.subdirectory or ""), call.workdir)
    exports: tuple[str, ...] = ()
    activation: tuple[str, ...] = ()
    redacted_script = ""
    for index, command in enumerate(call.commands[: max(MAX_COMMANDS, failed_index + 1 if call.cause else 0)]):
        step = get_step(command)
        created_files.update(map(posixpath.basename, command.writes))
        is_setup = command.program in ("export", "source", ".")
        if (
            index != failed_index
            and not is_setup
            and (step.purpose == "glue" or (command.is_piped and step.purpose == "read"))
        ):
            continue
        directory = to_relative_path(posixpath.normpath(join_directory(base, command.directory)), root)
        if is_setup and index != failed_index:
            if command.program == "export":
                exports += command.args[:4]
            elif path := command.args and to_relative_path(command.args[0], root):
                activation = ("source", path, "&&")
            continue
        command = replace(command, env=exports + command.env) if exports else command
        variables, head, tail = normalize_command(command, root, directory, transcript.redact)
        if step.purpose == "run":  # an unknown program
            # The parser can split a secret into commands and words that no pattern matches alone.
            redacted_script = redacted_script or transcript.redact(call.script or "")
            if redacted_script != call.script and not all(word in redacted_script for word in step.name.split()):
                variables, head, tail = (), ("<value>",) * (step.program_index + 1), ()
        is_skipped = command.operator == "||" or any(c.operator == "||" for c in call.commands[index + 1 : index + 2])
        is_passed = index < failed_index and is_index_known and status != "unknown" and not is_skipped
        # A secret that the parser split into words is masked in `head`, and must not remain in the step's name.
        name = step.name if "<value>" not in head[step.program_index :] else "<program>"
        launch = [*activation, *(word for word in head[: max(step.program_index, 1)] if word != "-m")]
        yield Action(
            call,
            index,
            name,
            "adhoc" if name.partition(" ")[0] in created_files else step.purpose,
            status if index == failed_index else "ok" if is_passed else "unknown",
            _list_command_features(call, command, (*variables, *head[1:], *tail), tail, " ".join(launch), directory),
            {"path": command.path, "args": command.args, "env": command.env, "directory": command.directory},
            " ".join((*activation, *(w for w in command.wrappers if w in ("sudo", "doas")), *variables, *head, *tail)),
            directory,
        )


def _list_command_features(
    call: Call, command: Command, words: tuple[str, ...], tail: tuple[str, ...], launch: str, directory: str | None
) -> list[Feature]:
    features = [Feature("launch", "", "", launch), Feature("folder", "", "", directory or "<outside>")]
    features += [Feature("env", word.partition("=")[0]) for word in words[: len(command.env[:4])] if "=" in word]
    features += [
        Feature("flag", word.partition("=")[0]) for word in words if word[0] == "-" and word not in ("-m", "--")
    ]
    operands = [word for word in tail if word[0] != "-" and "<" not in word]
    features += [Feature("operand", name) for word in operands for name in (word, posixpath.dirname(word)) if name]
    features += [Feature("wrapper", wrapper) for wrapper in command.wrappers]
    if command.has_glob:
        features.append(Feature("glob"))
    if is_escalated(call):
        features.append(Feature("setting", "escalated"))
    return list(dict.fromkeys(features))
