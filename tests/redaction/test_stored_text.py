import json
import shutil

from tests.logs import call, run


def build_run(run_id, **fields):
    failure = call("book_slot", {"day": "x"}, "Error: kestrel is down", is_error=True)
    note = {"type": "memory", "text": "Deploy kestrel only on weekdays"}
    return run(run_id, failure, note, project="kestrel-app", skills=["kestrel"], **fields)


def find_files_containing(directory, text):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name != "curator.toml")
    return [path.name for path in paths if text.encode() in path.read_bytes()]


def submit_rule(curator, text):
    result = curator("propose", "--kind", "rule", "--text", text, "--department", "support", "--format", "json")
    return json.loads(result.stdout)[0]["proposal_id"]


def test_a_new_pattern_reaches_facts_whose_logs_are_gone(curator):
    curator.sweep([build_run(index) for index in range(3)])
    assert find_files_containing(curator.home, "kestrel")
    shutil.rmtree(curator.logs)
    curator.configure("[tailoring]\nredact = ['kestrel']\n")
    curator.sweep([run("later")])
    assert find_files_containing(curator.home, "kestrel") == []
    assert {row["text"] for row in curator.query("select text from notes")} == {"Deploy <redacted> only on weekdays"}


def test_a_new_pattern_reaches_decided_cards_and_keeps_their_decisions(curator, tmp_path):
    curator.sweep([run("first")])
    approved, rejected = submit_rule(curator, "Restart kestrel first."), submit_rule(curator, "Skip kestrel.")
    curator("review", "edit", approved, "--file", "-", input="Always restart kestrel first.")
    curator("review", "approve", approved)
    curator("review", "reject", rejected, "--reason", "kestrel is confidential")
    curator.configure("[tailoring]\nredact = ['kestrel']\n")
    curator.sweep([run("second")])
    assert find_files_containing(curator.home, "kestrel") == []
    statuses = {row["proposal_id"]: row["status"] for row in curator.query("select * from proposals")}
    assert statuses == {approved: "approved", rejected: "rejected"}
    curator("export", tmp_path / "repository")
    assert r"Always restart \<redacted> first." in (tmp_path / "repository/AGENTS.md").read_text()
    curator("review", "undo", approved)


def test_a_department_pattern_leaves_other_departments_unchanged(curator):
    curator.sweep([build_run("a"), build_run("b", department="sales")])
    shutil.rmtree(curator.logs)
    curator.configure("[departments.sales]\nredact = ['kestrel']\n")
    curator.sweep([run("later")])
    notes = {row["department"]: row["text"] for row in curator.query("select * from notes")}
    assert ("kestrel" in notes["support"], "kestrel" in notes["sales"]) == (True, False)
