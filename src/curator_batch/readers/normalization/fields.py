"""Extracts run fields from arbitrary records, by common aliases or by the source's `fields` setting."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from curator_batch.readers.normalization.decoding import unpack_json
from curator_batch.readers.normalization.spellings import normalize_key
from curator_batch.readers.normalization.times import parse_time
from curator_batch.readers.normalization.values import Json, to_label, to_object, to_text
from curator_batch.readers.run import Outcome, Run
from curator_batch.settings.sources import Source

LABEL_FIELDS = (
    "company", "department", "project", "agent", "agent_version", "user", "model", "task_id", "parent_run_id",
    "workflow",
)  # fmt: skip

# Normalized aliases by precedence. `id` and `status` are fallbacks for `run_id`, `outcome`.
_FIELD_ALIASES = {
    "run_id": "runid",
    "id": "conversationid sessionid threadid traceid chatid id uuid run",
    "started_at": "startedat starttime timestamp createdat created started start datetime date",
    "ended_at": "endedat endtime finishedat completedat ended",
    "company": "company",
    "department": "department",
    "project": "project",
    "agent": "agent agentname",
    "agent_version": "agentversion",
    "user": "user userid",
    "model": "model modelname",
    "task_id": "taskid instanceid",
    "parent_run_id": "parentrunid",
    "workflow": "workflow",
    "skills": "skills",
    "cwd": "cwd",
    "outcome": "outcome",
    "status": "success issuccess succeeded resolved isresolved passed pass solved iscorrect reward status result score",
    "error_type": "errortype",
    "error": "error errormessage",
    "input_tokens": "inputtokens prompttokens",
    "output_tokens": "outputtokens completiontokens",
    "events": "events",
    "request": "request",
    "step": "step stepindex seq sequence callindex",
    "tool": "tool toolname functionname",
    "name": "name",
    "type": "type",
    "text": "text",
    "input": "input toolinput arguments args parameters",
    "output": "output tooloutput toolresult response",
    "duration_ms": "durationms",
    "is_error": "iserror",
    "exit_code": "exitcode returncode",
}
_RUN_FIELDS = frozenset(
    (*LABEL_FIELDS, "cwd", "started_at", "ended_at", "input_tokens", "output_tokens", "error_type", "error", "skills")
)
_RANKS = {name: (rank, field) for field, names in _FIELD_ALIASES.items() for rank, name in enumerate(names.split())}
NULL_STRINGS = frozenset(
    {"", "NULL", "null", "None", "NaN", "nan", "NA", "N/A", "n/a", "#N/A", "\\N", "-", "<NA>", "NaT"}
)
_TRUE_WORDS, _FALSE_WORDS = "true yes y t 1 1.0 1,0 wahr vrai", "false no n f 0 0.0 0,0 falsch faux"
_FLAGS = dict.fromkeys(_TRUE_WORDS.split(), True) | dict.fromkeys(_FALSE_WORDS.split(), False)
_OUTCOME_WORDS: dict[Outcome, str] = {
    "success": f"{_TRUE_WORDS} success successful succeeded ok pass passed resolved solved correct",
    "failure": f"{_FALSE_WORDS} failure fail failed error errored unresolved incorrect timeout crashed",
    "unknown": "unknown completed complete finished done running pending cancelled canceled",  # success is not implied
}
_OUTCOMES = {word: outcome for outcome, words in _OUTCOME_WORDS.items() for word in words.split()}
_MAX_QUOTED_LENGTH = 40  # a longer value is omitted, not truncated: redaction would miss half a secret
_EXPONENT = re.compile(r"\d(?:[.,]\d{1,20})?[eE]\+?\d\d?")
_WHOLE_NUMBER = re.compile(r"([+-]?(?:\d{1,3}(?:[,.' \u00a0\u202f]\d{3}){1,5}|\d{1,20}))(?:[.,]0{1,2})?")


@lru_cache(maxsize=256)
def match_field_keys(keys: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Return (field, key) for each of `keys` that is an alias, with the preferred key of a field last."""
    ranked = sorted(((_RANKS[name], key) for key in keys if (name := normalize_key(key)) in _RANKS), reverse=True)
    return tuple((field, key) for (_, field), key in ranked)


