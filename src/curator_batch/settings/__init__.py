"""The settings. Precedence: flags, then `CURATOR_*` variables, then `curator.toml`."""

import os
import tomllib
from pathlib import Path
from typing import Any, Self

from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsError

from curator_batch.errors import CuratorError, get_first_validation_error
from curator_batch.home import Home
from curator_batch.scope import Scope
from curator_batch.settings.curation import Curation
from curator_batch.settings.library import Library
from curator_batch.settings.section import Location, Section
from curator_batch.settings.service import Model, Schedule
from curator_batch.settings.sources import Source
from curator_batch.settings.tailoring import Tailoring
from curator_batch.settings.web import Web

DEFAULT_HOME = "~/.curator"
FILE_NAME = "curator.toml"


class Settings(Section):
    home: Location = Field(DEFAULT_HOME, validate_default=True)
    """The directory that holds all state."""
    window_days: int = Field(90, ge=1, le=36500)
    """The length of the window in days, counted back from each project's newest run."""
    workers: int | None = Field(None, ge=1)
    """The number of processes that read logs; by default one per core."""
    sql_memory_mb: int = Field(1500, ge=100)
    """DuckDB's memory limit in a sweep, above which it spills to disk. The default suffices for a million runs."""
    dask_address: str | None = None
    """A Dask scheduler to read logs on, in place of local processes."""
    review_url: SecretStr | None = None
    """The review store as an SQLAlchemy URL; by default SQLite in the home."""
    reference_model: str = "claude-sonnet-4-5"
    """The model whose prices apply to runs with a missing or unpriced model."""
    quiet_days: int = Field(7, ge=1)
    """The number of days without a new run after which a configured source is reported as quiet."""
    capture_prompt_edits: bool = False
    """Learn from `prompt_edit` events. When off they are not stored at all."""
    show_capture_indicator: bool = False
    """Tells the host application to show users that edits are captured. Admins always see it."""
    allow_capture_opt_out: bool = False
    """Tells the host application to let users opt out. Needs `show_capture_indicator`."""
    max_skill_chars: int = Field(100_000, ge=1)
    """The maximum length of a SKILL.md, in characters."""
    max_file_bytes: int = Field(1 << 20, ge=1)
    """The maximum size of a skill's supporting file, in bytes."""
    sources: tuple[Source, ...] = ()
    """The log sources of a sweep that has no path argument."""
    libraries: tuple[Library, ...] = ()
    """Existing skills and rule files, which are searched before anything is proposed."""
    repos: tuple[Location, ...] = ()
    """Checkouts whose instruction files and skills are the library of their project."""
    tailoring: Tailoring = Field(default_factory=Tailoring)
    """Thresholds, exclusions, redaction and grouping rules for all departments."""
    departments: dict[str, Tailoring] = Field(default_factory=dict)
    """The keys of `[tailoring]`, added for one department. NAME is `department` or `"company/department"`."""
    schedule: Schedule = Field(default_factory=Schedule)
    model: Model = Field(default_factory=Model)
    curation: Curation = Field(default_factory=Curation)
    web: Web = Field(default_factory=Web)
    file: Path | None = Field(None, exclude=True)
    """The settings file that was read, if any."""

    @model_validator(mode="after")
    def _check_curation_backend(self) -> Self:
        if self.curation.backend == "api" and not self.model.name:
            raise ValueError('curation.backend = "api" needs model.name and model.base_url')
        if self.curation.backend == "command" and not self.curation.command:
            raise ValueError('curation.backend = "command" needs curation.command')
        return self

    @property
    def curator_model(self) -> str:
        """The name of the model that reads evidence packs."""
        if self.curation.backend == "command":
            return self.curation.model or Path(self.curation.command[0]).name
        return self.model.name or self.reference_model

    @property
    def home_paths(self) -> Home:
        return Home(Path(self.home))

    def get_tailoring(self, scope: Scope) -> Tailoring:
        tailoring = self.tailoring
        for name in filter(None, (scope.department, f"{scope.company}/{scope.department}")):
            for configured_name, overrides in self.departments.items():
                if configured_name.casefold() == name.casefold():
                    tailoring = overrides.merge_with(tailoring)
        return tailoring


class _Environment(Settings, BaseSettings):  # type: ignore[misc]
    """Lets pydantic-settings map variables to fields; `load_settings` validates them."""


def load_settings(home: Path | str | None = None, config: Path | str | None = None) -> Settings:
    """Read `config`, else `curator.toml` in the working directory, else the one in the home."""
    home = home or os.environ.get("CURATOR_HOME")
    default_files = (Path(FILE_NAME), Path(home or DEFAULT_HOME).expanduser() / FILE_NAME)
    path = config or os.environ.get("CURATOR_CONFIG") or next(filter(Path.is_file, default_files), None)
    file = Path(path).absolute() if path else None
    try:
        file_values = tomllib.loads(file.read_text(encoding="utf-8-sig")) if file else {}
        variables = EnvSettingsSource(
            _Environment, env_prefix="CURATOR_", env_nested_delimiter="__", env_ignore_empty=True
        )()
        flags = {"file": file} | ({"home": str(Path(home).expanduser().absolute())} if home else {})
        context = {"directory": file.parent} if file else None
        return Settings.model_validate(_merge_dicts(file_values, variables) | flags, context=context)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise CuratorError(f"{file}: {error}") from error
    except SettingsError as error:
        raise CuratorError(f"CURATOR_* variables: {error}") from error
    except ValidationError as error:
        key, cause = get_first_validation_error(error.errors())
        top_level_key = key.partition(".")[0]
        origin = f"CURATOR_{top_level_key.upper()}" if top_level_key in variables else file
        is_unknown = error.errors()[0]["type"] == "extra_forbidden"
        raise CuratorError(f"{origin}: {key}: {'no such setting' if is_unknown else cause}") from error


def _merge_dicts(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    nested = {
        key: _merge_dicts(base[key], value)
        for key, value in overrides.items()
        if isinstance(value, dict) and isinstance(base.get(key), dict)
    }
    return base | overrides | nested
