"""What it takes to read an everyday coding session: long scripts, polled terminals and unnamed folders."""

import msgspec
import pytest

from curator_batch.distill.facts import Distiller
from curator_batch.parsing.shell import parse_script
from curator_batch.parsing.steps import get_step
from curator_batch.readers.run import Run
from curator_batch.settings import Settings
from tests.distill.cause_helpers import get_cause
from tests.logs import call, shell

SHIP = "cd web && git add a.ts && git commit -m x && git push 2>&1 | tail"
CHECK = "make fmt && make lint && make test"
LINT = "a.go:1:1: Error return value is not checked (errcheck)"


def transcript(*events, **fields):
    run = msgspec.convert({"run_id": "1", "events": events, **fields}, Run)
    return Distiller(Settings(), b"secret").build_transcript(run)


@pytest.mark.parametrize(
    ("script", "output", "place"),
    [
        (SHIP, "(eval):cd:1: no such file or directory: web", 0),
        (SHIP, "fatal: pathspec 'a.ts' did not match any files", 1),
        (SHIP, "The following paths are ignored by one of your .gitignore files:\na.ts", 1),
        (SHIP, LINT, 2),
        (SHIP, "fatal: The current branch topic has no upstream branch.", 3),
        (CHECK, LINT, 1),
        (CHECK, "--- FAIL: TestSum (0.00s)", 2),
        (CHECK, "error: the moon is in the wrong phase", None),
        ("make build && timeout 5 ./app", "zsh: command not found: timeout", 1),
    ],
)
def test_the_command_of_a_script_that_failed(script, output, place):
    assert get_cause(shell(script, output, 1)).culprit == place


def test_a_subcommand_in_a_message_is_no_value():
    assert get_cause(shell("gh pr checks 4", "no checks reported on the branch", 1)).line.startswith(
        "no checks reported"
    )


def test_a_pipe_does_not_hide_an_option_that_is_refused():
    assert (
        get_cause(shell("grep -P a b.txt | head", "grep: invalid option -- P\nusage: grep")).family == "unknown-option"
    )


@pytest.mark.parametrize(
    ("event", "folder"),
    [
        (call("Read", {"file_path": "/srv/shop/.claude/worktrees/tax/a.go"}), "/srv/shop/.claude/worktrees/tax"),
        (call("Read", {"file_path": "/home/al/src/second-clone/cmd/a.go"}), "/home/al/src/second-clone"),
        (call("exec_command", {"cmd": "ls", "workdir": "/srv/clone"}), "/srv/clone"),
        (call("Read", {"file_path": "/home/al/.config/tool/src/a.go"}), None),
        (call("Read", {"file_path": "/home/al/letters/a.txt"}), None),
    ],
)
def test_the_working_folder_of_a_log_that_names_only_its_project(event, folder):
    assert transcript(event, project="acme/shop").run.cwd == folder


@pytest.mark.parametrize(
    ("script", "name", "purpose"),
    [
        ("python3 scripts/seed.py", "seed.py", "run"),
        ("python3 generate_report.py", "generate_report.py", "run"),
        ("./scripts/gen-proto.sh", "gen-proto.sh", "generate"),
        ("./vendor/bin/sail artisan migrate", "artisan migrate", "migrate"),
        ("gh auth status", "gh auth status", "read"),
    ],
)
def test_a_name_is_not_taken_for_more_than_it_says(script, name, purpose):
    step = get_step(parse_script(script)[0])
    assert (step.name, step.purpose) == (name, purpose)
