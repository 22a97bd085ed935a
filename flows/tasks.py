"""Runs functions and the sweep's stages as Prefect tasks."""

import textwrap
from collections.abc import Callable
from functools import partial
from typing import Any

from prefect import State, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run, task_run
from prefect.states import Completed

from curator_batch.errors import CuratorError, LogCallback, TransientError
from curator_batch.flows.dask_cluster import map_on_cluster
from curator_batch.markdown import strip_invisible_characters
from curator_batch.report.markdown import render_markdown
from curator_batch.report.models import Selection
from curator_batch.report.queries import build_report, open_selection
from curator_batch.report.tables import Layout
from curator_batch.review.auth.tokens import get_page_url
from curator_batch.review.storage.store import open_store
from curator_batch.service.automations import emit_sweep_events
from curator_batch.service.new_cards import list_new_cards
from curator_batch.service.switch import LearningState, read_learning_state
from curator_batch.settings import Settings
from curator_batch.sweep.job import Job
from curator_batch.sweep.pipeline import run_sweep
from curator_batch.sweep.report import Report
from curator_batch.sweep.summary import format_summary

SCHEDULED_TAG = "auto-scheduled"  # the tag that Prefect gives to the runs of a schedule
RETRY_DELAYS_SECONDS = [5.0, 30.0, 120.0]


def run_as_task[Result](function: Callable[..., Result], *arguments: Any, log: LogCallback | None = None) -> Result:
    """Run `function` as a Prefect task. `arguments` may contain secrets, so they are passed by closure."""

    @task(
        name=function.__name__.strip("_").replace("_", "-"),
        description=function.__doc__,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_DELAYS_SECONDS),
        retry_delay_seconds=RETRY_DELAYS_SECONDS,
        retry_condition_fn=_is_transient,
    )
    def run_task() -> Result:
        try:
            return function(*arguments)
        except TransientError as error:
            if log and task_run.run_count <= len(RETRY_DELAYS_SECONDS):
                log(f"{error}; trying again in {RETRY_DELAYS_SECONDS[task_run.run_count - 1]:.0f} seconds")
            raise

    return run_task()


def run_sweep_tasks(job: Job, **callbacks: Any) -> Report:
    address = job.settings.dask_address
    run_stage = partial(run_as_task, log=callbacks.setdefault("log", log_info))
    map_tasks = partial(map_on_cluster, address) if address else None
    report = run_sweep(job, run_stage=run_stage, map_tasks=map_tasks, **callbacks)
    # Omit card titles, which `forget` cannot erase from Prefect. Indentation prevents Markdown injection.
    text = textwrap.indent(strip_invisible_characters(format_summary(Report(**report.model_dump()))), "    ")
    create_markdown_artifact(text, key=f"{job.settings.schedule.name}-summary", description="What the sweep found")
    if not job.dry_run:
        run_as_task(announce_results, report, job.settings)
    return report


def announce_results(report: Report, settings: Settings) -> None:
    """Emit the webhook's events, and publish the usage report as an artifact."""
    selection = Selection()
    with open_store(settings) as store:
        # `forget` cannot erase Prefect's events, so they include card titles only if a webhook is set.
        emit_sweep_events(report, settings, list_new_cards(settings, store) if settings.schedule.webhook_url else [])
        with open_selection(settings, store, selection) as db:
            layout = Layout(get_page_url(settings, store), selection, has_log_text=False)
            text = render_markdown(build_report(db), layout)
    create_markdown_artifact(text, key=f"{settings.schedule.name}-report", description="Where time and money go")


class SourceError(CuratorError):
    """A source produced no runs. The sweep has published the other sources."""


def raise_for_problems(report: Report) -> Report:
    if report.problems:
        raise SourceError("; ".join(report.problems))
    return report


def read_switch(settings: Settings) -> LearningState:
    """Read the schedule state. As a flow's first task, its retries also cover an unavailable review store."""
    with open_store(settings) as store:
        return read_learning_state(store)


def get_skipped_state(learning: LearningState) -> State[None] | None:
    """Return the final state of a scheduled run after `curator disable`, which may not have reached Prefect."""
    if learning.is_switched_off and SCHEDULED_TAG in flow_run.tags:
        return Completed(name="Skipped", message="Switched off by `curator disable`.")
    return None


def log_info(text: str) -> None:
    get_run_logger().info("%s", strip_invisible_characters(text))


def _is_transient(task: object, run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)
