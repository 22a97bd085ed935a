"""A hash of the installed package, which invalidates stored results when the code changes."""

from functools import cache
from pathlib import Path

from xxhash import xxh3_64


@cache
def get_code_version() -> str:
    """Return a hash of every file in the package, so that no list of dependencies has to be maintained."""
    digest = xxh3_64()
    for directory, subdirectories, file_names in Path(__file__).parent.walk(follow_symlinks=True):
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})
        for name in sorted(file_names):
            digest.update((directory / name).read_bytes())
    return digest.hexdigest()
