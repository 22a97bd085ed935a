"""Parses native events leniently: any letter case, structured results, flags and numbers as strings."""

from contextlib import suppress
from datetime import datetime
from typing import Any, get_args

from msgspec import ValidationError, convert

from curator_batch.readers.normalization.decoding import unpack_json
from curator_batch.readers.normalization.fields import match_field_keys, parse_flag, parse_integer
from curator_batch.readers.normalization.spellings import normalize_key
from curator_batch.readers.normalization.values import Json, to_count, to_label, to_text
from curator_batch.readers.run import AssistantTurn, Event, Feedback, Memory, PromptEdit, Run, ToolCall, UserTurn

_SOURCES = get_args(Feedback.__annotations__["source"])


def add_events(run: Run, value: Any) -> None:
    value = unpack_json(value)
    try:
        run.events = convert(value, list[Event])
    except ValidationError:
        if type(value) is not list or not all(type(item) is dict for item in value):
            raise ValueError("events is not a list of objects") from None
        for index, item in enumerate(value, 1):
            if event := parse_event(item):
                run.events.append(event)
            elif _has_call_fields(item):
                run.unread.append((0, f'event {index} looks like a call, but its type is not "tool"; the rest is kept'))


def _has_call_fields(record: Json) -> bool:
    fields = {field for field, key in match_field_keys(tuple(record)) if record[key] is not None}
    return bool(fields & {"name", "tool"} and fields & {"input", "output", "is_error", "exit_code"})


def parse_event(record: Json) -> Event | None:
    """Return the event in `record`, or None if its type is unknown."""
    fields = {field: record[key] for field, key in match_field_keys(tuple(record)) if record[key] is not None}
    kind, text = normalize_key(to_text(fields.get("type"))), to_text(fields.get("text"))
    if kind in ("tool", "toolcall", "tooluse"):
        return parse_call(fields)
    if kind in ("user", "assistant"):
        return UserTurn(text=text) if kind == "user" else AssistantTurn(text=text)
    values = {normalize_key(key): value for key, value in record.items()}
    if kind == "memory":
        return Memory(text=text, personal=bool(parse_flag(values.get("personal"), "personal")))
    if kind == "promptedit":
        field, default = to_text(values.get("field")), to_text(values.get("default"))
        opt_out = bool(parse_flag(values.get("optout"), "opt_out"))
        return PromptEdit(agent=to_label(values.get("agent")), field=field, default=default, text=text, opt_out=opt_out)
    if kind == "feedback":
        source: Any = normalize_key(to_text(values.get("source"))) or "review"
        if source not in _SOURCES:
            raise ValueError(f"a feedback event's source is not one of {', '.join(_SOURCES)}")
        return Feedback(source=source, subject=to_label(values.get("subject")), text=text)
    if not kind:
        raise ValueError("an event has no type")
    return None


def parse_call(fields: Json) -> ToolCall:
    call = ToolCall(
        name=to_label(fields.get("tool") or fields.get("name")) or "",
        input=fields.get("input"),
        output=to_text(fields.get("output")),
        is_error=parse_flag(fields.get("is_error"), "is_error"),
        exit_code=parse_integer(fields.get("exit_code"), "exit_code"),
        duration_ms=to_count(fields.get("duration_ms")) or None,
    )
    with suppress(ValueError):  # an optional time in another notation does not invalidate the call
        call.started_at = datetime.fromisoformat(to_text(fields.get("started_at")))
    return call
