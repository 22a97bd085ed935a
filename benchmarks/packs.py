"""Evidence packs for 300 coding sessions, against their first sweep."""

import random
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import Ratio, time_curator
from tests.logs import call, run, shell, user, write_log

SESSION_COUNT, PROJECT_COUNT, TURN_COUNT = 300, 5, 10


def measure(scratch: Path) -> Iterator[Ratio]:
    generator = random.Random(1)
    for number in range(SESSION_COUNT):
        write_log(scratch / "logs" / f"{number}.jsonl", [_build_session(number, generator)])
    sweep = time_curator(scratch / "home", "sweep", scratch / "logs")
    packs = time_curator(scratch / "home", "curate", "--prepare", scratch / "requests")
    size = sum(path.stat().st_size for path in (scratch / "requests").iterdir())
    note = f"{PROJECT_COUNT} packs, {size // 4:,} tokens; {packs}"
    yield Ratio(f"packs for {SESSION_COUNT} sessions", packs.seconds, "first sweep", sweep.seconds, "at most 1", note)


def _build_session(number: int, generator: random.Random) -> dict[str, object]:
    def build_text(word_count: int) -> str:
        return " ".join(f"word{int(generator.paretovariate(0.4)):x}"[:10] for _ in range(word_count))

    project = f"project-{number % PROJECT_COUNT}"
    events = []
    for _ in range(TURN_COUNT):
        module = f"module_{generator.randrange(200)}"
        events += [
            user(build_text(generator.randrange(3, 40))),
            call("Read", {"file_path": f"/src/{project}/{module}.py"}, build_text(300)),
            shell(f"grep -rn {module} src | head -20", build_text(50)),
            call("Edit", {"file_path": f"/src/{project}/{module}.py", "new_string": build_text(50)}),
            *[shell(f"pytest tests/test_{module}.py", "bash: pytest: command not found", 127)]
            * (generator.random() < 0.1),
            shell(f"uv run pytest tests/test_{module}.py -q 2>&1 | tail -5", "12 passed in 0.4s"),
            shell(f"git add -A && git commit -m '{build_text(6)}'"),
        ]
    return run(number, *events, project=project, cwd=f"/src/{project}", day=f"2026-03-{number % 28 + 1:02}")