def extract_fields(record: Json, source: Source) -> Json:
    """Return the non-empty values of `record` by field name, matching keys by alias or by `source.fields`."""
    field_keys = match_field_keys(tuple(record))
    fields = {field: value for field, key in field_keys if (value := record[key]) not in (None, "")}
    if source.fields:
        mapped_keys = {normalize_key(path) for path in source.fields.values()}
        for field, key in field_keys:
            if normalize_key(key) in mapped_keys:
                fields.pop(field, None)
        fields |= extract_mapped_fields(record, source)
    return fields


def extract_mapped_fields(record: Mapping[str, Any], source: Source) -> Json:
    return {
        field: value
        for field, path in source.fields.items()
        if (value := get_value_by_path(record, path)) not in (None, "")
    }


def fill_fields_from_path(run: Run, source: Source) -> list[str]:
    """Set the fields that `run` lacks from the named groups of `source.path_pattern`. Return the values set."""
    match = source.path_pattern and re.search(source.path_pattern, run.source_file.replace("\\", "/"))
    groups = match.groupdict() if match else {}
    labels = {name: value for name, value in groups.items() if value and not getattr(run, name)}
    fill_run(run, labels, source)
    return list(labels.values())


def get_value_by_path(record: Mapping[str, Any], path: str) -> Any:
    """Return the value at the dotted `path` in `record`. Keys may contain dots, and objects may be JSON strings."""
    if path in record:
        return record[path]
    for dot in re.finditer(r"\.", path):
        inner = record.get(path[: dot.start()])
        if inner and (value := get_value_by_path(to_object(inner), path[dot.end() :])) is not None:
            return value
    return next((record[key] for key in _find_matching_keys(tuple(record), path)), None)


@lru_cache(maxsize=256)
def _find_matching_keys(keys: tuple[str, ...], name: str) -> list[str]:
    return [key for key in keys if normalize_key(key) == normalize_key(name)]


def fill_run(run: Run, fields: Json, source: Source) -> Run:
    """Set the attributes of `run` that `fields` contains."""
    for name in filter(_RUN_FIELDS.__contains__, fields):
        value = fields[name]
        if name in LABEL_FIELDS or name == "cwd":
            label = (value.get("name") or value.get("id")) if type(value) is dict else value
            setattr(run, name, to_label(label) or getattr(run, name))
        elif type(value) is str and value in NULL_STRINGS:
            continue
        elif name in ("started_at", "ended_at"):
            setattr(run, name, parse_time(value, source))
        elif name in ("input_tokens", "output_tokens"):
            setattr(run, name, parse_integer(value, name))
        elif name in ("error_type", "error") and value:
            setattr(run, name, to_text(value))
        elif name == "skills":
            names = re.split("[,;|]", value) if type(value := unpack_json(value)) is str else value
            run.skills = list(filter(None, map(to_label, names if type(names) is list else [names])))
    if "outcome" in fields:
        run.outcome = parse_outcome(fields["outcome"], source)
    elif "status" in fields:
        run.outcome = find_outcome(fields["status"], source) or "unknown"
    return run


def find_outcome(value: Any, source: Source) -> Outcome | None:
    word = (to_label(value) or "").lower()
    for custom_word, outcome in source.outcomes.items():
        if custom_word.lower() == word:
            return outcome
    return _OUTCOMES.get(word)


def parse_outcome(value: Any, source: Source) -> Outcome:
    """Return the outcome for `value`; a fractional score is unknown. Raises ValueError for an unknown word."""
    if outcome := find_outcome(value, source):
        return outcome
    word = to_text(value).strip()
    if word in NULL_STRINGS or re.fullmatch(r"0[.,]\d+", word):
        return "unknown"
    quoted_value = f" '{word}'" if len(word) <= _MAX_QUOTED_LENGTH else ""
    raise ValueError(f"the outcome{quoted_value} is unknown; map it in the source's `outcomes`")


def parse_flag(value: Any, name: str) -> bool | None:
    if value is None or type(value) is bool:
        return value
    word = to_text(value).strip().lower()
    if word and word not in _FLAGS:
        raise ValueError(f"{name} is neither true nor false")
    return _FLAGS.get(word)


def parse_integer(value: Any, name: str) -> int | None:
    if value is None or type(value) is int:
        return value
    if type(value) is str and _EXPONENT.fullmatch(value):
        value = float(value.replace(",", "."))
    if not (number := _WHOLE_NUMBER.fullmatch((to_label(value) or "").replace("\u2212", "-"))):
        raise ValueError(f"{name} is not an integer")
    return int(re.sub(r"[^\d-]", "", number[1]))
