"""The audit of a repository's own instructions, and the corrections that it proposes."""

import pytest

from tests.library.builders import read_all_text, write_text
from tests.logs import call, run, shell, user

INSTRUCTIONS = """# Shop

```sh
  pytest tests/unit   # fast
ruff check
npm run lint
```

Never run `pytest` on the server. Sessions are in `session.py`, and routes in `app/routes.py`.
Never push directly to the release branch.
"""


def create_checkout(directory, remote, text=INSTRUCTIONS):
    write_text(directory / ".git/HEAD", "ref: refs/heads/main\n")
    write_text(directory / ".git/config", f'[remote "origin"]\n\turl = git@example.org:acme/{remote}.git\n')
    return write_text(directory / "CLAUDE.md", text).parent


def build_session(index, project="shop", module="app/session.py", *extra_events):
    events = [
        user("Fix the login"),
        call("Read", {"file_path": module}),
        call("Read", {"file_path": "app/routes.py"}),
        shell("pytest tests/unit", "bash: pytest: command not found", 127),
        shell("uv run pytest tests/unit", "3 passed"),
        shell("ruff check"),
        shell("pnpm run lint"),
    ]
    return run(f"{project}-{index}", *events, *extra_events, project=project, day=f"2026-03-{index + 1:02}")


@pytest.fixture
def checkout(tmp_path):
    return create_checkout(tmp_path / "any-name", "shop")


def get_statuses(curator):
    rows = curator.query("from instructions")
    return {row["text"]: (row["status"], row["alternative"]) for row in rows}


def test_each_command_and_path_gets_a_status(curator, checkout):
    curator.sweep([build_session(index) for index in range(3)], "--repo", checkout)
    assert get_statuses(curator) == {
        "pytest tests/unit": ("failing", "uv run pytest tests/unit"),
        "ruff check": ("followed", None),
        "npm run lint": ("not followed", "pnpm run lint"),
        "session.py": ("followed", None),
        "app/routes.py": ("followed", None),
    }
    [file] = curator.query("from instruction_files")
    assert (file["project"], file["file"]) == ("shop", "CLAUDE.md") and file["est_weekly_cost_usd"] > 0


def test_an_approved_correction_patches_the_line_until_it_is_retired(curator, checkout):
    curator.sweep([build_session(index) for index in range(3)], "--repo", checkout)
    [patch] = [row for row in curator.pending() if "CLAUDE.md" in row["title"]]
    assert "+uv run pytest tests/unit" in curator("review", "show", patch["proposal_id"]).stdout
    curator("review", "approve", patch["proposal_id"])
    curator("export", checkout)
    assert (checkout / "CLAUDE.md").read_text() == INSTRUCTIONS.replace("  pytest", "  uv run pytest")
    curator("sweep", curator.logs, "--repo", checkout)
    assert [row for row in curator.pending() if "CLAUDE.md" in row["title"]] == []
    assert "0 files changed" in curator("export", checkout).stderr
    curator("review", "retire", patch["proposal_id"])
    curator("export", checkout)
    assert (checkout / "CLAUDE.md").read_text() == INSTRUCTIONS


@pytest.mark.parametrize(
    ("modules", "expected"),
    [
        (["app/session.py"] * 2 + ["app/auth/session.py"] * 3, ("failing", "auth/session.py")),
        (["app/session.py"] * 2 + ["app/auth/session.py"] * 3 + ["app/session.py"], ("followed", None)),
        (["app/session.py"] * 2 + ["tools/cli/session.py"] * 3, ("followed", None)),
    ],
)
def test_a_path_is_stale_only_if_its_file_has_moved(curator, checkout, modules, expected):
    write_text(checkout / modules[-1], "")
    write_text(checkout / "app/session.py" if expected[0] == "followed" else checkout / "other", "")
    curator.sweep([build_session(index, "shop", module) for index, module in enumerate(modules)], "--repo", checkout)
    assert get_statuses(curator)["session.py"] == expected


def test_a_file_name_is_not_stale_because_a_dependency_has_the_same_name(curator, checkout):
    write_text(checkout / "app/session.py", "")
    modules = ["vendor/http/session.py", *["app/session.py"] * 3]
    curator.sweep([build_session(index, "shop", module) for index, module in enumerate(modules)], "--repo", checkout)
    assert get_statuses(curator)["session.py"] == ("followed", None)


def test_a_written_lesson_that_users_repeat_is_not_followed(curator, checkout):
    reminder = (user("Never push directly to the release branch."), shell("ls"))
    curator.sweep([build_session(index, "shop", "a.py", *reminder) for index in range(3)], "--repo", checkout)
    [lesson] = curator.query("from instructions where kind = 'lesson'")
    assert (lesson["status"], lesson["failure_count"]) == ("not followed", 3) and "CLAUDE.md" in lesson["file"]
    assert not any("release" in row["body"] for row in curator.pending())


def test_a_repository_is_the_library_of_its_own_project_only(curator, checkout, tmp_path):
    blog = create_checkout(tmp_path / "other-name", "blog", "# Blog\n")
    curator.configure(f"repos = ['{checkout}', '{blog}']")
    curator.sweep([build_session(index, project) for index in range(3) for project in ("shop", "blog")])
    assert {row["project"] for row in curator.query("from instructions")} == {"shop"}
    curator("review", "bulk", "approve", "--yes")
    assert "warning" not in curator("export", blog).stderr
    assert "uv run" in (blog / "CLAUDE.md").read_text() and "shop" not in read_all_text(blog)


def test_a_repository_without_runs_is_reported(curator, tmp_path):
    result = curator.sweep([build_session(1)], "--repo", create_checkout(tmp_path / "wiki", "wiki"))
    assert "no run belongs to the repository" in result.stderr
