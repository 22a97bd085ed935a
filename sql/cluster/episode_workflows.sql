-- One row per episode, with its run and its workflow: the one that its log names, or else what it accomplishes.
-- `workflow_steps` has one row per scope, project and recurring shell step, with the cluster that it belongs to.
create or replace temp table workflow_steps as
select step.*
from unnest($steps::json::struct(
    scope_key bigint, project varchar, step varchar, name varchar, step_count integer
)[]) as steps (step);

create or replace temp macro workflow_id_of(scope_key, kind, name) as
left(md5(concat_ws(' ', scope_key, kind, name)), 16);

create or replace temp view episode_workflows as
select
    episodes.* replace (if(workflow is null, kind, 'named') as kind),
    run_key, run_id, occurrence_key, runs.scope_key, company, department, runs.project, outcome,
    started_at, is_dated, is_in_window, source_line,
    coalesce(
        workflow,
        case kind
            when 'action' then signature[1]
            when 'generic' then signature[1]
            when 'no calls' then 'no tool calls'
            else kind || ': ' || coalesce(workflow_steps.name, signature[1])
        end
    ) as name,
    -- Where the log knows no outcome, the last checks stand in.
    case when outcome <> 'unknown' then outcome = 'success' else last_checks = 'passed' end as is_success,
    cost_usd * if(runs.call_count = 0, 1, least(episodes.call_count / runs.call_count, 1)) as cost_usd,
    first_call_index + episodes.call_count - 1 as last_call_index
from episode_facts as episodes
join current_runs as runs using (version_key)
left join workflow_steps
    on (workflow_steps.scope_key, workflow_steps.project, step) = (runs.scope_key, coalesce(runs.project, ''), signature[1]);

-- Without those that a fork or a resume only repeats.
create or replace temp view original_episodes as
from episode_workflows as episodes
anti join copied_calls on (copied_calls.version_key, call_index) = (episodes.version_key, last_call_index);
