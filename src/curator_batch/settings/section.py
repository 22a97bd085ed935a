"""The base class and field types of the tables in `curator.toml`."""

from pathlib import Path
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationInfo

from curator_batch.paths import is_url


class Section(BaseModel):
    # A misspelt key is rejected: ignoring it could silently disable a safeguard.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, use_attribute_docstrings=True)


def _resolve_location(path: str, info: ValidationInfo) -> str:
    if is_url(path):
        return path
    directory: Path = (info.context or {}).get("directory", Path.cwd())
    return str(directory / Path(path).expanduser())


def _validate_time_zone(name: str) -> str:
    try:
        return name if name == "UTC" else ZoneInfo(name).key  # UTC needs no database of zones
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name} is not an IANA time zone, such as Europe/Paris") from None


TimeZone = Annotated[str, AfterValidator(_validate_time_zone)]
Location = Annotated[str, AfterValidator(_resolve_location)]
"""A path or URL. A relative path is resolved against the directory of the settings file that names it."""
