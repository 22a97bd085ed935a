"""Which files an export writes, and what it does to files that exist."""

import json
import os
from dataclasses import replace

import pytest

from curator_batch.library.loading import managed_block
from curator_batch.review.storage.store import open_store
from curator_batch.scope import Scope
from tests.library.builders import SUPPORT, Reviewer, build_rule, read_all_text, read_files, write_text
from tests.logs import call, run, shell

LESSON = "Regenerate the client after a schema change."
OWN = "# Ours\n"


@pytest.fixture
def export(curator, reviewer, output_directory):
    def run_export(*flags, ok=True):
        return curator("export", output_directory, *flags, ok=ok)

    run_export.proposal_id = reviewer.approve(build_rule(LESSON, "Regenerate the client"))
    return run_export


def find_files_containing(directory, text):
    return {name for name, content in read_files(directory).items() if text.encode() in content}


@pytest.mark.parametrize(
    ("existing", "expected"),
    [
        ({}, set()),
        ({"GEMINI.md": OWN}, {"GEMINI.md"}),
        ({"GEMINI.md": "See @./AGENTS.md.\n"}, set()),
        ({".gemini/settings.json": "{}"}, {"GEMINI.md"}),
        ({".gemini/settings.json": '{"context": {"fileName": ["GEMINI.md", "AGENTS.md"]}}'}, set()),
        ({"AGENTS.override.md": OWN}, {"AGENTS.override.md"}),
        ({".github/copilot-instructions.md": OWN}, {".github/copilot-instructions.md"}),
        ({"CLAUDE.local.md": OWN}, {"CLAUDE.md"}),
        ({"../CLAUDE.md": OWN}, {"CLAUDE.md"}),
        ({"CLAUDE.md": "@AGENTS.md\n"}, set()),
        ({"CLAUDE.md": "Not `@AGENTS.md`:\n~~~\n@AGENTS.md\n~~~\n"}, {"CLAUDE.md"}),
        ({".claude/CLAUDE.md": "@AGENTS.md\n"}, {".claude/CLAUDE.md"}),
        ({".claude/CLAUDE.md": "@../AGENTS.md\n"}, set()),
    ],
)
def test_each_agent_gets_a_lesson_once_until_it_is_retired(export, reviewer, output_directory, existing, expected):
    for name, text in existing.items():
        write_text(output_directory / name, text)
    original = read_files(output_directory)
    export()
    assert find_files_containing(output_directory, LESSON) == {"AGENTS.md", *expected}
    assert "0 files changed" in export().stderr
    reviewer.retire(export.proposal_id)
    export()
    assert read_files(output_directory) == original


def test_agents_in_the_logs_get_their_files(curator, export, output_directory):
    curator.sweep([run(name, shell("ls"), agent=name) for name in ("claude-code", "gemini-cli")])
    export()
    assert find_files_containing(output_directory, LESSON) == {"AGENTS.md", "CLAUDE.md", "GEMINI.md"}


@pytest.mark.parametrize("layout", ["all", "claude"])
def test_a_new_claude_file_imports_the_agents_file(export, output_directory, layout):
    write_text(output_directory / "AGENTS.md", OWN)
    write_text(output_directory / "CLAUDE.local.md", OWN)
    export("--layout", layout)
    assert " @AGENTS.md " in (output_directory / "CLAUDE.md").read_text()
    assert read_all_text(output_directory).count(LESSON) == 1


def test_the_block_stays_within_the_codex_limit(export, reviewer, output_directory):
    original = "- Name things well.\n" * 1700
    path = write_text(output_directory / "AGENTS.md", original)
    assert "32 KiB" in export().stderr
    assert LESSON in path.read_text()[:32768]
    reviewer.retire(export.proposal_id)
    export()
    assert path.read_text() == original


def test_a_lesson_is_one_line_without_a_repeated_title(export, reviewer, output_directory):
    reviewer.approve(build_rule("Run:\n```sh\nmake clean\n\nmake\n```", "Stale builds"))
    export()
    assert "0 files changed" in export().stderr
    lines = [line.partition(" <!--")[0] for line in (output_directory / "AGENTS.md").read_text().splitlines()]
    assert lines[3:-1] == [f"- {LESSON}", "- Stale builds: Run:", "  ```sh", "  make clean", "", "  make", "  ```"]


def test_a_format_1_block_is_upgraded(export, output_directory):
    items = {export.proposal_id: "### Old\n\nOld text.", "pforeign": "### Theirs\n\nTheir text."}
    body = "\n\n".join(
        f"<!-- curator:item {key} {managed_block.compute_checksum(text)} -->\n{text}" for key, text in items.items()
    )
    write_text(
        output_directory / "AGENTS.md",
        f"{managed_block.BEGIN}\n{managed_block.HEADING}\n\n{body}\n{managed_block.END}\n",
    )
    assert "warning" not in export().stderr + export().stderr
    assert [text in read_all_text(output_directory) for text in (LESSON, "Their text.", "Old")] == [True, True, False]


