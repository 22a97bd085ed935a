import json
import os
import secrets
import signal
from itertools import count

import pytest
from hypothesis import settings
from sqlalchemy import create_engine, make_url
from typer.testing import CliRunner

from curator_batch.cli import app
from curator_batch.settings import load_settings
from tests.logs import write_log

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SLOW_FILES = ("test_with_prefect.py", "test_faults.py", "test_browser.py", "test_packaging.py", "test_local_server.py")


def pytest_collection_modifyitems(items):
    """Start the slowest files first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: item.path.name not in SLOW_FILES)


class Curator:
    """The real command line, run in process on a home of its own."""

    def __init__(self, folder):
        self.folder, self.home, self.logs = folder, folder / "home", folder / "logs"
        self._nights = count(1)

    def __call__(self, *args, ok=True, input=None):
        result = CliRunner().invoke(app, ["--home", str(self.home), *map(str, args)], input, catch_exceptions=False)
        assert (result.exit_code == 0) == ok, result.output
        return result

    def sweep(self, runs, *flags):
        """Add a log file that holds `runs`, and sweep the log folder."""
        write_log(self.logs / f"night-{next(self._nights)}.jsonl", runs)
        return self("sweep", self.logs, *flags)

    def query(self, sql):
        return json.loads(self("query", "--format", "json", sql).stdout)

    def pending(self):
        return self.query("select * from proposals where status = 'pending' order by company, department, rank")

    def configure(self, toml):
        self.home.mkdir(parents=True, exist_ok=True)
        (self.home / "curator.toml").write_text(toml)

    @property
    def settings(self):
        return load_settings(self.home)


@pytest.fixture(autouse=True)
def no_settings_of_the_developer(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith(("CURATOR_", "PREFECT_API_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("CURATOR_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PREFECT_HOME", str(tmp_path / "prefect"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def default_sigint_handler():
    """A shell starts a background job with SIGINT ignored, which the tests and their subprocesses would inherit."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture
def curator(tmp_path):
    return Curator(tmp_path)


@pytest.fixture
def new_curator(tmp_path_factory):
    """Return a factory of `Curator` instances, each with its own temporary directory."""
    return lambda: Curator(tmp_path_factory.mktemp("curator"))


@pytest.fixture(scope="session")
def needs():
    """`needs(found, what)` skips a test whose server or browser is missing, except in CI, where it fails."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")
        return found

    return check


@pytest.fixture
def postgres_url(needs):
    """A schema of its own on the server in TEST_POSTGRES_URL."""
    server = make_url(needs(os.environ.get("TEST_POSTGRES_URL"), "PostgreSQL in TEST_POSTGRES_URL"))
    engine = create_engine(server.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT")
    schema = f"test_{secrets.token_hex(6)}"
    with engine.connect() as connection:
        connection.exec_driver_sql(f"create schema {schema}")
        yield server.update_query_dict({"options": f"-csearch_path={schema}"}).render_as_string(hide_password=False)
        connection.exec_driver_sql(f"drop schema {schema} cascade")
    engine.dispose()
