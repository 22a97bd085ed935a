import gzip
import shutil

import pytest
from sqlalchemy import create_engine, make_url

from curator_batch.warehouse.database import prepare_temporary_path
from tests.logs import mistaken_run, run, write_log


def find_files_containing(word, home):
    return [path.name for path in home.rglob("*") if path.is_file() and word.encode() in path.read_bytes()]


def build_note(text, personal):
    return {"type": "memory", "text": text, "personal": personal}


def test_a_forgotten_user_is_in_no_file_and_is_not_read_again(curator):
    own = run("quokka-1", build_note("Prefers quokka summaries", True), user="dana", project="quokka")
    sub_agent = run("quokka-2", parent_run_id="quokka-1")
    curator.sweep([own, sub_agent, run("kept", user="lee")])
    curator.sweep([run("kept too")])
    assert "quokka" in curator("review", "list", "--user", "dana").stdout
    assert find_files_containing("quokka", curator.home)

    assert "backups" in curator("forget", "--user", "dana").stdout
    assert find_files_containing("quokka", curator.home) == []

    curator.configure("[tailoring]\nredact = ['zzz']")  # has every log read again
    curator.sweep([run("quokka-3", user="dana")])
    assert curator.query("select run_id from runs order by 1") == [{"run_id": "kept"}, {"run_id": "kept too"}]
    assert find_files_containing("quokka", curator.home) == []


@pytest.mark.parametrize(("runs", "left"), [(3, ("withdrawn", 2)), (4, ("pending", 3))])
def test_a_proposal_is_withdrawn_only_if_too_few_runs_are_left(curator, runs, left):
    curator.sweep([mistaken_run(f"run-{n}") for n in range(runs)])
    curator("forget", "--run", "run-0")
    [proposal] = curator.query("from proposals")
    assert (proposal["status"], len(curator.query("from evidence"))) == left
    assert "run-0" not in curator("review", "show", proposal["proposal_id"]).stdout


def test_an_approved_lesson_supported_by_a_forgotten_source_is_flagged(curator):
    write_log(curator.logs / "old" / "a.jsonl", [mistaken_run(n) for n in range(3)])
    curator.sweep([run("kept")])
    curator("review", "approve", curator.pending()[0]["proposal_id"])
    assert "Flagged 1 approved item" in curator("forget", "--source", curator.logs / "old").stdout
    assert curator.query("select role from decisions where action = 'forget'") == [{"role": "operator"}]
    assert "1 file unchanged.\n  1 file left unread after `curator forget`" in curator("sweep", curator.logs).stdout
    [proposal] = curator.query("from proposals")
    assert (proposal["status"], bool(proposal["flag"])) == ("approved", True)
    assert curator.query("select run_id from runs") == [{"run_id": "kept"}]
    assert len(curator.query("from files")) == 1


def test_an_ambiguous_or_unknown_run_is_refused(curator):
    curator.sweep([run(1), run(1, department="sales")])
    assert "--department" in curator("forget", "--run", "1", ok=False).stderr
    assert "no run 2" in curator("forget", "--run", "2", ok=False).stderr
    curator("forget", "--run", "1", "--department", "sales")
    assert curator.query("select department from runs") == [{"department": "support"}]


def build_feedback_run(run_id, user, subject, text):
    return run(run_id, {"type": "feedback", "source": "review", "subject": subject, "text": text}, user=user)


@pytest.mark.parametrize("decision", [None, ("reject", "--reason", "no"), ("snooze",)])
def test_forget_erases_words_on_a_card_shared_with_others(curator, decision):
    kept = build_feedback_run("kept", "lee", "billing", "Refunds need a second look")
    curator.sweep([kept, build_feedback_run("own", "dana", "billing", "Quokka is my diagnosis")])
    [proposal] = curator.pending()
    if decision:
        curator("review", decision[0], proposal["proposal_id"], *decision[1:])
    curator("forget", "--user", "dana")
    assert find_files_containing("Quokka", curator.home) == []
    [proposal] = curator.query("from proposals")
    if decision and decision[0] == "reject":
        assert proposal["status"] == "rejected"
    else:
        assert (proposal["status"], "second look" in proposal["body"]) == ("pending", True)


@pytest.mark.parametrize("target", [("--user", "dana"), ("--run", "own"), ("--source", "logs")])
def test_forget_erases_the_card_of_a_run_that_left_its_log(curator, target):
    log = write_log(
        curator.logs / "a.jsonl", [run(1), build_feedback_run("own", "dana", "post", "Quokka Lane is home")]
    )
    curator("sweep", log)
    curator("sweep", write_log(log, [run(1)]))
    assert [row["status"] for row in curator.query("from proposals")] == ["withdrawn"]
    curator("forget", *target)
    assert find_files_containing("Quokka", curator.home) == []


