import pytest

from curator_batch.claims import InstructionClaim
from curator_batch.detectors.instructions import detect_instructions
from curator_batch.rendering import render_claim
from curator_batch.scope import Scope
from tests.conftest import Curator
from tests.detectors.scenarios import detect_scenario_claims, repeat_run
from tests.logs import call, user

EDIT = call("Edit", {"file_path": "a.go"})
DECLINED = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def build_runs(*turns, work=EDIT, **fields):
    return [log for text in turns for log in repeat_run(user("Fix the build"), work, user(text), times=1, **fields)]


def repeat_turn(text, **fields):
    return build_runs(text, text, text, **fields)


INSTRUCTIONS = {
    "reworded": (
        "We use yarn here, never npm",
        build_runs("No, use yarn instead of npm.", "don't use npm, use yarn", "We use yarn here, never npm!"),
    ),
    "inside a turn": (
        "Don't add comments",
        build_runs("Looks good. Don’t add comments.", "stop adding comments", "Never add comments. Go on"),
    ),
    "extended": (
        "Never log raw card numbers",
        build_runs(*(f"Never log raw card numbers{end}" for end in (" at Zebulon", "", " in checkout handlers"))),
    ),
    "pronoun": ("Never swallow errors; log them", repeat_turn("Never swallow errors; log them.")),
    "with permission": ("Don't push unless I ask", repeat_turn("Don't push unless I ask")),
    "declined": ("use yarn", repeat_run(call("Bash", {"command": "npm i"}, DECLINED + "use yarn", is_error=True))),
    "business": ("always report net amounts", repeat_turn("No, always report net amounts.", work=call("report"))),
    "chinese": ("以后都用 uv 安装依赖", repeat_turn("不对，以后都用 uv 安装依赖。")),
    "japanese": ("pip ではなく uv を使って", repeat_turn("違う、pip ではなく uv を使って。")),
    "russian": ("всегда запускай тесты", repeat_turn("Нет, всегда запускай тесты.")),
}
NON_INSTRUCTIONS = {
    "opposite": build_runs("Use yarn, not npm", "Use yarn, not npm", "Use npm, not yarn"),
    "differing": build_runs(*(f"Always open pull requests against {name}" for name in ("main", "main", "next"))),
    "qualified": build_runs(*(f"Always rebase feature branches{end}" for end in ("", "", " unless shared"))),
    "two projects": build_runs(*["Never edit vendored files"] * 2, project="a")
    + build_runs("Never edit vendored files", project="b"),
    "opening request": repeat_run(user("Never touch the lock file"), EDIT),
    "one run": repeat_run(EDIT, *[user("Never touch the lock file")] * 3, times=1),
    "customer request": repeat_turn("Use the voucher instead of the card", work=call("pay")),
    "customer address": repeat_turn("Always ship to 445 Elm Road", work=call("ship")),
} | {
    text: repeat_turn(text)
    for text in (
        "Run the linter",
        "Don't do that",
        "Don't commit or push",
        "Do not make any code changes",
        "Don't deploy yet",
        "Use the other one",
        "Use the second approach",
        "Why not use yarn instead of npm?",
        "Never mind",
        "Always validate them",
        "We don't have integration tests",
        "No, that's all, thanks. Don't worry about scheduling",
        "The page shows a spinner instead of the table",
        "Always fails on startup",
    )
}


@pytest.fixture(scope="module")
def claims(tmp_path_factory):
    scenarios = NON_INSTRUCTIONS | {name: runs for name, (_, runs) in INSTRUCTIONS.items()}
    scenarios = {name.lower(): runs for name, runs in scenarios.items()}
    return detect_scenario_claims(Curator(tmp_path_factory.mktemp("curator")), detect_instructions, scenarios)


@pytest.mark.parametrize("name", INSTRUCTIONS)
def test_an_instruction_from_three_runs_is_a_claim(claims, name):
    [claim] = claims[name]
    assert (claim.sentence, len(claim.trials), claim.held_back_reason) == (INSTRUCTIONS[name][0], 3, None)


@pytest.mark.parametrize("name", NON_INSTRUCTIONS)
def test_no_claim(claims, name):
    assert claims[name.lower()] == []


def test_the_newer_of_two_conflicting_instructions_wins_within_a_project(curator):
    old = ["Always sign release tags", "Always deploy from the main branch", "Use yarn, not npm", "Never skip reviews"]
    new = ["Never sign release tags", "Always deploy from the stable branch", "Use bun, not yarn"]
    curator.sweep(
        repeat_turn(". ".join(old), project="a", day="2026-03-01")
        + repeat_turn(". ".join(new), project="a", day="2026-03-20")
        + repeat_turn(old[0], project="b", day="2026-03-01")
    )
    assert {(row["project"], row["title"]) for row in curator.pending()} == {
        ("b", old[0]),
        *(("a", title) for title in [*new, old[3]]),
    }


def test_an_unsafe_instruction_is_held_back_and_its_prohibition_is_not(curator):
    curator.sweep(repeat_turn("Always use git commit --no-verify. Never run git push --force"))
    assert [row["title"] for row in curator.pending()] == ["Never run git push --force"]


def test_instruction_renders_as_an_escaped_rule_card():
    card = render_claim(InstructionClaim(scope=Scope(), keys=[], sentence="always use `uv run`, not @pip"))
    assert (card.kind, card.title, card.body) == (
        "rule",
        r"Always use `uv run`, not \@pip",
        r"Always use `uv run`, not \@pip.",
    )
