"""Builds redacted labels of log paths for the snapshot and cards, and a private index from label to path."""

import re
from collections import Counter
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import msgspec

from curator_batch.home import Home
from curator_batch.keys import pseudonymize_user
from curator_batch.redaction import Redactor
from curator_batch.settings import Settings

# Logs are often collected below a prefix such as /mnt/laptops, where the Redactor does not assume a home directory.
_USER_NAME = re.compile(r"(?:(?<=[^\s'\"]/home/)|(?<=[^\s'\"]/Users/))[^/\n]+(?=/)|(?<=://)[^/@\s]+(?=@)")


def build_path_redactor(settings: Settings) -> Callable[[str], str]:
    """Return a path redactor with every department's patterns in `settings`, as a file may mix departments."""
    tailorings = (settings.tailoring, *settings.departments.values())
    redact = Redactor(tuple(pattern for tailoring in tailorings for pattern in tailoring.redact))
    return lambda text: redact(_USER_NAME.sub("<user>", text))


def build_path_labels(paths: list[str], settings: Settings) -> dict[str, str]:
    """Return a unique redacted label, by path, for each of `paths` that redaction with `settings` changes."""
    redact_path = build_path_redactor(settings)
    labels = {path: redact_path(path) for path in paths}
    counts, secret = Counter(labels.values()), settings.home_paths.get_secret()
    return {
        path: label if counts[label] == 1 else f"{label} ({pseudonymize_user(secret, path)[-8:]})"
        for path, label in labels.items()
        if label != path
    }


def write_path_index(home: Home, labels: dict[str, str]) -> None:
    temporary_path = home.path_index.with_suffix(".draft")
    temporary_path.write_bytes(msgspec.json.encode({label: path for path, label in labels.items()}))
    temporary_path.replace(home.path_index)


def resolve_log_path(home: Home, source_file: str) -> str:
    """Return the unredacted path or URL of the label `source_file`, from the index in `home`. Do not display it."""
    try:
        return _read_path_index(home.path_index, home.path_index.stat().st_mtime_ns).get(source_file, source_file)
    except FileNotFoundError:
        return source_file


@lru_cache(maxsize=1)
def _read_path_index(path: Path, _mtime_ns: int) -> dict[str, str]:
    return msgspec.json.decode(path.read_bytes(), type=dict[str, str])
