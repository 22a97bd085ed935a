"""Generates the native log's JSON Schema from `Run`."""

from typing import Any

from msgspec.json import schema

from curator_batch.readers.run import Run


def build_run_log_schema() -> dict[str, Any]:
    definitions: dict[str, dict[str, Any]] = schema(Run)["$defs"]
    del definitions["Request"]
    for definition in definitions.values():
        del definition["additionalProperties"]  # custom fields are allowed and ignored
        definition["properties"] = {
            name: property_schema
            for name, property_schema in definition["properties"].items()
            if not name.startswith("internal ")
        }
    metadata = {"title": "curator-batch run log", "description": "One run. A log holds one of these on each line."}
    run = definitions.pop("Run")
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | run | metadata | {"$defs": definitions}
