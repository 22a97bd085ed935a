import stat

import pytest

from tests.logs import mistaken_run

TABLES = ("proposals", "evidence", "runs", "failures", "sweeps")


def dump_contents(curator):
    return {table: curator.query(f"from {table} order by all") for table in TABLES}


@pytest.fixture
def backup(curator):
    """Return a backup of a home with one approved, one rejected and one pending proposal."""
    curator("init", curator.logs)
    curator.sweep(
        [mistaken_run(f"{name}-{index}", department=name, user="ann") for name in "abc" for index in range(3)]
    )
    first, second, _ = curator.pending()
    curator("review", "approve", first["proposal_id"])
    curator("review", "reject", second["proposal_id"], "--reason", "known")
    curator("backup", curator.folder / "backup")
    return curator.folder / "backup"


def assert_restored(restored, original, backup):
    restored("restore", backup)
    assert dump_contents(restored) == dump_contents(original)
    assert restored.settings.home_paths.snapshot.exists()
    assert restored.settings.home_paths.pseudonymize_user("ann") == original.settings.home_paths.pseudonymize_user(
        "ann"
    )

    assert "Nothing new" in restored("sweep", original.logs).stdout
    [pending] = restored.pending()
    restored("review", "approve", pending["proposal_id"])
    trail = restored.query("select action from decisions order by decided_at")
    assert [row["action"] for row in trail] == ["approve", "reject", "restore", "approve"]


def test_a_restored_home_has_the_state_of_the_backup(curator, new_curator, backup):
    restored = new_curator()
    assert_restored(restored, curator, backup)

    assert restored.settings.sources == curator.settings.sources
    assert stat.S_IMODE(backup.stat().st_mode) == 0o700
    assert stat.S_IMODE((restored.home / "curator.toml").stat().st_mode) == 0o600


def test_a_backup_moves_the_review_store_to_postgresql_and_back(curator, new_curator, backup, postgres_url):
    on_postgresql, back = new_curator(), new_curator()
    on_postgresql.configure(f'review_url = "{postgres_url}"')
    assert_restored(on_postgresql, curator, backup)
    on_postgresql("backup", on_postgresql.folder / "backup")

    assert "in use" in back("restore", on_postgresql.folder / "backup", ok=False).stderr  # its settings name that store
    back.configure("")
    back("restore", on_postgresql.folder / "backup")
    assert dump_contents(back) == dump_contents(on_postgresql)


def test_backup_and_restore_do_not_overwrite_existing_data(curator, backup):
    before = dump_contents(curator)
    assert "in use" in curator("restore", backup, ok=False).stderr
    assert "exists already" in curator("backup", backup, ok=False).stderr
    assert dump_contents(curator) == before


def test_a_corrupt_backup_is_rejected_before_anything_is_written(new_curator, backup):
    with (backup / "warehouse.duckdb").open("r+b") as file:
        file.truncate(5000)
    restored = new_curator()

    assert "warehouse.duckdb is missing or damaged" in restored("restore", backup, ok=False).stderr
    assert "is not a backup" in restored("restore", backup.parent, ok=False).stderr
    assert not restored.home.exists()


def test_backup_of_a_nonexistent_home_fails(curator):
    assert "nothing to back up" in curator("backup", curator.folder / "backup", ok=False).stderr
