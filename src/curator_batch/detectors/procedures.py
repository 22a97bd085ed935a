"""Detects procedures: the common steps of each workflow's episodes, and the request keywords that predict it."""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from curator_batch.cards import EffectTarget
from curator_batch.claims import Key, Procedure, ProcedureStep
from curator_batch.detectors.candidate import History
from curator_batch.detectors.consensus import has_unnamed_placeholder
from curator_batch.detectors.procedure_steps import Sample, SampledStep, is_id_argument, select_commands, select_tools
from curator_batch.detectors.states import load_states
from curator_batch.detectors.trials import attach_trials
from curator_batch.features import FILE_EDIT
from curator_batch.parsing.programs import (
    CHECKS,
    CONVENTION_FLAGS,
    DEFAULT_GIT_STEPS,
    JOBS,
    TEAM_PURPOSES,
    VERSION_CONTROL,
)
from curator_batch.statistics import compute_p_value, is_significant
from curator_batch.warehouse.database import encode_json

_SAMPLE_SIZE = 30  # the newest occurrences, so that a changed procedure is described in its current form
_MIN_PRECISION = 0.6  # the share of a keyword's requests that lead to the workflow
_MIN_LIFT = 2  # of that share over the share of the other requests; at volume, a small lift is significant by chance
_MAX_KEYWORDS = 3
_ROUTINE_PURPOSES = (*CHECKS, "edit", "install")  # of the steps of any change; checks have a claim of their own


class _Workflow(NamedTuple):
    workflow_no: int
    scope_key: int
    project: str | None
    is_shell: bool
    steps: list[str]
    failure_share: float  # of the runs with a known outcome that execute the workflow's write step


class _Keyword(NamedTuple):
    workflow_no: int
    keyword: str
    hit_count: int
    instance_count: int
    keyword_count: int
    request_count: int


def detect_procedures(history: History) -> list[Procedure]:
    db = history.db
    workflows = db.fetch_records(_Workflow, "procedures/instances")
    keywords: dict[int, list[str]] = defaultdict(list)
    for workflow_no, rows in groupby(db.fetch_records(_Keyword, "procedures/keywords"), lambda row: row.workflow_no):
        keywords[workflow_no] = _select_keywords(list(rows))
    triggers = [{"workflow_no": number, "keywords": words} for number, words in keywords.items() if words]
    episodes: dict[int, dict[int, dict[str, SampledStep]]] = defaultdict(lambda: defaultdict(dict))
    parameters = {"triggers": encode_json(triggers), "sample_size": _SAMPLE_SIZE}
    for step in db.fetch_records(SampledStep, "procedures/samples", **parameters):
        episodes[step.workflow_no][step.sample_no][step.step] = step

    states = load_states(history)
    claims: dict[int, Procedure] = {}
    for workflow in workflows:
        sample = Sample(workflow.steps, list(episodes[workflow.workflow_no].values()))
        steps = select_commands(sample) if workflow.is_shell else select_tools(sample, states[workflow.scope_key])
        if sum(step.identifier != FILE_EDIT for step in steps) > 1 and any(s.name in workflow.steps for s in steps):
            own_keywords = _select_phrases(keywords[workflow.workflow_no])
            claims[workflow.workflow_no] = _build_procedure(history, workflow, sample, steps, own_keywords)
    _hold_back_duplicates(list(claims.values()))
    procedures = [
        {"claim_no": claim_no, "workflow_no": workflow_no, "steps": [step.identifier for step in claim.steps]}
        for claim_no, (workflow_no, claim) in enumerate(claims.items())
    ]
    attach_trials(db, list(claims.values()), "procedures/trials", procedures=procedures)
    return list(claims.values())


def _select_keywords(rows: list[_Keyword]) -> list[str]:
    """Return the keywords in `rows` that predict their workflow, by ascending p-value."""
    p_values = {
        row.keyword: compute_p_value(
            row.hit_count, row.keyword_count, row.instance_count - row.hit_count, row.request_count - row.keyword_count
        )
        for row in rows
        if row.hit_count / row.keyword_count >= max(_MIN_PRECISION, _MIN_LIFT * _compute_rate_without_keyword(row))
    }
    significant = [keyword for keyword, p_value in p_values.items() if is_significant(p_value, max(len(rows), 20))]
    return sorted(significant, key=p_values.__getitem__)


def _compute_rate_without_keyword(row: _Keyword) -> float:
    """Return the share of the requests without `row.keyword` that lead to the workflow."""
    return (row.instance_count - row.hit_count) / max(row.request_count - row.keyword_count, 1)


