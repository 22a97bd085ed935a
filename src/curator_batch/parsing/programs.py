"""The purposes of widely used programs. To support another program, add its name to a table here."""

from typing import Literal

from curator_batch.parsing.identifiers import to_word_set

Purpose = Literal[
    "release",
    "deploy",
    "migrate",
    "generate",
    "test",
    "typecheck",
    "lint",
    "format",
    "install",
    "build",
    "service",  # starts or stops a server or container
    "vcs",  # version control that changes something
    "run",  # a script, task or program whose name does not indicate a purpose
    "adhoc",  # inline code, a query or a request, written for a single use
    "edit",  # changes files
    "read",  # changes nothing
    "glue",  # cd, echo, export
]
CHECKS: frozenset[Purpose] = frozenset(("test", "typecheck", "lint", "format", "build"))
GENERIC: frozenset[Purpose] = frozenset(("adhoc", "edit", "read", "glue"))


def _invert_table(table: dict[Purpose, str], separator: str | None = None) -> dict[str, Purpose]:
    return {name.strip(): purpose for purpose, names in table.items() for name in names.split(separator)}


PROGRAMS = _invert_table({
    "glue": """cd pushd popd echo printf export unset set source . true false : sleep wait exit return test [ [[ read
        alias clear trap local shift break continue eval umask ulimit history yes seq deactivate C-c C-d Set-Location
        Write-Host Write-Output""",
    "read": """cat bat less more head tail ls ll dir tree find fd grep egrep fgrep rg ag ack wc sort uniq cut tr awk sed
        nl jq yq diff cmp comm file stat du df pwd which whereis type command whoami id uname hostname date env
        printenv ps pgrep top free nproc lsof netstat ss realpath readlink basename dirname xxd od hexdump strings
        column paste man help md5sum sha256sum shasum base64 objdump readelf nm ldd apt-cache dpkg journalctl open
        Get-Content Get-ChildItem Select-String Select-Object Get-Command Test-Path findstr where""",
    "edit": """cp mv rm rmdir mkdir mktemp touch ln chmod chown tee patch apply_patch applypatch vi vim nano tar zip
        unzip gzip gunzip dd truncate New-Item Remove-Item Copy-Item Move-Item Set-Content""",
    "adhoc": """curl wget http ping nc ssh scp kill pkill killall sqlite3 psql mysql duckdb redis-cli mongosh bc gdb
        tmux screen Invoke-WebRequest Invoke-RestMethod""",
    "test": """pytest py.test unittest tox nox jest vitest mocha ava karma cypress playwright rspec cucumber phpunit
        pest behat ctest gotestsum ginkgo bats busted prove""",
    "lint": """flake8 pylint bandit eslint oxlint stylelint markdownlint golangci-lint staticcheck govulncheck rubocop
        standardrb brakeman phpcs shellcheck hadolint yamllint actionlint tflint ktlint detekt swiftlint clang-tidy
        cppcheck luacheck hlint codespell vale semgrep pre-commit prek lint-staged""",
    "format": """black isort yapf autopep8 prettier dprint gofmt gofumpt goimports rustfmt clang-format shfmt stylua
        swiftformat swift-format scalafmt php-cs-fixer phpcbf pint csharpier google-java-format ormolu fourmolu""",
    "typecheck": "mypy pyright basedpyright ty pyre tsc tsgo vue-tsc svelte-check flow phpstan psalm srb dialyzer",
    "build": """gcc g++ cc c++ clang clang++ rustc javac kotlinc ghc cmake ninja configure autoreconf msbuild webpack
        rollup esbuild tsup build sphinx-build pdflatex latexmk xcodebuild""",
    "generate": "protoc mockgen mockery wire swag openapi-generator openapi-generator-cli graphql-codegen xcodegen",
    "install": "venv virtualenv pip-compile pip-sync",
    "release": "goreleaser semantic-release release-it bumpversion bump2version bump-my-version git-cliff",
    "deploy": "ansible-playbook",
    "service": "uvicorn gunicorn http.server",
})  # fmt: skip

