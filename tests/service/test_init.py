import re
import stat

from curator_batch.settings import load_settings
from tests.logs import mistaken_run, write_log


def test_the_file_sweeps_the_named_logs_and_is_private(curator):
    directories = [curator.folder / 'a "quoted" \\ földer' / "logs", curator.logs]
    for number, directory in enumerate(directories):
        write_log(directory / "runs.jsonl", [mistaken_run(number, department=None)])
    curator("init", *directories, "--department", "sales")
    curator("sweep")

    assert curator.query("select department from runs") == [{"department": "sales"}] * 2
    assert len({source.name for source in curator.settings.sources}) == 2
    assert stat.S_IMODE((curator.home / "curator.toml").stat().st_mode) == 0o600


def test_each_value_shown_is_the_default_and_in_its_table(curator):
    defaults = curator.settings.model_dump(exclude={"file"})
    curator("init")
    text = (curator.home / "curator.toml").read_text()
    single_tables = re.sub(r"^# \[.*\n(.+\n)*", "", text, flags=re.MULTILINE)
    uncommented, count = re.subn(r"^# (\w+ = .+)", r"\1", single_tables, flags=re.MULTILINE)
    curator.configure(uncommented)

    assert count > 15
    assert curator.settings.model_dump(exclude={"file"}) == defaults


def test_an_existing_file_is_not_overwritten(curator):
    curator.configure("window_days = 5")
    assert "exists already" in curator("init", ok=False).stderr
    assert curator.settings.window_days == 5

    curator("init", "--config", curator.folder / "other.toml")
    assert load_settings(config=curator.folder / "other.toml").window_days == 90
