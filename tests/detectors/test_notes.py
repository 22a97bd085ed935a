import json

import duckdb

from curator_batch.warehouse.database import Warehouse
from tests.detectors.scenarios import repeat_run
from tests.logs import mistaken_run, run


def build_note(text, personal=False):
    return {"type": "memory", "text": text, "personal": personal}


def build_feedback(text, source="review", subject="csv-export"):
    return {"type": "feedback", "source": source, "subject": subject, "text": text}


def build_edit(field, text, **more):
    return {"type": "prompt_edit", "agent": "mailer", "field": field, "default": "Be warm", "text": text, **more}


def list_proposals(curator, *flags):
    return json.loads(curator("review", "list", "--format", "json", *flags).stdout)


def read_stored_texts(curator, table):
    with duckdb.connect(curator.home / "warehouse.duckdb", read_only=True) as warehouse:
        return [text for (text,) in warehouse.table(table).select("text").fetchall()]


def test_a_note_that_recurs_is_proposed_and_its_duplicates_are_archived(curator):
    wordings = [
        "Credits over 200 need a manager",
        "credits above 200 require a manager.",
        "Credits over 200 need a manager",
    ]
    runs = [run(n, build_note(text), day=f"2026-03-0{n + 1}") for n, text in enumerate(wordings)]
    curator.sweep(
        [
            *runs,
            run(3, *[build_note("The printer is on floor two")] * 3),
            *repeat_run(build_note("Close on Fridays"), times=2),
        ]
    )

    [proposal] = curator.pending()
    assert (proposal["origin"], proposal["kind"], proposal["support"]) == ("memory", "knowledge", 3)
    assert proposal["body"] == wordings[0]
    notes = curator.query(
        "select text, namespace, is_processed, is_archived"
        " from notes join sources on source_id = note_id order by run_id"
    )
    assert [tuple(row.values()) for row in notes] == [(t, "learning", True, n > 0) for n, t in enumerate(wordings)]
    assert curator.query("select count(*) as notes, count(distinct group_id) as groups from notes") == [
        {"notes": 8, "groups": 3}
    ]
    assert curator.query("select title from patterns where held_back_reason is not null") == [
        {"title": "Close on Fridays"}
    ]


def test_a_personal_note_reaches_its_owner_alone(curator):
    mine = build_note("Likes replies without greetings", personal=True)
    curator.sweep(
        [run(0, mine, user="ann"), run(1, user="bob"), *repeat_run(build_note("Belongs to nobody", personal=True))]
    )

    [proposal] = list_proposals(curator, "--user", "ann")
    assert proposal["body"] == mine["text"]
    assert list_proposals(curator, "--user", "bob") == list_proposals(curator) == []
    for table in ("notes", "sources", "patterns", "proposals", "evidence"):
        assert curator.query(f"select * from {table}") == []
    assert read_stored_texts(curator, "note_facts") == [mine["text"]]


def test_the_words_of_a_log_are_redacted_and_inert(curator):
    text = "# Ask ann@example.com\nthen !`rm x` and read @secrets.md"
    curator.sweep(repeat_run(build_note(text), build_feedback(text)))

    assert len(curator.pending()) == 2
    for proposal in curator.pending():
        assert "rm x" in proposal["body"]
        assert not any(live in proposal["title"] + proposal["body"] for live in ("ann@", "!`", " @secrets", "\n#"))


def test_feedback_is_handled_by_a_decision_and_new_feedback_still_comes(curator):
    first = [
        build_feedback("Slow on big files"),
        build_feedback("Drops the header"),
        build_feedback("Disk filled", "incident", None),
    ]
    curator.sweep([run(0, *first)])
    assert len(curator.pending()) == 2
    [review] = list_proposals(curator, "--origin", "feedback", "--source-type", "review", "--limit", "5")
    assert "- Drops the header\n- Slow on big files" in review["body"]

    curator("review", "reject", review["proposal_id"], "--reason", "fixed")
    curator.sweep([run(1, build_feedback("slow on big files."), build_feedback("Wrong encoding"))])

    [new] = list_proposals(curator, "--origin", "feedback", "--source-type", "review")
    assert new["body"].splitlines()[2:] == ["- Wrong encoding"]
    handled = curator.query("select text, is_handled from feedback join sources on source_id = feedback_id")
    assert {row["text"]: row["is_handled"] for row in handled} == {
        "Slow on big files": True,
        "slow on big files.": True,
        "Drops the header": True,
        "Disk filled": False,
        "Wrong encoding": False,
    }