@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_machine_specific_lesson_goes_to_an_ignored_file(curator, export, reviewer, output_directory, agent):
    (output_directory / ".git").mkdir()
    curator.sweep([run(1, shell("ls"), agent=agent)])
    reviewer.approve(build_rule("Quote globs in zsh.", watch={"is_machine_specific": True}))
    export()
    expected = "CLAUDE.local.md" if agent == "claude-code" else "AGENTS.local.md"
    assert find_files_containing(output_directory, "Quote globs") == {expected}
    assert (output_directory / ".gitignore").read_text() == f"{expected}\n"
    assert ("AGENTS.local.md" in (output_directory / "AGENTS.md").read_text()) == (agent == "codex")


def test_an_agent_without_a_shell_gets_no_shell_lessons(curator, reviewer, tmp_path):
    curator.sweep([run(1, shell("ls"), agent="coder", department="tools"), run(2, call("book_slot"), agent="helpdesk")])
    reviewer.approve(build_rule("Quote globs.", scope=Scope("acme"), watch={"tools": ["Bash"]}))
    reviewer.approve(build_rule("Be brief.", scope=Scope("acme")))
    for flag, name, expected in [
        ("agent", "coder", True),
        ("agent", "helpdesk", False),
        ("department", "support", False),
    ]:
        curator("export", tmp_path / name, f"--{flag}", name)
        assert ("Quote globs." in read_all_text(tmp_path / name), "Be brief." in read_all_text(tmp_path / name)) == (
            expected,
            True,
        )


@pytest.mark.parametrize("encoding", ["utf-16", "utf-8-sig", "latin-1"])
def test_the_encoding_of_a_file_is_kept(export, output_directory, encoding):
    path = output_directory / "AGENTS.md"
    path.write_bytes("# Café\r\n".encode(encoding))
    export()
    text = path.read_bytes().decode(encoding)
    assert text.startswith("# Café\r\n") and LESSON in text and text.count("\n") == text.count("\r\n")


def test_a_read_only_file_stops_the_export(export, output_directory):
    write_text(output_directory / "CLAUDE.md", OWN).chmod(0o444)
    assert "read-only" in export(ok=False).stderr
    assert read_files(output_directory) == {"CLAUDE.md": OWN.encode()}


def test_a_hard_link_is_kept(export, output_directory):
    path = write_text(output_directory / "AGENTS.md", OWN)
    os.link(path, output_directory / "GEMINI.md")
    export()
    assert path.samefile(output_directory / "GEMINI.md") and path.read_text().count(LESSON) == 1


def test_another_installation_does_not_remove_the_same_lesson(export, new_curator, output_directory):
    export()
    other = new_curator()
    with open_store(other.settings) as store:
        assert Reviewer(store).approve(build_rule(LESSON, "Regenerate the client")) == export.proposal_id
        other("export", output_directory)
        Reviewer(store).retire(export.proposal_id)
    other("export", output_directory)
    assert LESSON in read_all_text(output_directory)


def test_a_dry_run_prints_the_diff_and_a_summary(export, reviewer, output_directory, tmp_path):
    path = write_text(output_directory / "AGENTS.md", OWN)
    diff = export("--dry-run", "--summary", tmp_path / "summary.md").stdout
    assert "--- a/AGENTS.md\n+++ b/AGENTS.md" in diff and f"\n+- {LESSON}" in diff
    assert read_files(output_directory) == {path.name: OWN.encode()}
    assert "### Regenerate the client" in (tmp_path / "summary.md").read_text()
    export()
    reviewer.approve(build_rule("Lint first.", "Lint", scope=replace(SUPPORT, project="shop")))
    export("--summary", tmp_path / "summary.md")
    assert [title in (tmp_path / "summary.md").read_text() for title in ("### Lint", "Regenerate")] == [True, False]
    assert json.loads((output_directory / ".curator-export.json").read_text())["format"] == 2


def test_a_shell_lesson_is_restricted_to_the_only_agent_with_a_shell(curator):
    events = shell("pytest", "bash: pytest: command not found", 127), shell("uv run pytest")
    runs = [run(index, *events[index > 2 :], agent="coder") for index in range(20)]
    curator.sweep([*runs, run("other", call("book_slot"), agent="helpdesk")])
    assert {row["agent"] for row in curator.pending() if row["kind"] != "skill" and "not" in row["body"]} == {"coder"}
