-- One row per run, in its latest version, whether or not it is in the window.
create table snapshot.runs as
with waste as (
    select version_key, count(*) as call_count, sum(cost_usd) as cost_usd, sum(active_ms) as active_ms
    from wasted_calls
    group by version_key
)

select
    hex_key(run_key) as run_key,
    run_id,
    company,
    department,
    project,
    agent,
    agent_version,
    user_key,
    model,
    task_id,
    parent_run_id,
    hex_key(occurrence_key) as occurrence_key,
    workflow,
    skills,
    outcome,
    started_at,
    ended_at,
    is_dated,
    is_recent as is_in_window,
    turn_count,
    current_runs.call_count,
    failure_count,
    input_tokens,
    output_tokens,
    current_runs.cost_usd,
    not (has_token_counts and has_known_price) as is_cost_estimated,
    run_rates.active_ms,
    coalesce(waste.call_count, 0)::integer as wasted_call_count,
    if(current_runs.cost_usd is not null, coalesce(waste.cost_usd, 0), null)::double as est_waste_usd,
    if(run_rates.active_ms is not null, coalesce(waste.active_ms, 0), null)::bigint as wasted_ms,
    source_file,
    source_line
from current_runs join run_rates using (version_key) left join waste using (version_key);

comment on table snapshot.runs is 'One row per run, in its latest version, whether or not it is in the window.';
comment on column snapshot.runs.run_key is 'Identifies the run across companies and departments.';
comment on column snapshot.runs.run_id is 'As logged; unique only within a company and department.';
comment on column snapshot.runs.company is 'The company, if known.';
comment on column snapshot.runs.department is 'The department, if known.';
comment on column snapshot.runs.project is 'The project or repository.';
comment on column snapshot.runs.agent is 'The agent.';
comment on column snapshot.runs.agent_version is 'The agent''s version, as logged.';
comment on column snapshot.runs.user_key is 'The user''s pseudonym.';
comment on column snapshot.runs.model is 'The main model.';
comment on column snapshot.runs.task_id is 'The task, as logged.';
comment on column snapshot.runs.parent_run_id is 'The run that started or was forked into this one.';
comment on column snapshot.runs.occurrence_key is 'Equal for runs that are not independent: tries at one task, or a run and those spawned, forked or resumed from it.';
comment on column snapshot.runs.workflow is 'The workflow, as logged.';
comment on column snapshot.runs.skills is 'The skills that the run loaded.';
comment on column snapshot.runs.outcome is '`success`, `failure` or `unknown`.';
comment on column snapshot.runs.started_at is 'In UTC. An undated run has the date that its file had when first read.';
comment on column snapshot.runs.ended_at is 'In UTC.';
comment on column snapshot.runs.is_dated is 'Whether the log gave a time.';
comment on column snapshot.runs.is_in_window is 'Whether it lies within `window_days`, so that a sweep counts it.';
comment on column snapshot.runs.turn_count is 'Human turns.';
comment on column snapshot.runs.call_count is 'Tool calls, without those copied from another run.';
comment on column snapshot.runs.failure_count is 'Of those, the real failures.';
comment on column snapshot.runs.input_tokens is 'As logged, cached ones included; null if not logged.';
comment on column snapshot.runs.output_tokens is 'As logged; null if not logged.';
comment on column snapshot.runs.cost_usd is 'At the list prices of its start; null where the log has neither tokens nor text.';
comment on column snapshot.runs.is_cost_estimated is 'Whether tokens were estimated from text length, or priced as the reference model.';
comment on column snapshot.runs.active_ms is 'Model and tool time up to its last call, without idle time; from start to end if calls have no times; else null.';
comment on column snapshot.runs.wasted_call_count is 'Its calls with a `waste_kind`.';
comment on column snapshot.runs.est_waste_usd is 'The part of `cost_usd` spent on them.';
comment on column snapshot.runs.wasted_ms is 'The part of `active_ms` spent on them.';
comment on column snapshot.runs.source_file is 'The log file.';
comment on column snapshot.runs.source_line is 'Where the run starts in it.';
