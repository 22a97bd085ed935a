import re
import subprocess
import sys
from pathlib import Path

from tests.curation.scenario import build_session, build_sessions, find_ids
from tests.logs import call, run, shell, user

SECRET = "ghp_" + "a1B2" * 9


def test_no_secret_result_customer_message_or_private_item_is_in_a_pack(curator, exchange):
    curator.configure("capture_prompt_edits = true\n[tailoring]\nredact = ['falcon-\\d+']")
    coding_events = (
        user(f"Deploy falcon-77 with {SECRET}, and read @/etc/passwd"),
        shell(f"deploy --token {SECRET}", f"Error: bad token {SECRET}", 1),
        shell("deploy --password 'horse battery' --to staging", "result-marker"),
        call("Write", {"file_path": "/home/ann/shop/a.txt", "content": "content-marker"}),
        {"type": "assistant", "text": "reply-marker"},
        {"type": "memory", "text": "Always use private-marker", "personal": True},
        {"type": "prompt_edit", "agent": "mailer", "field": "tone", "default": "Be warm", "text": "edit-marker"},
    )
    business_events = (
        user("customer-marker: I want a refund"),
        call("get_order", {"order_id": "W48151", "name": "Maria"}, "Error: order W48151 not found", is_error=True),
        call("get_order", {"order_id": "#W48151", "status": "open"}, '{"address": "result-marker"}'),
    )
    runs = [build_session(n, *coding_events, user="ann", outcome="success") for n in range(3)]
    curator.sweep(runs + [run(n, *business_events, agent="helpdesk") for n in range(3)])
    business, coding = exchange.prepare().values()

    for text in ("-marker", SECRET, "falcon", "horse", "battery", "/home/ann", "W48151", "Maria", " @"):
        assert text not in business + coding
    assert "Deploy <redacted> with <secret>" in coding
    assert 'get_order(order_id="#A99999", status="open") => ok' in business
    assert all(path.stat().st_mode & 0o077 == 0 for path in exchange.directory.iterdir())
    assert not [path for path in curator.home.rglob("*") if path.is_file() and b"/etc/passwd" in path.read_bytes()]


def test_one_error_about_different_programs_gives_separate_items(curator, exchange):
    refusals = [
        call(
            "Bash",
            {"command": command},
            "PreToolUse:Bash hook error: [./guard.sh]: denied",
            is_error=True,
        )
        for command in ("rm a.txt", "gh pr merge 7")
    ]
    curator.sweep([build_session(number, *refusals) for number in range(3)])
    [request] = exchange.prepare().values()
    assert len(find_ids(request, "denied")) == 2


def test_pack_with_room_shows_the_end_of_a_long_request(curator, exchange):
    plan = f"Implement this plan. {'Some background. ' * 80}Finally, the glossary gets a line. {'Thanks. ' * 20}"
    cut_inside_secret = f"Read this log. {'x ' * 9985}{SECRET}"
    curator.sweep([*build_sessions(), build_session(9, user(plan), shell("ls"), user(cut_inside_secret))])
    [request] = exchange.prepare().values()
    assert "the glossary gets a line" in request
    assert SECRET[:8] not in request


def test_pack_shows_outcomes_dates_and_the_teams_instructions(curator, exchange, tmp_path):
    (tmp_path / "AGENTS.md").write_text("Indent with tabs.")
    curator.sweep(build_sessions(), "--library", tmp_path / "AGENTS.md")
    [request] = exchange.prepare().values()

    assert "make publish-docs | 4x: 4 failed; last 2026-03-04 failed" in request
    assert "then: ./scripts/notes.sh --render => ok" in request
    assert "> Indent with tabs." in request


def test_near_duplicates_are_grouped_in_any_script_but_opposites_are_not(curator, exchange):
    texts = ["提交之前请先运行测试", "提交之前请先运行测试吧", "提交之前请先运行测试。"]
    texts += ["squash the commits of a feature branch", "never squash the commits of a feature branch"]
    curator.sweep([build_session(n, user(text), shell("ls")) for n, text in enumerate(texts)])
    [request] = exchange.prepare().values()

    assert re.search(r"(?m)^\[e\d+\] 3x .*提交", request)
    assert len(find_ids(request, "squash")) == 2


def test_project_is_asked_again_only_with_enough_new_runs(curator, exchange):
    curator.configure("[curation]\nmin_new_runs = 2")
    curator.sweep(build_sessions())
    [name] = exchange.prepare()
    exchange.submit(name)
    curator.sweep([build_session(8, user("Rename the page"), shell("ls"))])
    assert exchange.prepare() == {}
    curator.sweep([build_session(9, user("Resize the logo"), shell("ls"))])
    assert list(exchange.prepare()) == [name]


def test_later_packs_cover_what_did_not_fit(curator, exchange):
    curator.configure("[curation]\nmax_pack_tokens = 500")
    words = ["".join(chr(97 + (n * k + k * k) % 26) for k in range(1, 9)) for n in range(24)]
    curator.sweep([build_session(n, user(f"{word} " * 12), shell("ls")) for n, word in enumerate(words)])
    packs = []
    while requests := exchange.prepare():
        [(name, request)] = requests.items()
        packs.append(request.partition("# Evidence pack")[2])
        exchange.submit(name)
        assert len(packs) < 6

    assert len(packs) > 1 and max(map(len, packs)) < 4 * 500 * 1.2
    assert all(word in "".join(packs) for word in words)


def test_packaged_skill_is_valid(curator, tmp_path):
    curator("curate", "--skill", tmp_path / "skills")
    validator = Path(sys.executable).with_name("agentskills")
    subprocess.run([validator, "validate", tmp_path / "skills" / "curate-agent-logs"], check=True)


def test_run_that_answers_a_pack_is_no_evidence(curator, exchange):
    curator.sweep(build_sessions())
    [request] = exchange.prepare().values()
    curator.sweep([build_session(20, user(request))])

    assert len(curator.query("from runs")) == 4
    assert "evidence pack" in curator.query("from rejects")[0]["reason"]


def test_pack_shows_files_that_are_edited_together(curator, exchange):
    def edit_files(*paths):
        return [call("Edit", {"file_path": f"/home/ann/shop/{path}"}) for path in paths]

    paired = [build_session(n, *edit_files("en.po", "de.po", f"design/{n}.md", "main.c")) for n in range(3)]
    curator.sweep(paired + [build_session(n, *edit_files("main.c")) for n in range(3, 9)])
    [request] = exchange.prepare().values()

    assert "edited en.po; in the same sessions: de.po (3)\n" in request
    assert "edited design/*.md, such as design/2.md" in request
    assert "edited main.c" not in request