# The purpose of these programs is inferred from the subcommand, and defaults to the one given here.
WITH_SUBCOMMANDS = _invert_table({
    "vcs": "git gh glab hg jj svn gt",
    "run": """npm pnpm yarn bun deno cargo go dotnet swift dart flutter zig mix composer bundle uv poetry pdm hatch
        pipenv pixi rye rails artisan manage.py django-admin console flask stack cabal dune lein bazel bazelisk meson
        nix ng nx turbo lerna next vite astro expo fastlane mise mkdocs hugo aws gcloud az""",
    "install": "pip pipx apt apt-get apk dnf yum brew conda mamba micromamba gem rustup nvm pyenv asdf pod",
    "lint": "ruff biome buf sqlfluff",
    "generate": "sqlc",
    "migrate": "alembic prisma drizzle-kit knex sequelize typeorm flyway liquibase goose dbmate atlas diesel sqlx",
    "deploy": """terraform tofu terragrunt pulumi cdk sam serverless kubectl helm helmfile kustomize argocd
        fly flyctl vercel netlify wrangler heroku firebase kamal""",
    "service": "docker podman docker-compose systemctl service supervisorctl pm2 supabase simctl",
    "release": "twine changeset",
    "build": "dbt",
})  # fmt: skip
TASK_RUNNERS = to_word_set("make gmake just task rake gradle gradlew mvn mvnw sbt mill ant invoke poe mage")
INTERPRETERS = to_word_set(
    """python py pypy node tsx ts-node ruby php perl bash sh zsh pwsh powershell Rscript lua
    java julia"""
)
KNOWN = frozenset((*PROGRAMS, *WITH_SUBCOMMANDS, *TASK_RUNNERS, *INTERPRETERS))

# Words after which the real program follows.
RUNNERS = {
    **dict.fromkeys(to_word_set("uv poetry pdm hatch pipenv pipx pixi rye conda"), ("run",)),
    **dict.fromkeys(to_word_set("coverage doppler devbox volta"), ("run",)),
    **dict.fromkeys(to_word_set("npm pnpm yarn bundle composer mise fnm asdf rbenv pyenv"), ("exec", "dlx")),
    "bun": ("x",),
    "go": ("tool",),
}
PLAIN_RUNNERS = to_word_set("npx bunx pnpx uvx dotenv xcrun")
PROJECT_SHELLS = to_word_set("sail ddev lando corepack")  # they run a known program in the project's environment
# After an unknown program, these are more likely its subcommands than programs that it starts.
AMBIGUOUS_PROGRAMS = to_word_set("""configure console service task next flow wire fly go stack bundle mix node
    pod gem invoke mill just make prove serverless lua sh bash""")
CONTAINERS = to_word_set("docker podman docker-compose")
# Subcommands that take one more word, such as `gh pr create`.
GROUPS = to_word_set("""run run-script pr mr issue release repo workflow compose buildx mod pip tool ef
    migrations database migrate migration db stash auth worktree submodule rollout pub nextest insta image
    xtask dependency dep s3 ecs ecr eks lambda sso sts""")
RUN_TAKES_ARGUMENTS = to_word_set("cargo dotnet swift flutter docker podman docker-compose kubectl dbt")
MIGRATE_COMMANDS = to_word_set("dev deploy up down run apply add create new diff status info reset")
# Flags whose next word is no subcommand or task.
FLAGS_WITH_VALUE = to_word_set("""-C -c -f -F -p -pl -n -x -R --filter --prefix --cwd --dir --directory --project
    --package --workspace --with --python --extra --group --from --file --env-file --profile --namespace --context
    --repo --tests --manifest-path --token --password --config -dir -path -database --chdir --sdk""")

# Words in the names of subcommands, tasks and scripts. Of several, the one listed first decides.
WORDS = _invert_table({
    "read": """status log logs diff show list ls ps view info describe get help blame grep rev cat search outdated why
        tree inspect images history current heads freeze env doc watch reflog shortlog whoami which remote api""",
    "release": "release publish bump changelog upload",
    "deploy": "deploy rollout",
    "migrate": "migrate migration migrations makemigrations ef ecto",
    "generate": "generate gen codegen regen regenerate proto protos mocks openapi",
    "test": "test tests spec specs e2e nextest coverage cov pytest jest vitest verify smoke",
    "typecheck": "typecheck types type tsc mypy dialyzer",
    "format": "fmt format prettier spotless",
    "lint": "lint clippy vet check checks analyze analyse credo eslint rubocop checkstyle detekt ktlint validate audit",
    "install": "install sync deps restore tidy setup bootstrap venv lock vendor",
    "build": "build compile assemble package dist",
    "service": "up down start stop restart serve server dev runserver",
})  # fmt: skip

