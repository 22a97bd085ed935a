-- One row per run, in the version that counts.
create or replace table current_runs as
with family_tasks as (
    select family_key, min(task_key) as task_key from families join chosen_runs using (run_key) group by family_key
),

copies as (
    select version_key, count(*) as call_count, count(*) filter (is_failure) as failure_count
    from copied_calls join call_facts using (version_key, call_index)
    group by version_key
),

dated_runs as not materialized (
    select
        runs.* replace (run_projects.project as project, coalesce(started_at, first_file_at) as started_at),
        runs.started_at is not null as is_dated,
        coalesce(runs.started_at, first_file_at) >= from_at
            and coalesce(runs.started_at, first_file_at) < until_at as is_in_window,
        coalesce(runs.started_at, first_file_at) >= recent_from_at as is_recent  -- differs only in a backfill
    from chosen_runs as runs
    join run_projects using (version_key)
    join project_windows as windows
        on windows.scope_key = runs.scope_key and windows.project is not distinct from run_projects.project
),

runs_in_window as (from dated_runs where is_in_window)

select
    version_key,
    run_key,
    runs.scope_key,
    coalesce(runs.task_key, family_tasks.task_key, family_key, run_key) as occurrence_key,
    run_id, runs.company, runs.department, runs.project, agent, agent_version, user_key, model, task_id, parent_run_id,
    workflow, skills, outcome,
    started_at, ended_at, is_dated, is_in_window, is_recent,
    7 / coalesce(spans.day_count, 7) as weekly_weight,  -- scales an amount of this run to its project's weekly rate
    (runs.call_count - coalesce(copies.call_count, 0))::integer as call_count,
    (runs.failure_count - coalesce(copies.failure_count, 0))::integer as failure_count,
    turn_count,
    coalesce(costs.request_count, 0) as request_count,
    costs.input_tokens,
    coalesce(costs.output_tokens, runs.output_tokens) as output_tokens,
    cost_usd,
    usd_per_input_token,
    coalesce(has_token_counts, true) as has_token_counts,
    coalesce(has_known_price, true) as has_known_price,
    source_file,
    source_line
from dated_runs as runs
left join spans_of(runs_in_window) as spans
    on spans.scope_key = runs.scope_key and spans.project is not distinct from runs.project
join run_versions using (version_key)
join file_labels using (file_key)
left join run_costs as costs using (version_key)
left join copies using (version_key)
left join families using (run_key)
left join family_tasks using (family_key);
