"""`curator enable` and `curator disable`.

A configured Prefect server is updated immediately. `curator service` polls the schedule state for its local server.
"""

from pydantic import ValidationError

from curator_batch.errors import CuratorError, LogCallback, get_first_validation_error
from curator_batch.review.auth.access import get_operator
from curator_batch.review.storage.store import Store
from curator_batch.review.storage.tables import get_utc_now
from curator_batch.service.cron import list_run_times
from curator_batch.service.server import get_configured_api_url, is_service_running
from curator_batch.service.switch import LearningState, set_schedule_state
from curator_batch.settings import Settings
from curator_batch.settings.service import Schedule


def resolve_schedule(settings: Settings, **flags: str | None) -> Schedule:
    try:
        overrides = {name: value for name, value in flags.items() if value}
        schedule = Schedule.model_validate(settings.schedule.model_dump() | overrides)
    except ValidationError as error:
        field, cause = get_first_validation_error(error.errors())
        raise CuratorError(f"--{field.replace('_', '-')}: {cause}") from error
    for name in ("cron", "digest_cron"):
        try:
            list_run_times(getattr(schedule, name), schedule.time_zone, get_utc_now(), limit=1)
        except ValueError as error:
            raise CuratorError(f"{'--' if name in overrides else 'schedule.'}{name}: {error}") from error
    return schedule


def enable_schedule(settings: Settings, store: Store, schedule: Schedule, log: LogCallback) -> LearningState:
    if not get_configured_api_url():
        learning = set_schedule_state(store, get_operator(), schedule)
        hint = "Nothing runs the schedule yet: start `curator service`."
    else:
        from curator_batch.service import deployments

        # First, so that an unreachable server leaves the schedule disabled.
        deployments.check_deployment_owner(settings)
        learning = set_schedule_state(store, get_operator(), schedule)
        deployments.sync_deployments(learning, settings)
        hint = f"The work pool {schedule.name!r} needs a worker: `curator service` runs one."
    if not settings.sources:
        log("warning: each night's sweep will fail until curator.toml has [[sources]]; `curator init PATH` writes one")
    if not is_service_running(settings):
        log(hint)
    return learning


def disable_schedule(settings: Settings, store: Store, log: LogCallback) -> LearningState:
    learning = set_schedule_state(store, get_operator(), None)
    if get_configured_api_url():
        from curator_batch.service import deployments

        try:
            deployments.check_deployment_owner(settings)
            deployments.sync_deployments(learning, settings)
        except CuratorError as error:
            log(f"warning: no schedule was paused, but this home's scheduled runs now end at once: {error}")
    return learning
