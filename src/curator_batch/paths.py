"""String operations on log paths and URLs."""

import glob
import os
import re
from functools import cache
from pathlib import Path

_ROTATION_SUFFIX = r"(?:[.-]\d[\d_-]*)?(?:\.gz|\.zstd?)?"


def is_url(path: str) -> bool:
    return "://" in path


def to_absolute_path(path: str | Path) -> str:
    return str(path) if is_url(str(path)) else os.path.abspath(os.path.expanduser(path))


def is_within(path: str, directory: str) -> bool:
    return path == directory or path.startswith(directory.rstrip("/") + "/")


def matches_source_path(path: str, source_path: str) -> bool:
    """Return True if `source_path`, which may be a glob, matches `path`, a parent of it or its name before rotation."""
    return is_within(path, source_path) or bool(_compile_source_path(source_path).fullmatch(path))


@cache
def _compile_source_path(source_path: str) -> re.Pattern[str]:
    pattern, separator, container = source_path.partition("::")
    regex = glob.translate(pattern.rstrip("/"), recursive=True, include_hidden=True)[: -len(r"\z")]
    return re.compile(f"{regex}(?:/.*|{_ROTATION_SUFFIX}){re.escape(separator + container)}", re.DOTALL)