# Steps whose purpose does not follow from their words.
STEPS = _invert_table({
    "read": """git branch, git config, git merge-base, git check-ignore, gh auth token, gh run, git tag -l,
        go version, docker version, kubectl version""",
    "install": """go get, npm ci, npm i, npm add, pnpm i, pnpm add, yarn, yarn add, bun add, uv add, poetry add,
        cargo add, composer require, mix deps.get, flutter pub get, dart pub get, go mod download""",
    "release": "git tag, npm version, pnpm version, yarn version, poetry version, uv version, gh release create",
    "typecheck": "cargo check, deno check",
    "build": "make, mvn install, mvn clean install, mvnw install, mvnw clean install, dotnet publish",
    "deploy": "docker push, helm install, kubectl rollout status",
    "vcs": "git branch -d, gh pr checks, gh run watch",
    # Commands that discard work are never part of a procedure.
    "edit": "git reset, git restore, git clean, git stash drop, git stash clear, git rm, git mv",
    "adhoc": "docker exec, docker run, docker compose exec, docker compose run, kubectl exec",
}, ",")  # fmt: skip

# Words that select another action of a program or subcommand, with the name of that step.
ACTION_FLAGS = {
    "cmake": {"--build": "cmake --build"},
    "git branch": dict.fromkeys(("-d", "-D", "--delete"), "git branch -d"),
    "git checkout": {"-b": "git checkout -b"},
    "git switch": {"switch": "git checkout", "-c": "git checkout -b"},
    "git tag": dict.fromkeys(to_word_set("-l --list --contains --merged --points-at -n -v"), "git tag -l"),
}
PACKAGE_MANAGERS = to_word_set("npm pnpm yarn bun composer")
VERSION_CONTROL = to_word_set("git gh glab hg jj svn gt")
TAKES_BRANCH = frozenset(
    f"git {word}" for word in ("checkout", "checkout -b", "switch", "push", "pull", "fetch", "merge", "rebase")
) | {"git branch", "git branch -d"}
# Steps that agents use by default to submit a change, without instructions.
DEFAULT_GIT_STEPS = ("git add", "git commit", "git push", "git checkout -b", "gh pr create", "gh pr view")
PREPARATORY_STEPS = ("git add", "git checkout -b", "git stash")  # never the last step of a job
# With one of these, a commit or a pull request follows a convention of the team.
CONVENTION_FLAGS = to_word_set("--draft --label --reviewer --assignee --milestone --template --signoff -s -S --trailer")
TEAM_PURPOSES = ("release", "deploy", "migrate")
# Job descriptions by step or purpose. A procedure is named after the first entry that it contains.
JOBS = {
    "release": "release a new version",
    "deploy": "deploy",
    "migrate": "change the database schema",
    **dict.fromkeys(
        (f"gh api {name}" for name in ("resolveReviewThread", "reviewThreads", "pulls/comments", "pulls/reviews")),
        "address review comments on a pull request",
    ),
    **dict.fromkeys(("gh run view", "gh pr checks", "glab ci"), "fix a failing CI run"),
    **dict.fromkeys(("gh pr create", "glab mr create"), "open a pull request"),
    **dict.fromkeys(("gh pr merge", "glab mr merge"), "merge a pull request"),
    **dict.fromkeys(("git branch -d", "git worktree remove"), "clean up after a merge"),
    **dict.fromkeys(("gh pr diff", "glab mr diff"), "review a pull request"),
    **dict.fromkeys(("gh issue view", "glab issue view"), "look into an issue"),
    "git worktree add": "start work in a new worktree",
    **dict.fromkeys(("git rebase", "git merge"), "bring the branch up to date"),
    "git pull": "update the local checkout",
    "git commit": "commit the changes",
    "service": "start the services",
    "install": "install the dependencies",
}
