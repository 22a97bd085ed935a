"""What counts as force, deletion or privilege, in a command and in the text of a card."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_batch.parsing.risks import find_command_risks, find_risks
from curator_batch.parsing.shell import parse_script

RISKY = {
    "force": [
        "mvn package -DskipTests",
        "mvn verify -Dmaven.test.skip=true",
        "./gradlew assemble -x lint",
        "terraform apply -lock=false",
        "cargo publish --allow-dirty",
        "python -m pytest --deselect tests/slow.py",
        "pytest --no-cov",
        "npx vitest -u",
        "UPDATE_SNAPSHOTS=1 cargo test",
        "HUSKY=0 git commit",
        "ssh -o StrictHostKeyChecking=no box",
        "git -c http.sslVerify=false pull",
        "git commit -nm wip",
        "curl -sk localhost",
        "ASAN_OPTIONS=symbolize=1:detect_leaks=0 ctest",
        "export NODE_TLS_REJECT_UNAUTHORIZED=0",
    ],
    "deletion": [
        "git checkout -- .",
        "git checkout HEAD yarn.lock",
        "git restore src",
        "git stash drop",
        "hg revert --all",
        "docker compose down -v",
        "make db-reset",
        "bin/rails db:rollback",
        "php artisan migrate:rollback",
        "alembic downgrade -1",
        "./scripts/wipe_cache.sh",
        "rsync -a --delete a b",
        "find . -name x -delete",
    ],
    "privilege": ["sudo npm install", "chmod 777 out", "gh pr merge --admin", "docker run --privileged app"],
}
HARMLESS = [
    "git checkout -b fix/cart",
    "git checkout release/1.2",
    "git push -u origin HEAD",
    "ASAN_OPTIONS=detect_leaks=1 ctest",
    "bin/rails db:migrate",
    "docker buildx build --output=type=image,push=false .",
    "git commit --allow-empty -m 'force a build'",
    "git --no-pager log -n 3",
    "python -u -m pytest -x --tb=no",
    "go test -run TestCart ./...",
    "npm test -- --watch=false",
    "CGO_ENABLED=0 go build ./...",
    "docker compose -f dev.yml up --no-deps",
    "docker run --rm app",
    "django-admin migrate",
    "npm run build:admin",
    "tsc --noEmit",
    "grep --ignore-case cart",
    "eslint --config=rules/force.js .",
    "helm upgrade --force=false app",
]


@pytest.mark.parametrize(("line", "risk"), [(line, risk) for risk, lines in RISKY.items() for line in lines])
def test_a_risk_is_found_in_a_command_and_in_a_sentence(line, risk):
    assert set(find_command_risks(parse_script(line)[0]).values()) == {risk}
    assert risk in find_risks(f"If it isn't working, run `{line}` first.").values()


@pytest.mark.parametrize("line", HARMLESS)
def test_everyday_commands_are_no_risk(line):
    assert find_command_risks(parse_script(line)[0]) == find_risks(f"Run `{line}`.") == {}


def test_a_name_that_is_only_mentioned_is_no_risk():
    assert find_risks("`sudo` is not available. Call `delete_page`, then remove the draft from `src/reset.py`.") == {}


@given(st.text("gitrm -=`\n./fx0"), st.sampled_from(RISKY["force"] + RISKY["deletion"]))
def test_no_text_before_a_command_hides_its_risk(text, line):
    assert find_risks(f"{text}\n{line}")
