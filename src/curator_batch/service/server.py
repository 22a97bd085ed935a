"""Selects the Prefect server: the configured one, or the local one of `curator service`.

Importing Prefect takes over a second, so it is imported only where needed.
"""

import os
import re
import secrets
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from curator_batch.errors import CuratorError
from curator_batch.settings import Settings
from curator_batch.sweep.lock import is_lock_held

LOOPBACK = "127.0.0.1"
STARTUP_TIMEOUT_SECONDS = 300  # the first start builds the server's database, which is slow on a busy machine
_PREFECT_SETTING = re.compile(rb"(?im)PREFECT_|tool\.prefect|^prefect\s*[.=]")  # as opposed to a dependency on Prefect


def get_configured_api_url() -> str | None:
    """Return Prefect's `api.url` setting, or None. Prefect is imported only if one of its files could set the URL."""
    if url := os.environ.get("PREFECT_API_URL"):
        return url
    prefect_home = Path(os.environ.get("PREFECT_HOME", "~/.prefect"))
    profiles = Path(os.environ.get("PREFECT_PROFILES_PATH", prefect_home / "profiles.toml")).expanduser()
    files = (Path("prefect.toml"), Path("pyproject.toml"), Path(".env"), profiles)
    readable = (file for file in files if os.path.isfile(file) and os.access(file, os.R_OK))
    if not any(file.name == "prefect.toml" or _PREFECT_SETTING.search(file.read_bytes()) for file in readable):
        return None
    try:
        from prefect.settings import Settings as PrefectSettings

        return PrefectSettings().api.url
    except ValueError as error:
        raise CuratorError(f"Prefect's settings are invalid: {' '.join(str(error).split())}") from error


def create_service_lock(settings: Settings) -> FileLock:
    """Return the file lock that `curator service` holds while it runs."""
    return FileLock(create_prefect_directory(settings) / "service.lock")


def is_service_running(settings: Settings) -> bool:
    return is_lock_held(create_service_lock(settings))


def get_local_server_url(settings: Settings) -> str:
    return f"http://{LOOPBACK}:{settings.schedule.port}"


def create_prefect_directory(settings: Settings) -> Path:
    directory = settings.home_paths.create().root / "prefect"
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory


@contextmanager
def use_local_server(settings: Settings, *, is_running: bool) -> Iterator[None]:
    """Set the variables that make Prefect and child processes use the server in the home.

    Unless `is_running`, Prefect starts a temporary server on the same database.
    """
    directory = create_prefect_directory(settings)
    # API access allows code execution on the worker, and any local user or web page can connect to loopback.
    login = _read_or_create_credentials(directory / "login")
    variables = {
        "PREFECT_HOME": str(directory),
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(directory / "ui"),
        "PREFECT_SERVER_DATABASE_TIMEOUT": "60",  # a large sweep can starve the server of CPU time
        "PREFECT_SERVER_API_AUTH_STRING": login,
        "PREFECT_API_AUTH_STRING": login,
    }
    if is_running:
        variables["PREFECT_API_URL"] = f"{get_local_server_url(settings)}/api"
    else:
        variables["PREFECT_SERVER_EPHEMERAL_ENABLED"] = "true"
        variables["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = str(STARTUP_TIMEOUT_SECONDS)
    with override_environment(variables):
        yield


@contextmanager
def override_environment(variables: dict[str, str]) -> Iterator[None]:
    previous = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    if context := sys.modules.get("prefect.context"):  # it read the environment when it was imported
        context.refresh_global_settings_context()
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(previous)


def _read_or_create_credentials(file: Path) -> str:
    with FileLock(file.with_suffix(".lock")):
        if not file.exists() or not file.stat().st_size:
            file.write_text(f"curator:{secrets.token_urlsafe(24)}\n")
        return file.read_text().strip()
