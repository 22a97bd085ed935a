"""The file back end: writes request files to a directory and reads answer files from it. It needs no API key."""

import json
import os
import re
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path

from curator_batch.curation.answers import MAX_ANSWER_CHARS, Answer, parse_answer
from curator_batch.curation.curator import Curator
from curator_batch.errors import CuratorError
from curator_batch.prices import estimate_token_count

REQUEST_SUFFIX, ANSWER_SUFFIX = ".request.md", ".answer.json"
_SHOWN_ID = re.compile(r"^\[(e\d+)\]", re.M)


def write_requests(curator: Curator, directory: Path, *, include_unchanged: bool) -> Iterator[str]:
    """Write each due pack to `directory`, and yield a status line for it."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    for pack in curator.build_due_packs(include_unchanged=include_unchanged):
        path = directory / f"{pack.name}{REQUEST_SUFFIX}"
        path.unlink(missing_ok=True)
        with open(path, "x", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(pack.request)
        yield f"{path}: about {estimate_token_count(pack.request):,} tokens; covers {curator.describe_coverage(pack)}"


def submit_answers(curator: Curator, directory: Path, model: str) -> list[str]:
    """Submit each answer file in `directory` to `curator`, and return an error message for each invalid file."""
    if not (paths := sorted(directory.glob(f"*{ANSWER_SUFFIX}"))):
        raise CuratorError(f"{directory}: no NAME{ANSWER_SUFFIX}; write one for each NAME{REQUEST_SUFFIX}")
    errors, scopes = [], curator.scopes
    for path in paths:
        name = path.name.removesuffix(ANSWER_SUFFIX)
        try:
            if name not in scopes:
                raise CuratorError("no pack has this name; name the file after its request file")
            with path.open("rb") as file:
                content = file.read(4 * MAX_ANSWER_CHARS)
            answer = parse_answer(content.decode(json.detect_encoding(content)), Answer)
        except (CuratorError, OSError, UnicodeError) as error:
            errors.append(f"{path}: {error}")
            continue
        pack, request_path = curator.build_pack(scopes[name]), directory / f"{name}{REQUEST_SUFFIX}"
        request = request_path.read_text(encoding="utf-8", errors="replace") if request_path.exists() else pack.request
        curator.submit_answer(pack, answer, model, _SHOWN_ID.findall(request))
    return errors


def write_skill(skills_directory: Path) -> Path:
    path = skills_directory / "curate-agent-logs" / "SKILL.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes((files("curator_batch.curation") / "curate-agent-logs" / "SKILL.md").read_bytes())
    return path
