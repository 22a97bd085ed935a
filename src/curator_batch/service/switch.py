"""The state of the schedule, with which Prefect is synchronised, and the health of the nightly job."""

from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from pydantic import BaseModel
from sqlalchemy import func, select

from curator_batch.review.auth.access import Actor
from curator_batch.review.storage.audit import append_entry
from curator_batch.review.storage.state import read_state, write_state
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now, sweeps
from curator_batch.service.cron import list_run_times
from curator_batch.settings import Settings
from curator_batch.settings.service import Schedule
from curator_batch.sweep.status import Status, get_status

STATE_KEY = "switch"
GRACE_PERIOD = timedelta(hours=2)  # for a scheduled sweep to start and finish
SCHEDULE_FIELDS = {"cron", "digest_cron", "time_zone"}


class LearningState(BaseModel):
    """The schedule's enabled flag, cron expressions and due times. Timestamps are naive UTC."""

    enabled: bool = False
    cron: str = ""  # `cron`, `digest_cron` and `time_zone` are empty unless `enabled`
    digest_cron: str = ""
    time_zone: str = ""
    changed_at: datetime | None = None  # None until the first `enable` or `disable`
    changed_by: str | None = None
    next_run_at: datetime | None = None
    due_since: datetime | None = None  # the first scheduled time that no finished sweep has followed
    overdue_since: datetime | None = None  # `due_since`, once it is older than GRACE_PERIOD

    @property
    def is_switched_off(self) -> bool:
        """Return True if `disable` was run last. A schedule from `deploy/prefect.yaml` runs without `enable`."""
        return not self.enabled and self.changed_at is not None

    def __str__(self) -> str:
        if not self.enabled:
            return "The nightly sweep is off; `curator enable` schedules it."
        when = f"The nightly sweep is on at {self.cron!r} ({self.time_zone})"
        if not self.next_run_at:
            return f"{when}, which Prefect cannot schedule; run `curator enable` with another --cron."
        if self.overdue_since:
            return f"{when}, but no sweep has finished since one was due at {self.overdue_since:%Y-%m-%d %H:%M} UTC."
        return f"{when}; next at {self.next_run_at:%Y-%m-%d %H:%M} UTC."


class Health(NamedTuple):
    sweeps: Status
    learning: LearningState

    @property
    def level(self) -> Literal["ok", "warning", "failed"]:
        last_sweep = self.sweeps.last_sweep
        if self.learning.overdue_since or (last_sweep and last_sweep.status != "done"):
            return "failed"
        return "warning" if self.sweeps.drift else "ok"


def read_learning_state(store: Store, at: datetime | None = None) -> LearningState:
    at = at or get_utc_now()
    finished = select(func.max(sweeps.c.started_at)).where(sweeps.c.kind == "sweep", sweeps.c.status == "done")
    with store.begin_read() as connection:
        learning, last_sweep = LearningState(**read_state(connection, STATE_KEY)), connection.scalar(finished)
    if learning.enabled:
        learning.next_run_at = _get_next_run_time(at, learning)
        last_event_at = max(filter(None, (learning.changed_at, last_sweep)))
        due = _get_next_run_time(last_event_at, learning) or last_event_at
        learning.due_since = due if due <= at else None
        learning.overdue_since = due if due + GRACE_PERIOD <= at else None
    return learning


def set_schedule_state(store: Store, actor: Actor, schedule: Schedule | None) -> LearningState:
    """Enable `schedule`, or disable scheduling if it is None, and return the new state. Every call is audited."""
    new_state = {"enabled": True, **schedule.model_dump(include=SCHEDULE_FIELDS)} if schedule else {"enabled": False}
    with store.begin_write() as connection:
        if not new_state.items() <= read_state(connection, STATE_KEY).items():
            change = {"changed_at": get_utc_now().isoformat(), "changed_by": actor.name}
            write_state(connection, STATE_KEY, new_state | change)
        if schedule:
            append_entry(connection, actor, "enable", f"{schedule.cron} {schedule.time_zone}")
        else:
            append_entry(connection, actor, "disable")
    return read_learning_state(store)


def _get_next_run_time(after: datetime, learning: LearningState) -> datetime | None:
    try:
        return list_run_times(learning.cron, learning.time_zone, after, limit=1)[0]
    except ValueError:  # stored by a release that validated it with another parser
        return None


def get_health(settings: Settings, store: Store, company: str | None = None, department: str | None = None) -> Health:
    """Return the sweep status and schedule state for `company` and `department`. None matches any; "" matches null."""
    return Health(get_status(settings, store, company, department), read_learning_state(store))
