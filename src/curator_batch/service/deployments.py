"""Synchronises Prefect's deployments with the schedule state. Every step is idempotent, and none deletes anything."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any
from uuid import UUID

from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas import filters
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.objects import StateType
from prefect.client.schemas.responses import DeploymentResponse
from prefect.client.schemas.schedules import CronSchedule
from prefect.exceptions import ObjectAlreadyExists
from prefect.states import Crashed
from prefect.utilities.callables import parameter_schema
from prefect.workers.process import ProcessWorker

from curator_batch.errors import CuratorError
from curator_batch.flows.backfill import backfill
from curator_batch.flows.knowledge_digest import knowledge_digest
from curator_batch.flows.nightly_sweep import nightly_sweep
from curator_batch.flows.tasks import SCHEDULED_TAG
from curator_batch.keys import compute_hex_digest
from curator_batch.library.maintenance.digest import find_active_departments
from curator_batch.scope import Scope
from curator_batch.service import automations
from curator_batch.service.prefect_api import open_prefect_client
from curator_batch.service.switch import LearningState
from curator_batch.settings import Settings

PAGE_SIZE = 200  # the most that Prefect's API returns at once


def sync_deployments(learning: LearningState, settings: Settings) -> None:
    if learning.enabled:
        if not learning.next_run_at:
            raise CuratorError(str(learning))
        _provision_deployments(learning, settings)
    elif learning.is_switched_off:
        _pause_deployments(settings)


def check_deployment_owner(settings: Settings) -> None:
    """Raise CuratorError if syncing would overwrite another home's deployments named `settings.schedule.name`."""
    with open_prefect_client() as client:
        homes = {deployment.parameters.get("home") for deployment in _list_deployments(client, settings)}
    if other_homes := set(filter(None, homes)) - {settings.home}:
        raise CuratorError(
            f"schedule.name: on this Prefect server {settings.schedule.name!r} belongs to the home {min(other_homes)}; "
            "choose another name, or delete that home's deployments"
        )


def create_work_pool(settings: Settings) -> None:
    template = ProcessWorker.get_default_base_job_template()
    with open_prefect_client() as client, suppress(ObjectAlreadyExists):
        client.create_work_pool(WorkPoolCreate(name=settings.schedule.name, type="process", base_job_template=template))


def mark_abandoned_runs_crashed(settings: Settings) -> None:
    """Mark the work pool's pending and running flow runs as crashed. Call it only when no worker is running."""
    started = filters.FlowRunFilterStateType(any_=[StateType.PENDING, StateType.RUNNING])
    with open_prefect_client() as client:
        for run in client.read_flow_runs(
            flow_run_filter=filters.FlowRunFilter(state=filters.FlowRunFilterState(type=started)),
            work_pool_filter=_create_pool_filter(settings),
        ):
            # A restarted server can delay a state's event for 15 minutes, so a custom event notifies the webhook,
            # and the state name `Killed` prevents a second notification.
            client.set_flow_run_state(run.id, Crashed(name="Killed", message="`curator service` was killed."))
            text = f"the service was killed during run {run.name}, and has restarted. See `curator status`."
            automations.emit_notification("curator.service.killed", 1, text, settings)


def provision_digests(learning: LearningState, settings: Settings, *, only_new: bool = False) -> None:
    """Deploy a digest for each active department and pause the others. `only_new` skips unpaused deployments."""
    expected = {_format_digest_name(scope, settings): scope for scope in find_active_departments(settings)}
    with open_prefect_client() as client:
        digests = filter(_is_digest, _list_deployments(client, settings))
        running = {deployment.name: deployment for deployment in digests if not deployment.paused}
        for name, scope in expected.items():
            if not (only_new and name in running):
                schedule = CronSchedule(cron=learning.digest_cron, timezone=learning.time_zone)
                parameters = {"company": scope.company, "department": scope.department}
                _deploy_flow(client, knowledge_digest, name, settings, schedule, **parameters)
        for name in running.keys() - expected.keys():
            client.pause_deployment(running[name].id)