def _select_phrases(keywords: list[str]) -> list[str]:
    """Return the phrases among `keywords`, and the most significant single word if no phrase contains it."""
    phrases = [keyword for keyword in keywords if " " in keyword]
    words = [word for word in keywords[:1] if not any(word in phrase for phrase in phrases)]
    return (words + phrases)[:_MAX_KEYWORDS]


def _build_procedure(
    history: History, workflow: _Workflow, sample: Sample, steps: list[ProcedureStep], keywords: list[str]
) -> Procedure:
    core = [step.name for step in steps if step.name in workflow.steps]
    purposes = {name: sample.uses[name][0].purpose for name in core}
    goal, job = next(
        ((name, job) for key, job in JOBS.items() for name in reversed(core) if key in (name, purposes[name])),
        (core[-1], None),
    )
    if workflow.is_shell:
        has_team_step = any(purpose in TEAM_PURPOSES for purpose in purposes.values())
        # Without keywords, a procedure is informative only if it has team-specific steps or calls a service's API.
        is_informative = has_team_step or sum(" api " in name for name in core) > 1 or bool(keywords)
        is_routine = not job or goal in DEFAULT_GIT_STEPS or purposes[goal] in _ROUTINE_PURPOSES
        is_informative = is_informative and not (is_routine and all(_is_generic_step(step, sample) for step in steps))
    else:
        is_informative = any(
            source in sample.uses and is_id_argument(name) for step in steps for name, source in step.sources
        )
    reason = None if is_informative else "no news: an agent does this without being told"
    if keywords and sample.is_delegated:
        reason = reason or "incomplete: sub-agents do part of this job"
    if workflow.failure_share >= 0.5:  # what decides whether the change is right is not among the steps
        reason = reason or f"incomplete: {workflow.failure_share:.0%} of the runs that make this change fail"
    if path := _find_unchanged_path(steps, sample):
        reason = reason or f"incomplete: no step changes {path}, which it commits"
    if vague_command := next((step.command for step in steps if has_unnamed_placeholder(step.command or "")), None):
        reason = reason or f"cannot be obeyed: the runs do not agree on the arguments of {vague_command}"
    return Procedure(
        scope=replace(history.scopes[workflow.scope_key], project=workflow.project),
        keys=[Key(None if workflow.is_shell else name, name) for name in core],
        commands=[step.command for step in steps if step.command and step.name != FILE_EDIT],
        is_ordered_by_users=bool(keywords),  # for deletions: `select_commands` leaves out force and privilege
        watch=EffectTarget(tools=["Bash"] if workflow.is_shell else [step.name for step in steps]),
        held_back_reason=reason,
        steps=steps,
        goal=goal,
        job=job,
        keywords=keywords,
        is_shell=workflow.is_shell,
    )


def _is_generic_step(step: ProcedureStep, sample: Sample) -> bool:
    is_version_control = step.name.partition(" ")[0] in VERSION_CONTROL
    has_convention = not CONVENTION_FLAGS.isdisjoint((step.command or "").split())
    return sample.uses[step.identifier][0].purpose in _ROUTINE_PURPOSES or (is_version_control and not has_convention)


def _find_unchanged_path(steps: list[ProcedureStep], sample: Sample) -> str | None:
    """Return a file that `git add` names in `steps` if only checks, reads and version control precede it, or None."""
    for step in steps:
        if step.name == "git add":
            return next((word for word in (step.command or "").split()[2:] if "." in word.strip(".")), None)
        if sample.uses[step.identifier][0].purpose not in (*CHECKS, "read", "vcs"):
            break
    return None


def _hold_back_duplicates(claims: list[Procedure]) -> None:
    """Hold back each of `claims` whose steps, job or keyword a longer procedure of its scope also has."""
    kept: dict[object, list[Procedure]] = defaultdict(list)
    for claim in sorted(claims, key=lambda claim: (not claim.keywords, -len(claim.steps))):
        for other in kept[claim.scope] if not claim.held_back_reason else ():
            shared = {step.identifier for step in claim.steps} & {step.identifier for step in other.steps}
            is_contained = claim.goal in shared and 4 * len(shared) > 3 * len(claim.steps)
            if is_contained or (claim.job and claim.job == other.job) or {*claim.keywords} & {*other.keywords}:
                claim.held_back_reason = f"part of the procedure for {other.goal}"
        if not claim.held_back_reason:
            kept[claim.scope].append(claim)
