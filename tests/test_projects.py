"""Runs are grouped into projects by repository."""

import hashlib
import random
import subprocess

import pytest

from curator_batch.repositories.remotes import normalize_remote
from tests.logs import call, mistaken_run, run, shell, user, write_log
from tests.readers.writers import build_claude_lines, build_codex_lines, build_gemini_lines

FILES = ("src/cart/pricing.py", "src/cart/coupons.py", "tests/test_pricing.py")


def build_push(repository, prefix=""):
    return shell(f"{prefix}git push -u origin fix 2>&1", f"To github.com:{repository}.git\n * [new branch] fix -> fix")


def build_reads(directory, files=FILES):
    return [call("Read", {"file_path": f"{directory}/{file}"}) for file in files]


def fetch_projects(curator):
    return [row["project"] for row in curator.query("select project from runs order by run_id")]


def sweep_sessions(curator, sessions):
    """Sweep one run for each `(directory, *calls)` and return their projects in the same order."""
    curator.sweep([run(f"{index:02}", *calls, cwd=str(cwd)) for index, (cwd, *calls) in enumerate(sessions)])
    return fetch_projects(curator)


def create_repository(directory, remote=None):
    subprocess.run(["git", "init", "-q", directory], check=True)
    if remote:
        subprocess.run(["git", "-C", directory, "remote", "add", "origin", remote], check=True)
    return directory


@pytest.mark.parametrize(
    "url",
    [
        "git@github.com:acme/shop.git",
        "https://ann:password@GitHub.com/acme/shop/",
        "ssh://git@ssh.github.com:443/acme/shop.git",
        "github.com-work:acme/shop",
    ],
)
def test_remote_is_normalized(url):
    assert normalize_remote(url) == "github.com/acme/shop"


@pytest.mark.parametrize("url", ["/srv/git/shop.git", "../shop", "C:/git/shop", "file:///srv/shop", "error:", None])
def test_local_path_is_no_remote(url):
    assert normalize_remote(url) is None


def test_clones_and_worktree_layouts_are_one_project(curator):
    directories = [
        *("/home/ann/shop", "/Users/bo/Projects/shop/", "C:\\Users\\cy\\source\\repos\\shop", "/mnt/c/Users/cy/shop"),
        *("/srv/shop/.claude/worktrees/fix/src", "/root/shop-worktrees/fix", "/Users/bo/.codex/worktrees/a1b2/shop"),
        *("/Users/bo/conductor/workspaces/shop/oslo", "/home/ann/.cursor/worktrees/shop/x1"),
    ]
    assert set(sweep_sessions(curator, [[directory] for directory in directories])) == {"shop"}


def test_home_or_container_directory_is_no_project(curator):
    assert set(sweep_sessions(curator, [["/home/ann"], ["/Users/bo/Desktop"], ["C:\\Users\\cy"], ["/"]])) == {None}


SCENARIOS = {
    "same name, different remotes": [
        ("heron/storefront", "/home/ann/storefront", build_push("heron/storefront")),
        ("heron/storefront", "/home/ann/storefront"),
        ("lynx/storefront", "/home/bo/storefront", build_push("lynx/storefront")),
    ],
    "same name, no evidence": [("gull/till", "/home/ann/gull/till"), ("mink/till", "/home/ann/mink/till")],
    "generic names": [("blog/backend", "/home/ann/blog/backend"), ("blog/frontend", "/home/ann/blog/frontend")],
    "one container path": [("red", "/workspace", build_push("a/red")), ("blue", "/workspace", build_push("a/blue"))],
    "push from another directory": [
        ("wiki", "/home/ann/wiki", build_push("a/theme", "cd ../theme && ")),
        ("wiki", "/home/ann/wiki", shell("cd /home/ann/theme"), build_push("a/theme")),
    ],
    "subdirectory and nested repository": [
        ("mono", "/home/ann/mono", build_push("a/mono")),
        ("mono", "/home/ann/mono/worker"),
        ("plugin", "/home/ann/mono/plugin", build_push("a/plugin")),
    ],
    "below a directory that is no repository": [("jobs", "/home/ann/jobs"), ("crm", "/home/ann/jobs/crm")],
    "shared files": [
        ("cart", "/home/ann/cart/oslo", *build_reads("/home/ann/cart/oslo")),
        ("cart", "/home/ann/cart/lima", *build_reads("/home/ann/cart/lima")),
    ],
    "only common files": [
        (name, f"/home/ann/{name}", *build_reads(f"/home/ann/{name}", ("README.md", "src/main.py", "src/utils.py")))
        for name in ("diary", "orchard")
    ],
    "shared commits": [
        ("mail", "/home/ann/mail", build_push("a/mail"), shell("git log --oneline", "1a2b3c4 One\n5d6e7f8 Two")),
        ("mail", "/home/bo/second", shell("git log --oneline", "1a2b3c4 One\n5d6e7f8 Two")),
    ],
    "added worktree": [
        ("game", "/home/ann/game", shell("git worktree add -b x ../game-x")),
        ("game", "/home/ann/game-x"),
    ],
    "forks": [
        (
            "kit",
            f"/home/{owner}/{owner}-kit",
            build_push(f"{owner}/kit"),
            shell("gh pr create", "https://github.com/a/kit/pull/7"),
        )
        for owner in ("ann", "bo")
    ],
}


