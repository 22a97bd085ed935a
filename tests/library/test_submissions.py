import json

import pytest
from skills_ref import validate

from curator_batch.library.submission.editing import render_diff
from curator_batch.review import queries
from curator_batch.review.auth.access import SYSTEM
from curator_batch.scope import Scope
from tests.library.builders import build_skill, read_all_text, read_files, write_skill, write_text

STEPS = "1. Look the visit up.\n2. Move it."


@pytest.fixture
def propose(curator):
    def submit_change(*args, ok=True, **overrides):
        result = curator("propose", *args, "--department", "support", "--format", "json", ok=ok, **overrides)
        return json.loads(result.stdout)[0]["proposal_id"] if ok else result.stderr

    return submit_change


def test_a_submitted_skill_is_pending_redacted_and_submitted_once(curator, reviewer, propose, output_directory):
    text = "---\nname: visits\ndescription: Use for visits.\nallowed-tools: Bash\n---\nAsk kim@example.org. !`id`"
    proposal_id = propose("--file", "-", input=text)
    assert propose("--file", "-", input=text) == proposal_id
    curator("export", output_directory)
    assert not read_files(output_directory)
    reviewer.approve(proposal_id)
    curator("export", output_directory)
    assert validate(output_directory / ".agents/skills/visits") == []
    assert r"Ask \<email>. ! `id`" in read_all_text(output_directory) and "allowed-tools" not in read_all_text(
        output_directory
    )


def test_each_change_action_is_applied_and_reverted(curator, reviewer, propose, output_directory):
    reviewer.approve(build_skill("visits", STEPS))
    directory = output_directory / ".agents/skills/visits"

    def approve_and_export(*args):
        proposal_id = reviewer.approve(propose("visits", "--action", *args))
        curator("export", output_directory)
        return proposal_id

    patch = approve_and_export("patch", "--old-text", "Move it.", "--text", "Ask, then move it.")
    assert "-2. Move it.\n+2. Ask, then move it." in render_diff(
        queries.get_proposal(reviewer.store, SYSTEM, patch).card
    )
    assert "2. Ask, then move it." in read_all_text(directory)
    reviewer.retire(patch)
    approve_and_export("write-file", "--path", "scripts/move.sh", "--text", "#!/bin/sh\n")
    assert "2. Move it." in read_all_text(directory) and (directory / "scripts/move.sh").stat().st_mode & 0o100
    approve_and_export("remove-file", "--path", "scripts/move.sh")
    approve_and_export("replace", "--text", "All new.", "--description", "Newly described.")
    assert list(read_files(directory)) == ["SKILL.md"] and validate(directory) == []
    assert (
        "Newly described." in read_all_text(directory)
        and "All new." in read_all_text(directory)
        and "Move" not in read_all_text(directory)
    )


@pytest.mark.parametrize(
    "path",
    ["/etc/x", "scripts/../../x", "scripts/..", "x.sh", "SKILL.md", "scripts\\..\\x", "assets/", "assets/a/CLAUDE.md"],
)
def test_an_invalid_supporting_file_path_is_rejected(reviewer, propose, path):
    reviewer.approve(build_skill("visits"))
    assert "scripts/ or assets/" in propose("visits", "--action", "write-file", "--path", path, "--text", "x", ok=False)


@pytest.mark.parametrize(
    ("args", "cause"),
    [
        (["visits", "--action", "patch", "--old-text", "absent", "--text", "x"], "0 times"),
        (["visits", "--action", "patch", "--old-text", "it", "--text", "x"], "once"),
        (["visits", "--action", "patch", "--old-text", "name: visits", "--text", "hooks: x"], "front matter"),
        (["theirs", "--action", "replace", "--text", "x"], "no skill named"),
        (["visits", "--text", "x", "--description", "d"], "exists already"),
        (["../up", "--text", "x", "--description", "d"], "lowercase letters"),
        (["new", "--text", "x"], "description"),
        (["new", "--text", " ", "--description", "d"], "empty"),
        (["new", "--text", "x" * 99_990, "--description", "d"], "100,000 characters"),
        (["visits", "--action", "write-file", "--path", "assets/a", "--text", "é" * 600_000], "1,048,576 bytes"),
    ],
)
def test_an_invalid_change_is_rejected_with_its_cause(reviewer, propose, args, cause):
    reviewer.approve(build_skill("visits", STEPS))
    reviewer.approve(build_skill("theirs", scope=Scope("acme", "sales")))
    assert cause in propose(*args, ok=False)


