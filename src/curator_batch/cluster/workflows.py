"""Clusters the shell steps of each project into workflows, by the episodes that they share.

Steps are clustered instead of episodes, because an episode often contains several tasks. Each action of a custom tool
is a separate workflow.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from curator_batch.warehouse.database import Warehouse, encode_json

# The mean cosine distance between the steps of a workflow. Two equally frequent steps are within it if they share
# 40% of their episodes.
_MAX_DISTANCE = 0.6
_MAX_STEP_COUNT = 200  # the most frequent of each project, so that time grows linearly
_MAX_NAMED_STEPS = 6


class _Project(NamedTuple):
    scope_key: int
    project: str
    steps: list[str]  # the most frequent first
    pairs: list[list[int]]  # two indexes in `steps`, and the number of episodes that have both


def cluster_workflows(db: Warehouse) -> None:
    """Create the table `workflow_steps` and the views `episode_workflows` and `original_episodes` in `db`."""
    rows = [
        {"scope_key": project.scope_key, "project": project.project, "step": step}
        | {"name": _format_workflow_name(steps), "step_count": len(steps)}
        for project in db.fetch_records(_Project, "cluster/step_pairs", max_step_count=_MAX_STEP_COUNT)
        for steps in _cluster_steps(project)
        for step in steps
    ]
    db.run("cluster/episode_workflows", steps=encode_json(rows))


def _cluster_steps(project: _Project) -> list[list[str]]:
    rows, columns, counts = np.array(project.pairs).T
    shared = np.zeros((len(project.steps), len(project.steps)))
    shared[rows, columns] = counts
    norms = np.sqrt(shared.diagonal())
    distances = 1 - shared / np.outer(norms, norms)
    is_near = distances < _MAX_DISTANCE
    labels = is_near.argmax(axis=1)
    # Where nearness is transitive, every linkage gives the same clusters, so the slow import is skipped.
    if (is_near != (labels[:, None] == labels)).any():
        from sklearn.cluster import AgglomerativeClustering

        labels = AgglomerativeClustering(
            None, metric="precomputed", linkage="average", distance_threshold=_MAX_DISTANCE
        ).fit_predict(distances)
    clusters = defaultdict(list)
    for step, label in zip(project.steps, labels, strict=True):
        clusters[label].append(step)
    return list(clusters.values())


def _format_workflow_name(steps: list[str]) -> str:
    return ", ".join(sorted(steps[:_MAX_NAMED_STEPS])) + ", …" * (len(steps) > _MAX_NAMED_STEPS)
