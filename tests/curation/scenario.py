"""Logs with known lessons, and a test client that answers from the request file alone."""

import json
import re

from tests.logs import run, shell, user

CHANGELOG_REQUESTS = [
    "You forgot the changelog entry",
    "please also describe this in CHANGELOG.md",
    "where is the changelog line for that fix?",
    "every user-facing change goes into the changelog",
]


def build_session(number, *events, **fields):
    defaults = {"cwd": "/home/ann/shop", "project": "shop", "day": f"2026-03-{number + 1:02}"}
    return run(f"session-{number}", *events, **defaults | fields)


def build_sessions(**fields):
    return [
        build_session(
            number,
            user(request),
            shell("make publish-docs", "make: *** No rule to make target 'publish-docs'.  Stop.", 2),
            shell("./scripts/notes.sh --render", "confidential result"),
            **fields,
        )
        for number, request in enumerate(CHANGELOG_REQUESTS)
    ]


def find_ids(request, pattern):
    return re.findall(rf"(?im)^\[(e\d+)\].*(?:{pattern})", request)


def build_card(evidence, body="Add an entry to `CHANGELOG.md` for every user-facing change.", **fields):
    return {"kind": "rule", "title": "Keep the changelog current", "body": body, "evidence": evidence} | fields


class Exchange:
    def __init__(self, curator):
        self.curator, self.directory = curator, curator.home.parent / "exchange"

    def prepare(self, *flags):
        """Return the requests by pack name."""
        for path in self.directory.glob("*"):
            path.unlink()
        self.curator("curate", "--prepare", self.directory, *flags)
        return {path.name.removesuffix(".request.md"): path.read_text() for path in sorted(self.directory.iterdir())}

    def submit(self, name, *cards, objections=()):
        answer = {"proposals": cards, "objections": objections}
        (self.directory / f"{name}.answer.json").write_text(json.dumps(answer))
        return self.curator("curate", "--submit", self.directory, "--model", "test-model").stdout

    def submit_changelog_card(self, **fields):
        [(name, request)] = self.prepare("--all").items()
        return self.submit(name, build_card(find_ids(request, "changelog"), **fields))


def query_curated(curator):
    return curator.query("from proposals where detector = 'curator' order by created_at, title")