def test_a_library_skill_is_patched_in_place_and_reverted(curator, reviewer, propose, output_directory):
    user_text = write_skill(output_directory / "skills", "visits", f"Today is !`date`.\n\n{STEPS}")
    before = read_files(output_directory)
    curator.configure(f"[[libraries]]\npath = '{output_directory}'")
    patch = reviewer.approve(
        propose("visits", "--action", "patch", "--old-text", "Move it.", "--text", "Move it. Say so.")
    )
    addition = reviewer.approve(propose("visits", "--action", "patch", "--text", "Mind holidays."))
    for _ in range(2):
        curator("export", output_directory)
        assert [user_text.read_text().count(text) for text in ("!`date`", "Say so.", "Mind holidays.")] == [1, 1, 1]
    reviewer.retire(patch)
    reviewer.retire(addition)
    curator("export", output_directory)
    assert read_files(output_directory) == before


def test_a_concurrently_edited_skill_is_not_replaced(curator, reviewer, propose, output_directory):
    write_skill(output_directory / "skills", "visits", STEPS)
    curator.configure(f"[[libraries]]\npath = '{output_directory}'")
    reviewer.approve(propose("visits", "--action", "replace", "--text", "All new."))
    user_text = write_skill(output_directory / "skills", "visits", "Rewritten by hand.")
    assert "no longer fits" in curator("export", output_directory).stderr
    assert user_text.read_text().endswith("Rewritten by hand.\n")


def test_a_read_only_library_gets_a_local_copy(curator, reviewer, propose, output_directory, tmp_path):
    vendor = output_directory / "vendor"
    write_skill(vendor, "visits", STEPS)
    write_text(vendor / "visits/scripts/move.sh", "move")
    (vendor / "visits/scripts/key").symlink_to(write_text(tmp_path / "key", "not for agents"))
    before = read_files(vendor)
    curator.configure(f"[[libraries]]\npath = '{vendor}'\nread_only = true")
    reviewer.approve(propose("visits", "--action", "patch", "--text", "Mind holidays."))
    curator("export", output_directory)
    assert "read-only" in curator("export", vendor, ok=False).stderr
    assert read_files(vendor) == before
    copy = output_directory / ".agents/skills/visits"
    assert set(read_files(copy)) == {"SKILL.md", "scripts/move.sh"} and validate(copy) == []
    assert STEPS in read_all_text(copy) and "Mind holidays." in read_all_text(copy)

    # The copy is no second skill, even where it is read as a library.
    curator.configure(f"libraries = [{{path = '{vendor}', read_only = true}}, {{path = '{output_directory}/.agents'}}]")
    reviewer.approve(propose("visits", "--action", "patch", "--text", "Mind weekends."))
    curator("export", output_directory)
    assert read_all_text(output_directory).count("Mind holidays.") == read_all_text(copy).count("Mind weekends.") == 1


def test_a_supporting_file_behind_an_external_symlink_is_rejected(propose, output_directory, tmp_path):
    (write_skill(output_directory, "visits", STEPS).parent / "scripts").symlink_to(tmp_path)
    args = ("--action", "write-file", "--path", "scripts/a.sh", "--text", "x", "--library", output_directory)
    assert "leads out" in propose("visits", *args, ok=False)


def test_conflicting_file_paths_do_not_stop_an_export(curator, reviewer, propose, output_directory):
    reviewer.approve(build_skill("visits"))
    for path in ("scripts/a/b", "scripts/a"):
        reviewer.approve(propose("visits", "--action", "write-file", "--path", path, "--text", "x"))
    for _ in range(2):
        assert "scripts/a/b is omitted" in curator("export", output_directory).stderr
