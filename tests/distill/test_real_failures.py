"""Runs real programs with invalid input and extracts causes from their output."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.distill.cause_helpers import get_cause
from tests.logs import shell

FILES = {"notes.txt": "Error: Permission denied\n", "test_red.py": "def test_red():\n    open('absent')\n"}
PYTEST = "python -m pytest -q -p no:cacheprovider --noconftest"


@pytest.fixture
def run_command(tmp_path, needs):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = {"PATH": path, "LC_ALL": "C", "GIT_CEILING_DIRECTORIES": str(tmp_path.parent)}
    env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"

    def run(command, program="bash"):
        needs(shutil.which("bash") and shutil.which(program, path=path), program)
        process = subprocess.run(
            ["bash", "-c", command], cwd=tmp_path, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        return get_cause(shell(command, process.stdout, process.returncode), cwd=str(tmp_path))

    return run


@pytest.mark.parametrize(
    ("program", "command", "family", "subject"),
    [
        ("bash", "frobnicate --all", "missing-program", "frobnicate"),
        ("bash", "frobnicate | cat", "missing-program", "frobnicate"),
        ("bash", "cd web/app", "missing-file", "web/app"),
        ("bash", "cat notes.txt absent.txt", "missing-file", "absent.txt"),
        ("bash", "./notes.txt", "permission-denied", "notes.txt"),
        ("bash", "echo 'open", "shell-syntax", None),
        ("python", "python -c 'import frobnicate'", "missing-module", "frobnicate"),
        ("python", "python -c '1 / 0' 2>&1 | tail -5", "exception", None),
        ("python", "python absent.py", "missing-file", "absent.py"),
        ("python", f"{PYTEST} test_red.py | tail -3", "test-failure", None),
        ("git", "git status", "version-control", None),
        ("make", "make -f /dev/null lint", "missing-script", "lint"),
    ],
)
def test_a_real_failure_gets_its_family_and_subject(run_command, program, command, family, subject):
    actual = run_command(command, program)
    assert (actual.family, actual.subject) == (family, subject)


@pytest.mark.parametrize(
    "command",
    [
        "grep absent notes.txt",
        "cat notes.txt | grep absent",
        "cat notes.txt && grep -c absent notes.txt",
        "diff notes.txt test_red.py",
        "test -d absent && echo yes",
        "command -v frobnicate",
        "ls absent 2>/dev/null",
        "cat notes.txt | head",
    ],
)
def test_probe_or_file_output_is_not_a_failure(run_command, command):
    assert run_command(command) is None