def test_projects_follow_the_evidence_in_any_order_and_batching(curator, new_curator):
    sessions = [session for scenario in SCENARIOS.values() for session in scenario]
    expected = [session[0] for session in sessions]
    assert sweep_sessions(curator, [session[1:] for session in sessions]) == expected
    runs = [run(f"{index:02}", *calls, cwd=cwd) for index, (_, cwd, *calls) in enumerate(sessions)]
    random.Random(1).shuffle(runs)
    other = new_curator()
    other.sweep(runs[:10])
    other.sweep(runs[10:])
    assert fetch_projects(other) == expected


def test_git_metadata_joins_subdirectories_and_worktrees(curator, tmp_path):
    main = create_repository(tmp_path / "checkout", "git@example.com:acme/shop.git")
    git = ["git", "-C", main, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", "Start"], check=True)
    subprocess.run([*git, "worktree", "add", "-q", tmp_path / "oslo"], check=True)
    (main / "api").mkdir()
    assert sweep_sessions(curator, [[main / "api"], [tmp_path / "oslo"]]) == ["shop", "shop"]


def test_each_agent_log_identifies_its_repository(curator):
    a, b, c, d, e = (run(name, user("Fix it")) for name in "abcde")
    link = {"type": "pr-link", "sessionId": "a", "prUrl": "https://github.com/acme/shop/pull/1"}
    worktree = {"originalCwd": "/home/ann/one", "worktreePath": "/home/ann/two"}
    write_log(curator.logs / "a.jsonl", [*build_claude_lines(a, cwd="/home/ann/one"), link])
    state = {"type": "worktree-state", "sessionId": "b", "worktreeSession": worktree}
    write_log(curator.logs / "b.jsonl", [*build_claude_lines(b, cwd="/home/ann/two"), state])
    write_log(curator.logs / "c.jsonl", build_codex_lines(c, git={"repository_url": "git@github.com:acme/shop.git"}))
    write_log(curator.logs / "gemini/chats/d.jsonl", build_gemini_lines(d))
    (curator.logs / "gemini/.project_root").write_text("/home/ann/one\n")
    header, *messages = build_gemini_lines(e)
    write_log(
        curator.logs / "e.jsonl", [header | {"projectHash": hashlib.sha256(b"/home/ann/one").hexdigest()}, *messages]
    )
    curator("sweep", curator.logs)
    assert fetch_projects(curator) == ["shop"] * 5


def test_window_and_weekly_volume_are_per_project(curator):
    old_runs = [mistaken_run(day, project="old", day=f"2025-01-0{day}") for day in (1, 2, 3)]
    curator.sweep([*old_runs, run("new", project="new", day="2026-03-02")])
    assert [(row["project"], row["support"]) for row in curator.pending()] == [("old", 3)]
    volumes = curator.query("select project, day_count from volumes order by project")
    assert volumes == [{"project": "new", "day_count": 1}, {"project": "old", "day_count": 3}]


def test_export_identifies_the_repository_by_its_remote(curator, tmp_path):
    swept = create_repository(tmp_path / "heron/storefront", "git@example.com:heron/storefront.git")
    curator.sweep([mistaken_run(index, cwd=str(swept)) for index in range(3)])
    curator("review", "approve", curator.pending()[0]["proposal_id"])

    def has_rule(directory, *flags):
        curator("export", directory, *flags)
        return any("book_slot" in path.read_text() for path in directory.rglob("*.md"))

    assert has_rule(create_repository(tmp_path / "clone", "https://example.com/heron/storefront"))
    assert not has_rule(create_repository(tmp_path / "lynx/storefront", "git@example.com:lynx/storefront.git"))
    assert has_rule(tmp_path / "short", "--project", "storefront")
    assert has_rule(tmp_path / "qualified", "--project", "heron/storefront")
