import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from curator_batch.parsing.normalization import normalize_command
from curator_batch.parsing.shell import parse_script
from curator_batch.parsing.steps import get_step
from curator_batch.redaction import Redactor


def normalize_script(script, directory="."):
    parts = normalize_command(parse_script(script)[0], "/repo", directory, Redactor())
    return " ".join(word for part in parts for word in part)


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        ("cd app && make; ls | wc -l", ["cd app", "make", "ls", "wc -l"]),
        ("echo 'a && b' \"c; d\" # e; f", ["echo a && b c; d"]),
        ("(cd app; go vet) || { make clean; }", ["cd app", "go vet", "make clean"]),
        ("cat > notes.txt <<'END'\nrm -rf build\nit's open\nEND\nmake", ["cat", "make"]),
        ('git commit -m "$(cat <<END\nit\'s (odd\nEND\n)" >/dev/null; git push', [None, "git push"]),
        ("python -c 'x = 1 << n\nprint(x)'\nmake", [None, "make"]),
        ("CI=1 sudo -u me timeout 30s /usr/bin/make \\\n  test 2>&1", ["make test"]),
        ("bash -lc 'cargo fmt && cargo test'", ["cargo fmt", "cargo test"]),
        ("for f in a b; do if test -f $f; then gofmt -l $f; fi; done", ["test -f $f", "gofmt -l $f"]),
        ("V=$(git describe | cut -c2-); diff <(ls a) <(ls b)", ["git describe", "cut -c2-", "ls a", "ls b", None]),
        ("a | b | c -1\necho\necho x", ["a", "b", "c -1", "echo", "echo x"]),
        (r".\gradlew.bat check", ["gradlew check"]),
    ],
)
def test_scripts_split_into_commands(script, commands):
    found = [" ".join((command.program, *command.args)) for command in parse_script(script)]
    assert [line if expected else None for line, expected in zip(found, commands, strict=True)] == commands


def test_command_keeps_variables_wrappers_and_redirections():
    first, second = parse_script("A=1 nice bin/tool <<END > out.txt | head\nselect 1\nEND")
    assert (first.env, first.wrappers, first.path) == (("A=1",), ("nice",), "bin/tool")
    assert (first.stdin, first.writes, first.is_piped, second.is_piped) == ("select 1", ("out.txt",), False, True)


@given(st.lists(st.text(" ab'\"\\$;&|()#\n`<>", min_size=1), max_size=5))
def test_quoted_words_round_trip(words):
    assert [command.args for command in parse_script(shlex.join(["tool", *words]))] == [tuple(words)]


@given(st.lists(st.sampled_from([*"'\"\\$()`<>|&;\n =", "<<", "END", "go", "run", "bash -c", "sudo", "-m", "python"])))
def test_any_text_parses(pieces):
    for command in parse_script("".join(pieces)):
        assert command.program
        assert normalize_command(command, None, None, str)[1]


