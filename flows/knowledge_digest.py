"""The flow that proposes a digest of one department's approved knowledge."""

from typing import Any

from prefect import State, flow

from curator_batch.flows.tasks import get_skipped_state, log_info, read_switch, run_as_task
from curator_batch.scope import Scope
from curator_batch.service.digest import propose_digest
from curator_batch.settings import load_settings


@flow(name="knowledge-digest", persist_result=False)
def knowledge_digest(
    company: str | None = None, department: str | None = None, home: str | None = None, config: str | None = None
) -> State[Any] | None:
    """Proposes a digest of a department's approved knowledge, if that has changed.

    Args:
        company: The department's company.
        department: Without one, the digest is for the whole company.
        home: The directory that holds all state; by default the worker's CURATOR_HOME.
        config: The settings file; by default the one in the home.
    """
    settings = load_settings(home, config)
    if final_state := get_skipped_state(run_as_task(read_switch, settings)):
        return final_state
    run_as_task(propose_digest, settings, Scope(company, department), log_info)
    return None
