"""Evaluates cron expressions as Prefect's scheduler does, since cron dialects differ."""

import re
from datetime import UTC, datetime, timedelta
from itertools import count, islice
from zoneinfo import ZoneInfo

_DAILY_OR_WEEKLY = re.compile(r"([0-5]?[0-9]) ([01]?[0-9]|2[0-3]) \* \* ([*0-6])")  # the same in every dialect


def list_run_times(cron: str, time_zone: str, after: datetime, limit: int) -> list[datetime]:
    """Return the first `limit` times after `after` that match `cron` in `time_zone`, as naive UTC.

    Raises ValueError if Prefect rejects `cron`, or if it never matches.
    """
    start = after.replace(microsecond=0, tzinfo=UTC) + timedelta(seconds=1)
    if match := _DAILY_OR_WEEKLY.fullmatch(cron):
        first = start.astimezone(ZoneInfo(time_zone)).replace(hour=int(match[2]), minute=int(match[1]), second=0)
        days = (first + timedelta(offset) for offset in count(-1))
        run_times = list(islice((day for day in days if day >= start and match[3] in ("*", f"{day:%w}")), limit))
    else:
        run_times = _list_prefect_run_times(cron, time_zone, start, limit)
    return [run_time.astimezone(UTC).replace(tzinfo=None) for run_time in run_times]


def _list_prefect_run_times(cron: str, time_zone: str, start: datetime, limit: int) -> list[datetime]:
    import asyncio

    from prefect.server.schemas.schedules import CronSchedule  # takes a second

    try:
        return list(asyncio.run(CronSchedule(cron=cron, timezone=time_zone).get_dates(limit, start)))
    except ValueError as error:
        raise ValueError(f"Prefect cannot schedule {cron!r}: it is invalid or matches no date") from error