@pytest.mark.parametrize(
    ("script", "name", "purpose"),
    [
        ("uv run --with pytest-cov pytest -x", "pytest", "test"),
        ("python3.12 -m pip install numpy", "pip install", "install"),
        ("npx --yes prettier@3 --write .", "prettier", "format"),
        ("npm run test:unit -- --watch=false", "npm test:unit", "test"),
        ("pnpm --filter web eslint --fix", "eslint", "lint"),
        ("cmake --build out -j4", "cmake --build", "build"),
        ("xcrun simctl list devices", "simctl list", "read"),
        ("aws sso login --profile a", "aws sso login", "run"),
        ("pdm run test", "pdm run test", "test"),
        ("bundle exec rake db:migrate", "rake db:migrate", "migrate"),
        ("php artisan migrate --seed", "artisan migrate", "migrate"),
        ("python manage.py migrate orders", "manage.py migrate", "migrate"),
        ("dotnet ef migrations add Nickname", "dotnet ef migrations add", "migrate"),
        ("./mvnw -q -pl core clean verify", "mvnw clean verify", "test"),
        ("terse cargo clippy --all", "cargo clippy", "lint"),
        ("with-secrets -- npx vitest", "vitest", "test"),
        ("terse grep -r cart", "grep", "read"),
        ("fleet node drain", "fleet", "run"),
        ("./ci.sh build", "ci.sh build", "build"),
        ("cargo +nightly clippy", "cargo clippy", "lint"),
        ("cargo run alice", "cargo run", "run"),
        ("go run ./cmd/gen", "go run ./cmd/gen", "generate"),
        ("mix credo --strict", "mix credo", "lint"),
        ("docker compose exec -T web bundle exec rspec", "rspec", "test"),
        ("docker compose up -d db", "docker compose up", "service"),
        ("scripts/release.sh 1.2.3", "release.sh", "release"),
        ("gh pr create --fill", "gh pr create", "vcs"),
        ("git -C app log -3", "git log", "read"),
        ("git tag --list", "git tag -l", "read"),
        ("git tag --contains 1a2b3c", "git tag -l", "read"),
        ("git tag --sort=-creatordate", "git tag", "read"),
        ("git tag -a v1.2.3", "git tag", "release"),
        ("pnpm node --run lint", "node lint", "lint"),
        ("cargo --version", "cargo", "read"),
        ("sed -i s/a/b/ main.c", "sed", "edit"),
        ("node -e 'f()'", "node", "adhoc"),
        ("fnm exec --using=24 corepack pnpm run check", "pnpm check", "lint"),
        ("node --run check", "node check", "lint"),
        ("gh api repos/a/b/pulls/7/comments", "gh api pulls/comments", "read"),
        ("git branch -D topic", "git branch -d", "vcs"),
        ("crm-cli alice", "crm-cli", "run"),
    ],
)
def test_steps_are_named_through_their_runners(script, name, purpose):
    step = get_step(parse_script(script)[0])
    assert (step.name, step.purpose) == (name, purpose)


@pytest.mark.parametrize(
    ("script", "line"),
    [
        ("go test -race ./... -run TestAlice", "go test -race ./... -run <value>"),
        ("cargo clippy -p core -- -D warnings", "cargo clippy -p core -- -D warnings"),
        ("/repo/bin/check /repo/src/a.rb /etc/hosts", "bin/check src/a.rb <path>"),
        ("git commit -am 'Refund Alice'", "git commit -am <message>"),
        ("git push -u origin alice/refund", "git push -u origin <branch>"),
        ("gh release create v2.1.0 --notes Thanks", "gh release create v<version> --notes <notes>"),
        ("CUSTOMER=alice RAILS_ENV=test rspec", "CUSTOMER=<value> RAILS_ENV=test rspec"),
        ("NODE_OPTIONS=--stack-size=900 npm test", "NODE_OPTIONS=--stack-size=900 npm test"),
        ("crm-cli refund alice.smith 4711 --to a@b.example", "crm-cli <value> <value> <number> --to <to>"),
        ("docker login -p opensesame", "docker login -p <value>"),
        ("flyway migrate -popensesame", "flyway migrate <option>"),
        ("kubectl --token opensesame apply", "kubectl --token <token> apply"),
        ("docker compose run -e WHO=alice web pytest", "docker compose run -e <value> web pytest"),
    ],
)
def test_lines_keep_flags_and_paths_but_no_values(script, line):
    assert normalize_script(script) == line


def test_absolute_paths_become_relative_to_the_working_directory():
    assert normalize_script("/repo/core/.venv/bin/pytest /repo/tests", "core") == ".venv/bin/pytest ../tests"


def test_operators_substitutions_and_directories():
    commands = parse_script("cd ui && (cd a; ls *.py) || make; echo $(git describe)")
    assert [(command.program, command.operator, command.directory, command.has_glob) for command in commands] == [
        ("cd", "", "", False),
        ("cd", "&&", "ui", False),
        ("ls", "", "ui/a", True),
        ("make", "||", "ui", False),
        ("git", "$(", "ui", False),
        ("echo", "", "ui", False),
    ]


def test_long_command_lists_do_not_overflow_the_stack():
    assert len(parse_script(" && ".join(["true"] * 3000))) == 3000
