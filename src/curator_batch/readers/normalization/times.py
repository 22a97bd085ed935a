"""Parses the timestamp formats used in logs and spreadsheets."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from curator_batch.readers.run import Run
from curator_batch.settings.sources import Source

EPOCH = datetime.fromtimestamp(0, UTC)
_NUMBER = re.compile(r"\d{5,20}(?:\.\d*)?(?:[eE]\+?\d\d?)?")
_NUMERIC_DATE = re.compile(r"(?<![\d:./-])(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_YEAR_FIRST = re.compile(r"\d{4}\D")
_MAX_TIME_LENGTH = 80
# UTC offsets in hours of unambiguous time zone abbreviations.
_ZONES = {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "CET": 1, "CEST": 2, "JST": 9}


def parse_time(value: Any, source: Source) -> datetime | None:
    """Return `value` as a UTC datetime. Raises ValueError if it is invalid or ambiguous."""
    if value is None:
        return None
    try:  # nearly all logs write ISO 8601, most in UTC
        time = datetime.fromisoformat(value)
        if time.tzinfo is UTC and time.year > 1970:
            return time
        value = time if value[4] == "-" else value
    except TypeError, ValueError:
        pass
    return _parse_any_time(value, source)


def get_duration_ms(start: datetime | None, end: datetime | None) -> int | None:
    return round((end - start).total_seconds() * 1000) if start and end and start <= end else None


def set_time_range(run: Run, times: Iterable[datetime | None]) -> None:
    if known_times := list(filter(None, times)):
        run.started_at, run.ended_at = min(known_times), max(known_times)


def _parse_any_time(value: Any, source: Source) -> datetime | None:
    try:
        if type(value) is str:
            value = _parse_time_string(value.strip(), source)
        if type(value) in (int, float):
            value = _parse_numeric_time(value)
        if value is None:
            return None
        if not isinstance(value, datetime):
            raise ValueError(f"a {type(value).__name__} is not a timestamp")
        if value.tzinfo is None:
            value = value.replace(tzinfo=UTC if source.time_zone == "UTC" else ZoneInfo(source.time_zone))
        # Go and other languages serialize an unset timestamp as year 1 or 1970-01-01.
        return value.astimezone(UTC) if value.year > 1970 else None
    except OverflowError:
        raise ValueError("a timestamp is out of range") from None


def _parse_time_string(text: str, source: Source) -> datetime | float | None:
    if not text:
        return None
    if text[4:5] != "-" and _NUMBER.fullmatch(text):
        return int(text) if text.isdigit() else float(text)
    try:
        return datetime.fromisoformat(text.replace(" UTC", "Z"))
    except ValueError:
        return _parse_non_iso_time(text, source)


def _parse_numeric_time(number: float) -> datetime | None:
    if number <= 0:
        return None
    if 20_000 < number < 80_000:  # a spreadsheet serial date
        return datetime(1899, 12, 30) + timedelta(seconds=round(number * 86_400))
    if 1970_00_00 < number < 2200_00_00:
        return datetime.strptime(str(int(number)), "%Y%m%d")
    if 1970e10 < number < 2200e10:
        return datetime.strptime(str(int(number)), "%Y%m%d%H%M%S")
    if number < 1e8:
        raise ValueError(f"{number} is not a timestamp")
    # Seconds, milliseconds, microseconds or nanoseconds: the magnitude determines the unit.
    per_second = 1 if number < 1e11 else 10**3 if number < 1e14 else 10**6 if number < 1e17 else 10**9
    return EPOCH + timedelta(microseconds=number * 10**6 // per_second)


def _parse_non_iso_time(text: str, source: Source) -> datetime:
    from dateutil import parser

    if len(text) > _MAX_TIME_LENGTH:
        raise ValueError(f"a string of {len(text)} characters is not a timestamp")
    day_first = not _YEAR_FIRST.match(text) and _is_day_first(text, source)
    if (date := _NUMERIC_DATE.match(text)) and len(date[4]) == 4:  # fast path for spreadsheet dates
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        with suppress(ValueError):
            return datetime.fromisoformat(f"{date[4]}-{month:0>2}-{day:0>2}{text[date.end() :]}")
    # dateutil inverts the sign in "GMT+2", as POSIX does; logs use the ISO 8601 sign.
    cleaned = re.sub(r"(?:GMT|UTC) ?(?=[+-]\d)|\(.*\)$", "", text)
    try:
        # Parsing with two different defaults detects a missing year, month or day.
        first, second = (
            parser.parse(cleaned, default=default, dayfirst=day_first, tzinfos=_get_zone_offset)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
        )
    except parser.ParserError, ArithmeticError:
        raise ValueError(f"'{text}' is not a timestamp; write it as 2026-03-04T09:30:00Z") from None
    if first != second:
        raise ValueError(f"'{text}' lacks a year, month or day; write it as 2026-03-04T09:30:00Z")
    return first


def _get_zone_offset(name: str | None, seconds: int | None) -> Any:
    if seconds is None and name:
        if name not in _ZONES:
            raise ValueError(f"the time zone {name} is unknown or ambiguous; write an offset, or set `time_zone`")
        return _ZONES[name] * 3600
    return seconds


def _is_day_first(text: str, source: Source) -> bool:
    date = _NUMERIC_DATE.search(text)
    if not date or source.date_order:
        return source.date_order == "day-first"
    first, second = int(date[1]), int(date[3])
    if date[2] != "." and first != second and first <= 12 and second <= 12:  # dotted dates are always day-first
        raise ValueError(
            f"the date {date[0]} is ambiguous: day or month may come first; "
            'set the source\'s `date_order` to "day-first" or "month-first"'
        )
    return date[2] == "." or first > 12


def parse_epoch_time(value: Any, source: Source) -> datetime | None:
    """Return `value` as a UTC datetime like `parse_time`, with a fast path for Unix times in ns, µs and ms."""
    if type(value) is str and len(value) == 19 and value.isdecimal():
        value = int(value)
    if type(value) is int and (10**14 <= value < 10**19 or 10**12 <= value < 10**13):
        return datetime.fromtimestamp(value / (1e9 if value >= 10**17 else 1e6 if value >= 10**14 else 1e3), UTC)
    return parse_time(value, source) if value else None
