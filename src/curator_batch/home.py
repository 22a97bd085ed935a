"""Paths of the state files in the home directory."""

import os
import secrets
import shutil
import stat
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from curator_batch.keys import pseudonymize_user

_TEMPORARY_PATTERNS = (
    "warehouse.dry-run",
    "warehouse.backup",
    "warehouse.duckdb.tmp",
    "warehouse.draft*",
    "tables.draft*",
    "log-paths.draft",
)
_STATE_FILE_PREFIXES = (
    "warehouse.",
    "review.sqlite",
    "review.lock",
    "analytics/",
    "pseudonym.key",
    "sweep.lock",
    "publish.lock",
    "export.lock",
    "tables.",
    "line-index/",
    "prefect/",
    "log-paths.",
)


@dataclass(frozen=True)
class Home:
    root: Path

    @property
    def warehouse(self) -> Path:
        return self.root / "warehouse.duckdb"

    @property
    def scrub_marker(self) -> Path:
        """A marker file that exists while free warehouse blocks or an old snapshot may contain deleted text."""
        return self.root / "warehouse.scrub"

    @property
    def review_store(self) -> Path:
        return self.root / "review.sqlite"

    @property
    def analytics(self) -> Path:
        return self.root / "analytics"

    @property
    def tables(self) -> Path:
        """The private copy of the analyst tables, which analysts cannot lock or modify."""
        return self.root / "tables.duckdb"

    @property
    def path_index(self) -> Path:
        """A JSON file that maps the redacted log paths in the analyst tables to the real paths."""
        return self.root / "log-paths.json"

    @property
    def temporary_directory(self) -> Path:
        """The directory for temporary copies made under the sweep lock, such as the warehouse of a dry run."""
        return self.root / "warehouse.dry-run"

    @property
    def backup_link(self) -> Path:
        """A symbolic link to the temporary directory of a backup in progress."""
        return self.root / "warehouse.backup"

    @property
    def snapshot(self) -> Path:
        return self.analytics / "latest" / "curator.duckdb"

    def create(self) -> Home:
        """Create `root` with mode 0700, or set that mode if it has no warehouse and no sticky bit (as /tmp has)."""
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        mode = self.root.stat().st_mode
        if mode & 0o077 and not mode & stat.S_ISVTX and not self.warehouse.exists():
            with suppress(PermissionError):  # a mounted volume may belong to another user
                self.root.chmod(0o700)
        return self

    def remove_temporary_files(self) -> None:
        """Remove the copies of stored text that a killed process leaves behind. Requires the sweep lock."""
        if self.backup_link.is_symlink():
            shutil.rmtree(self.backup_link.readlink(), ignore_errors=True)
        for pattern in _TEMPORARY_PATTERNS:
            for path in self.root.glob(pattern):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                else:
                    path.unlink()

    def get_secret(self) -> bytes:
        """Return the HMAC key for pseudonyms, creating it on first use."""
        path = self.create().root / "pseudonym.key"
        if not path.exists():
            # Linking a complete file prevents a partial key after a crash or a race.
            with tempfile.NamedTemporaryFile(dir=self.root) as temporary_file, suppress(FileExistsError):
                temporary_file.write(secrets.token_hex(32).encode())
                temporary_file.flush()
                os.fsync(temporary_file.fileno())
                os.link(temporary_file.name, path)
        return path.read_bytes()

    def pseudonymize_user(self, user: str) -> str:
        return pseudonymize_user(self.get_secret(), user)

    def is_state_file(self, path: str) -> bool:
        """Return True if `path` is a state file in `root`, so that a source that contains `root` can skip it."""
        return path.startswith(root := f"{self.root}/") and path.removeprefix(root).startswith(_STATE_FILE_PREFIXES)
