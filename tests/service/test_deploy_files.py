"""Static checks of deploy/, which need no container engine."""

import configparser
import re
import tomllib
from pathlib import Path

import yaml

from curator_batch.settings import load_settings

DEPLOY = Path(__file__).parents[2] / "deploy"
SERVICES = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]


def test_no_container_runs_as_root_or_is_published_beyond_loopback():
    [image_user] = re.findall(r"^USER (.+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    for service in SERVICES.values():
        assert service.get("user", image_user if "build" in service else "root") not in ("root", "0")
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", ()))


def test_the_image_has_the_projects_python_and_every_runtime_extra():
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    extras = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert set(re.findall(r"FROM python:([\d.]+)", dockerfile)) == {
        (DEPLOY.parent / ".python-version").read_text().strip()
    }
    assert set(re.search(r"/source\[(.+)\]", dockerfile)[1].split(",")) == extras.keys() - {"test", "lint"}


def test_every_password_variable_is_required():
    variables = {name: text for service in SERVICES.values() for name, text in service["environment"].items()}
    passwords = [text for name, text in variables.items() if re.search("PASSWORD|AUTH", name) or "@" in text]
    assert len(passwords) == 5
    assert all(re.search(r"\$\{\w+_PASSWORD:\?", text) for text in passwords)


def test_the_commands_and_settings_exist(curator, monkeypatch):
    unit = configparser.ConfigParser(strict=False)
    unit.read(DEPLOY / "curator.service")
    for command in (unit["Service"]["ExecStart"].split(), SERVICES["worker"]["command"], SERVICES["page"]["command"]):
        curator(*command[1:], "--help")

    for name, text in (SERVICES["worker"]["environment"] | SERVICES["page"]["environment"]).items():
        if name.startswith("CURATOR_"):
            monkeypatch.setenv(name, re.sub(r"\$\{.*?\}", "", text))
    settings = load_settings(config=DEPLOY / "curator.toml")
    assert f"{settings.web.host}:{settings.web.port}" == "0.0.0.0:" + SERVICES["page"]["ports"][0].rpartition(":")[2]
    assert SERVICES["worker"]["volumes"][-1].endswith(f":{settings.sources[0].path}:ro")
