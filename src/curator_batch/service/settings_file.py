"""Generates `curator.toml` from the settings models, for `curator init` and `curator enable`."""

import json
import os
import re
import textwrap
import tomllib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from curator_batch.errors import CuratorError
from curator_batch.settings import FILE_NAME, Settings
from curator_batch.settings.library import Library
from curator_batch.settings.sources import Source

HEADING = """\
# Settings of curator-batch. To change one, remove its `#`. The value shown is the default.
# Flags come first, then variables such as CURATOR_WINDOW_DAYS or CURATOR_MODEL__API_KEY, then this file.
# A relative path is resolved against this file's directory."""
OMITTED_FIELDS = ("home", "file")


def write_settings_file(file: Path, sources: Sequence[Source], libraries: Sequence[Library] = ()) -> None:
    """Create the settings `file` with `sources` and `libraries`. Its mode is 0600, since secrets may be added."""
    lines = [HEADING, *_format_table(Settings, ""), *_format_entries(sources, libraries)]
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        with open(file, "x", encoding="utf-8", opener=lambda path, flags: os.open(path, flags, 0o600)) as stream:
            stream.write("\n".join(lines) + "\n")
    except FileExistsError:
        raise CuratorError(f"{file} exists already; edit it, or name a new file with --config") from None


def append_to_settings_file(settings: Settings, sources: Sequence[Source], libraries: Sequence[Library]) -> None:
    """Append `sources` and `libraries` to the settings file, creating it if it does not exist."""
    if settings.file is None:
        write_settings_file(settings.home_paths.root / FILE_NAME, sources, libraries)
        return
    addition = "\n".join(["", *_format_entries(sources, libraries), ""])
    try:
        tomllib.loads(settings.file.read_text(encoding="utf-8-sig") + addition)
    except tomllib.TOMLDecodeError as error:  # an array that is written inline takes no further tables
        raise CuratorError(f"{settings.file}: cannot add to it ({error}); list the sources there yourself") from error
    with settings.file.open("a", encoding="utf-8") as stream:
        stream.write(addition)


def _format_entries(sources: Sequence[Source], libraries: Sequence[Library]) -> Iterator[str]:
    names = _derive_source_names([source.path for source in sources])
    named = [source.model_copy(update={"name": name}) for source, name in zip(sources, names, strict=True)]
    for heading, entries in (("[[sources]]", named), ("[[libraries]]", libraries)):
        for entry in entries:
            keys = entry.model_dump(exclude_defaults=True)
            yield from ("", heading, *(f"{key} = {_format_toml_value(value)}" for key, value in keys.items()))


def _format_table(section: type[BaseModel], path: str) -> Iterator[str]:
    """Yield the TOML lines of the settings model `section` at `path`, with keys before nested tables."""
    fields = {name: field for name, field in section.model_fields.items() if path or name not in OMITTED_FIELDS}
    nested = {name: model for name, field in fields.items() if (model := find_section_type(field.annotation))}
    for name, field in fields.items():
        if name not in nested:
            yield from (*[""] * (not path), *_format_comment(field), f"# {name} = {_format_default(field)}".rstrip())
    for name, nested_type in nested.items():
        yield from ("", *_format_comment(fields[name]))
        container = get_origin(fields[name].annotation)
        if container is dict:
            yield f"# [{path}{name}.NAME]"
        else:
            # The heading of a single table is not commented out, so that an uncommented key belongs to it.
            yield f"# [[{path}{name}]]" if container else f"[{path}{name}]"
            yield from _format_table(nested_type, f"{path}{name}.")


def find_section_type(annotation: Any) -> type[BaseModel] | None:
    classes = (candidate for candidate in (annotation, *get_args(annotation)) if isinstance(candidate, type))
    return next((candidate for candidate in classes if issubclass(candidate, BaseModel)), None)


def _format_comment(field: FieldInfo) -> list[str]:
    return textwrap.wrap(field.description or "", 116, initial_indent="## ", subsequent_indent="## ")


def _format_default(field: FieldInfo) -> str:
    default = None if field.is_required() else field.get_default(call_default_factory=True)
    return "" if default is None else _format_toml_value(default)


def _format_toml_value(value: object) -> str:
    """Return `value` as JSON, which is valid TOML for strings, numbers, booleans, lists and the empty table."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _derive_source_names(paths: list[str]) -> list[str]:
    names = [re.sub(r"\W+", "-", Path(path).stem).strip("-") or "logs" for path in paths]
    return [f"{name}-{number}" if names.count(name) > 1 else name for number, name in enumerate(names, start=1)]
