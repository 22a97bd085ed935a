"""Prefect automations. The server runs them, so they also work when the flow's process was killed."""

from datetime import timedelta
from typing import Any, cast
from uuid import UUID

from prefect.blocks.webhook import Webhook
from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.objects import StateType
from prefect.events import emit_event
from prefect.events.actions import CallWebhook, ChangeFlowRunState
from prefect.events.schemas.automations import AutomationCore, EventTrigger, Posture
from prefect.types import SecretDict

from curator_batch.markdown import collapse_whitespace
from curator_batch.service.new_cards import CardLink
from curator_batch.settings import Settings
from curator_batch.sweep.report import Report

HEARTBEAT_INTERVAL_SECONDS = 30
HEARTBEAT_TIMEOUT = timedelta(minutes=5)

# Chat services display `text`. It never includes an error message, which may quote a log.
_PAYLOAD = '{"event": {{ event.event | tojson }}, "text": {{ (%s) | tojson }}}'
_FLOW_RUN_PAYLOAD = _PAYLOAD % (
    "event.resource['prefect.state-name'] ~ ': curator-batch ' ~ flow.name ~ ', run ' ~ flow_run.name"
    " ~ '. See `curator status`.'"
)
_SWEEP_PAYLOAD = _PAYLOAD % "event.payload.text"
# Homoglyphs, so that a title cannot form a mention or a masked link in a chat service.
_CHAT_MARKUP = str.maketrans("<>@[]", "‹›＠［］")


def get_tag(settings: Settings) -> str:
    return f"curator-batch-{settings.schedule.name}"


def emit_sweep_events(report: Report, settings: Settings, new_cards: list[CardLink]) -> None:
    links = "".join(f"\n- {collapse_whitespace(card.title).translate(_CHAT_MARKUP)} {card.url}" for card in new_cards)
    messages = {
        "curator.proposals.new": (report.new_proposals, f"new proposals. See `curator review list`.{links}"),
        "curator.sources.quiet": (len(report.drift), "warnings on quiet or changed sources. See `curator status`."),
    }
    for event, (count, text) in messages.items():
        if count:
            emit_notification(event, count, f"{count} {text}", settings)


def emit_notification(event: str, count: int, text: str, settings: Settings) -> None:
    payload = {"count": count, "text": f"curator-batch ({settings.schedule.name}): {text}"}
    emit_event(event, {"prefect.resource.id": get_tag(settings)}, payload=payload)


def provision_automations(client: SyncPrefectClient, settings: Settings) -> None:
    tag, url = get_tag(settings), settings.schedule.webhook_url
    each_flow_run: dict[str, Any] = {
        "match_related": {"prefect.resource.id": f"prefect.tag.{tag}"},
        "for_each": {"prefect.resource.id"},
    }
    # Without this, a self-hosted server leaves a killed run in `Running` indefinitely.
    unresponsive = EventTrigger(
        after={"prefect.flow-run.heartbeat"},
        expect={"prefect.flow-run.*"},
        posture=Posture.Proactive,
        within=HEARTBEAT_TIMEOUT,
        **each_flow_run,
    )
    crash = ChangeFlowRunState(state=StateType.CRASHED, message="Its process stopped sending heartbeats.")
    _upsert_automation(client, AutomationCore(name=f"{tag}-heartbeat", trigger=unresponsive, actions=[crash]))

    failures = EventTrigger(expect={"prefect.flow-run.Failed", "prefect.flow-run.Crashed"}, **each_flow_run)
    notifications = {
        f"{tag}-failures": (failures, _FLOW_RUN_PAYLOAD),
        f"{tag}-news": (EventTrigger(expect={"curator.*"}, match={"prefect.resource.id": tag}), _SWEEP_PAYLOAD),
    }
    # A block stores the URL encrypted; the URL is often the webhook's only credential.
    headers = SecretDict({"Content-Type": "application/json"})
    block_id = url and cast(UUID, Webhook(url=url, headers=headers).save(tag, overwrite=True))
    for name, (trigger, payload) in notifications.items():
        if block_id:
            action = CallWebhook(block_document_id=block_id, payload=payload)
            _upsert_automation(client, AutomationCore(name=name, trigger=trigger, actions=[action]))
        else:
            for automation in client.read_automations_by_name(name):
                client.pause_automation(automation.id)


def _upsert_automation(client: SyncPrefectClient, automation: AutomationCore) -> None:
    existing = client.read_automations_by_name(automation.name)
    compared = {"trigger", "actions", "enabled"}
    if not existing:
        client.create_automation(automation)
    # An update discards the timeouts that are running, so it is sent only for a change.
    elif existing[0].model_dump(include=compared) != automation.model_dump(include=compared):
        # The client sends only fields that were set, but the server needs each `type`; it rejects `owner_resource`.
        fields = automation.model_dump(mode="json", exclude={"owner_resource"})
        client.update_automation(existing[0].id, AutomationCore.model_validate(fields))