def _provision_deployments(learning: LearningState, settings: Settings) -> None:
    create_work_pool(settings)
    name, schedule = settings.schedule.name, CronSchedule(cron=learning.cron, timezone=learning.time_zone)
    with open_prefect_client() as client:
        automations.provision_automations(client, settings)
        _deploy_flow(client, backfill, name, settings)
        nightly = _deploy_flow(client, nightly_sweep, name, settings, schedule)
        # Prefect starts its late runs itself. This covers a run that was never scheduled, or was interrupted.
        if learning.due_since and not _has_late_run(client, nightly):
            client.create_flow_run_from_deployment(nightly, tags=[SCHEDULED_TAG])
    provision_digests(learning, settings)


def _pause_deployments(settings: Settings) -> None:
    with open_prefect_client() as client:
        for deployment in _list_deployments(client, settings):
            if deployment.schedules:
                client.pause_deployment(deployment.id)


def _deploy_flow(
    client: SyncPrefectClient,
    flow: Flow[..., Any],
    name: str,
    settings: Settings,
    schedule: CronSchedule | None = None,
    **parameters: str | None,
) -> UUID:
    """Upsert the deployment `name` of `flow`. It gets only the settings file's path, so Prefect stores no secret."""
    return client.create_deployment(
        flow_id=client.create_flow(flow),
        name=name,
        description=flow.description,
        entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
        pull_steps=[],
        work_pool_name=settings.schedule.name,
        tags=[automations.get_tag(settings)],
        schedules=[DeploymentScheduleCreate(schedule=schedule, active=True)] if schedule else [],
        paused=False,
        job_variables={"env": {"PREFECT_FLOWS_HEARTBEAT_FREQUENCY": str(automations.HEARTBEAT_INTERVAL_SECONDS)}},
        parameters={"home": settings.home, "config": settings.file and str(settings.file), **parameters},
        parameter_openapi_schema=parameter_schema(flow.fn).model_dump_for_openapi(),
        enforce_parameter_schema=True,
    )


def _list_deployments(client: SyncPrefectClient, settings: Settings) -> list[DeploymentResponse]:
    """Return the deployments of this package's flows in the work pool, including those from `deploy/prefect.yaml`."""
    pool = _create_pool_filter(settings)
    deployments: list[DeploymentResponse] = []
    while page := client.read_deployments(work_pool_filter=pool, limit=PAGE_SIZE, offset=len(deployments)):
        deployments += page
    return [deployment for deployment in deployments if (deployment.entrypoint or "").startswith("curator_batch.")]


def _create_pool_filter(settings: Settings) -> filters.WorkPoolFilter:
    return filters.WorkPoolFilter(name=filters.WorkPoolFilterName(any_=[settings.schedule.name]))


def _is_digest(deployment: DeploymentResponse) -> bool:
    return (deployment.entrypoint or "").startswith(knowledge_digest.fn.__module__)


def _format_digest_name(scope: Scope, settings: Settings) -> str:
    """Return the digest deployment name for `scope`: only characters that Prefect accepts, plus a unique hash."""
    readable = re.sub(r"\W+", "-", str(scope))[:60]
    return f"{settings.schedule.name}-{readable}-{compute_hex_digest(scope.company, scope.department)[-8:]}"


def _has_late_run(client: SyncPrefectClient, deployment_id: UUID) -> bool:
    run_filter = filters.FlowRunFilter(
        deployment_id=filters.FlowRunFilterDeploymentId(any_=[deployment_id]),
        state=filters.FlowRunFilterState(type=filters.FlowRunFilterStateType(any_=[StateType.SCHEDULED])),
        expected_start_time=filters.FlowRunFilterExpectedStartTime.model_validate({"before_": datetime.now(UTC)}),
    )
    return bool(client.read_flow_runs(flow_run_filter=run_filter, limit=1))
