"""The export manifest, which lists the files and lessons that an export wrote, for later exports and sweeps."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from curator_batch.cards import StrictModel
from curator_batch.errors import CuratorError
from curator_batch.scope import Scope

FILE_NAME = ".curator-export.json"
ANONYMOUS_USER = "private"  # replaces a user's pseudonym, which stays in the home

Layout = Literal["all", "agents", "claude"]


class FileRecord(StrictModel):
    proposal_id: str
    hashes: list[str]  # empty if only its managed block is owned; both old and new while an export is in progress
    original: str | None = None  # the user's SKILL.md, restored when the change to it is retired


class LessonRecord(StrictModel):
    scope: Scope
    fingerprints: list[str]
    owner: str | None = None  # the id of the installation that exported it; unknown in format 1
    text_hash: str | None = None
    original_lines: dict[str, str] | None = None  # keyed by replacement line; restored on retirement


class Manifest(StrictModel):
    format: Literal[1, 2] = 2
    scope: Scope | None = None
    layout: Layout = "all"
    files: dict[str, FileRecord] = Field(default_factory=dict)
    lessons: dict[str, LessonRecord] = Field(default_factory=dict)  # by proposal id


def read_manifest(directory: Path) -> Manifest:
    path = directory / FILE_NAME
    try:
        return Manifest.model_validate_json(path.read_text("utf-8-sig")) if path.is_file() else Manifest()
    except (ValidationError, UnicodeError) as error:
        raise CuratorError(f"{path} is corrupt, or from a newer curator-batch; restore or remove it") from error