def test_later_sub_agents_of_a_forgotten_user_are_not_stored(curator):
    curator.sweep([run("kept"), run("first", user="dana")])
    curator("forget", "--user", "dana")
    child, grandchild = run("quokka-1", parent_run_id="second"), run("quokka-2", parent_run_id="quokka-1")
    curator.sweep([grandchild, child, run("second", user="dana"), run("other")])
    assert curator.query("select run_id from runs order by 1") == [{"run_id": "kept"}, {"run_id": "other"}]
    assert find_files_containing("quokka", curator.home) == []


@pytest.mark.parametrize(
    ("new_name", "flags"), [("a.jsonl", ()), ("a.jsonl.1", ()), ("archive/b.jsonl.gz", ("--department", "sales"))]
)
def test_forgotten_source_stays_forgotten_when_moved(curator, new_name, flags):
    curator.configure(f"[[sources]]\nname = 'desk'\npath = '{curator.logs}/*.jsonl'")
    log = write_log(curator.logs / "a.jsonl", [run("quokka", department=None)])
    curator("sweep")
    curator("forget", "--source", "desk")
    write_log(curator.logs / "archive/kept.jsonl", [run("kept")])
    content = log.read_bytes()
    log.unlink()
    (curator.logs / new_name).write_bytes(gzip.compress(content) if new_name.endswith(".gz") else content)
    for _ in range(2):
        assert "1 file left unread" in curator("sweep", curator.logs, *flags).stdout
    assert find_files_containing("quokka", curator.home) == []


def test_forget_finds_a_source_whose_configured_path_changed(curator):
    write_log(curator.logs / "a.jsonl", [run("quokka")])
    curator.configure(f"[[sources]]\nname = 'desk'\npath = '{curator.logs}'")
    curator("sweep")
    curator.configure("[[sources]]\nname = 'desk'\npath = 'moved'")
    assert "Forgot 1 run" in curator("forget", "--source", "desk").stdout


def test_forgetting_a_copy_keeps_the_original(curator):
    shutil.copytree(write_log(curator.logs / "a/a.jsonl", [run(1)]).parent, curator.logs / "copy")
    curator("sweep", curator.logs)
    curator("forget", "--source", curator.logs / "copy")
    curator.configure("[tailoring]\nredact = ['zzz']")  # forces a reread
    curator("sweep", curator.logs)
    assert curator.query("select run_id from runs") == [{"run_id": "1"}]


def test_forget_removes_temporary_copies_and_the_path_of_an_emptied_file(curator):
    write_log(curator.logs / "quokka@example.org.jsonl", [run(1, user="dana")])
    curator.sweep([run(2)])
    home, backup = curator.settings.home_paths, curator.folder / ".backup-1"
    for directory in (home.temporary_directory, backup):
        directory.mkdir()
        shutil.copy(home.warehouse, directory)
    home.backup_link.symlink_to(backup)
    curator("forget", "--user", "dana")
    curator("sweep", curator.logs)
    assert (find_files_containing("quokka", curator.home), backup.exists()) == ([], False)


def test_a_sweep_removes_the_partial_databases_of_a_killed_process(curator):
    curator.sweep([run(1)])
    home = curator.settings.home_paths
    copies = [shutil.copy(path, prepare_temporary_path(path)) for path in (home.warehouse, home.tables)]
    curator("sweep", curator.logs)
    assert [path.name for path in copies if path.exists()] == []


@pytest.fixture
def postgres_engine(curator, postgres_url, monkeypatch):
    monkeypatch.setenv("CURATOR_REVIEW_URL", postgres_url)
    curator.sweep([build_feedback_run("own", "dana", "post", "Quokka Lane is home")])
    engine = create_engine(make_url(postgres_url).set(drivername="postgresql+psycopg"))
    yield engine
    engine.dispose()


def test_forget_fails_while_a_postgres_snapshot_retains_the_text(curator, postgres_engine):
    with postgres_engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        connection.exec_driver_sql("select 1")
        result = curator("forget", "--run", "own", ok=False)
    assert ("open transaction" in result.stderr, result.stdout) == (True, "")
    curator("forget", "--run", "own")


def test_forget_fails_if_the_postgres_role_cannot_vacuum(curator, postgres_engine, postgres_url, monkeypatch):
    with postgres_engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        name = connection.exec_driver_sql("select current_schema()").scalar()
        connection.exec_driver_sql(
            f"create role {name} login password 'test'; grant usage on schema {name} to {name}; "
            f"grant select, insert, update, delete on all tables in schema {name} to {name}; "
            f"grant usage on all sequences in schema {name} to {name}"
        )
        try:
            url = make_url(postgres_url).set(username=name, password="test")
            monkeypatch.setenv("CURATOR_REVIEW_URL", url.render_as_string(hide_password=False))
            assert "does not own" in curator("forget", "--user", "dana", ok=False).stderr
        finally:
            connection.exec_driver_sql(f"drop owned by {name}; drop role {name}")