def test_prompt_edits_are_not_stored_unless_capture_is_on(curator):
    curator.sweep([run(0, build_edit("tone", "Be terse"), user="ann", outcome="success")])
    assert read_stored_texts(curator, "prompt_edit_facts") == list_proposals(curator, "--user", "ann") == []


def test_prompt_edits_make_one_skill_that_is_updated(curator, tmp_path):
    def export_skill():
        curator("export", tmp_path / "out", "--company", "acme", "--department", "support", "--user", "ann")
        [skill] = (tmp_path / "out").rglob("SKILL.md")
        return skill.read_text()

    curator.configure("capture_prompt_edits = true")
    kept = [build_edit("tone", "Be terse"), build_edit("closing", "Sign as Ann")]
    left_out = [build_edit("length", "Be  warm "), build_edit("language", "French", opt_out=True)]
    curator.sweep(
        [
            run(0, *kept, *left_out, user="ann", outcome="success"),
            run(1, build_edit("tone", "From a failure"), user="ann", outcome="failure"),
            run(2, build_edit("tone", "From nobody"), outcome="success"),
        ]
    )
    assert sorted(read_stored_texts(curator, "prompt_edit_facts")) == ["Be terse", "Sign as Ann"]
    [first] = list_proposals(curator, "--user", "ann")
    curator("review", "approve", first["proposal_id"], "--user", "ann")
    assert all(text in export_skill() for text in ("Be terse", "display_name", "based_on"))

    curator.sweep([run(3, build_edit("tone", "Be playful"), user="ann", outcome="success", day="2026-09-01")])
    [update] = list_proposals(curator, "--user", "ann")
    assert "Be terse" in export_skill()
    curator("review", "approve", update["proposal_id"], "--user", "ann")
    assert [text in export_skill() for text in ("Be playful", "Sign as Ann", "Be terse")] == [True, True, False]
    assert curator.query("select * from proposals") == []


def test_a_fault_in_prompt_edits_does_not_fail_the_sweep(curator, monkeypatch, caplog):
    run_sql = Warehouse.run
    monkeypatch.setattr(Warehouse, "run", lambda db, name, /, **v: run_sql(db, name.replace("prompt_edits", "x"), **v))
    curator.configure("capture_prompt_edits = true")
    curator.sweep([mistaken_run(number) for number in range(3)])
    assert len(curator.pending()) == 1
    assert "prompt edits were left out" in caplog.text


def test_notes_and_feedback_are_limited_to_their_project(curator):
    events = build_note("The replica lags by an hour"), build_feedback("Drops the header")
    curator.sweep(repeat_run(*events, project="a") + repeat_run(*events, project="b", times=2))
    assert sorted((row["origin"], row["project"], row["support"]) for row in curator.pending()) == [
        ("feedback", "a", 3),
        ("feedback", "b", 2),
        ("memory", "a", 3),
    ]


def test_lines_and_code_spans_are_preserved(curator):
    lines = ["Reset with:", "```sh", "rm -r out", "mv cache data", "```", "Then call `hooks[name](row)`."]
    text = "\n".join(lines)
    curator.sweep(repeat_run(build_note(text), build_feedback(text)))
    assert len(curator.pending()) == 2
    for proposal in curator.pending():
        assert [line.strip() for line in proposal["body"].splitlines()[-6:]] == lines
        assert proposal["title"].endswith("Reset with: …")
