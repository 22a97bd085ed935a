"""Synthetic coding sessions in two repositories. Like real sessions, they have no `outcome` field."""

from random import Random

from curator_batch.demo.events import Json, build_call, build_shell_call, build_user_turn

FEATURES = ("pagination", "rounding", "retries", "export", "search", "sign-in")


def build_run(random: Random, day: int) -> Json:
    project, checks = random.choice((("billing-api", _build_python_checks), ("storefront", _build_node_checks)))
    feature = random.choice(FEATURES)
    events = [
        build_user_turn(f"Fix the {feature} bug"),
        build_call("Read", {"file_path": f"src/{feature}"}, "..."),
        build_call("Edit", {"file_path": f"src/{feature}"}, "The file has been updated."),
        *checks(random),
    ]
    return {"agent": "coder", "project": project, "events": events}


def _build_python_checks(random: Random) -> list[Json]:
    recovery = [
        build_shell_call("python scripts/seed.py", "bash: python: command not found", 127),
        build_shell_call("python3 scripts/seed.py"),
    ]
    return [
        *(recovery if random.random() < 0.3 else ()),
        build_shell_call("uv run ruff format ."),
        build_shell_call("uv run ruff check .", "All checks passed!"),
        build_shell_call("uv run pytest -q", f"{random.randrange(80, 95)} passed in 4.2s"),
    ]


def _build_node_checks(random: Random) -> list[Json]:
    failure = build_shell_call("pnpm test", "Error: DATABASE_URL is not set", 1)
    return [
        build_shell_call("pnpm run lint"),
        build_shell_call("pnpm run typecheck"),
        *([failure] if random.random() < 0.35 else ()),
        build_shell_call("APP_ENV=test pnpm test", f"Tests  {random.randrange(40, 50)} passed"),
    ]
