-- One row per workflow and episode that did its job: the episode did not fail, and has half of the workflow's steps.
create or replace temp table good_episodes as
select version_key, episode_index, occurrence_key, scope_key, coalesce(project, '') as project, started_at, keywords
from original_episodes
where is_in_window and not is_hidden_scope(scope_key) and is_success is not false and kind != 'no calls';

-- One row per such episode and step that succeeded in it, at its first success. Each edited file is a step.
create or replace temp table episode_steps as
select
    version_key, episode_index,
    name as step,
    min(call_index * 1000 + command_index) as position,
    any_value(purpose) as purpose
from (
    select
        version_key, episode_index, call_index, command_index, purpose,
        unnest(if(purpose = 'edit', ['<edit>', '<edit> ' || command], [step])) as name
    from action_facts semi join good_episodes using (version_key, episode_index)
    where status = 'ok' and purpose not in ('adhoc', 'glue') and (purpose != 'edit' or len(features) = 0)
)
where name is not null
group by all;

create or replace temp table workflow_instances as
with instances as (
    select scope_key, project, name, version_key, episode_index, list(step order by step) as steps, true as is_shell
    from episode_steps join good_episodes using (version_key, episode_index)
    join workflow_steps using (scope_key, project, step)
    group by scope_key, project, name, version_key, episode_index
    having 2 * count(*) >= any_value(step_count)
    union all
    -- A tool behaves the same in every project.
    select scope_key, '', step, version_key, episode_index, [step], false
    from episode_steps join good_episodes using (version_key, episode_index)
    where purpose = 'change'
)

select
    dense_rank() over (order by instances.scope_key, instances.project, is_shell, name)::integer as workflow_no,
    instances.*, occurrence_key, started_at, keywords
from instances join good_episodes using (version_key, episode_index);

with workflows as (
    select
        workflow_no, scope_key, nullif(project, '') as project, is_shell, name as step,
        list_sort(list_distinct(flatten(list(distinct steps)))) as steps
    from workflow_instances
    group by workflow_no, scope_key, project, is_shell, name
    having count(distinct occurrence_key) >= 3
),

outcomes as (
    select scope_key, step, avg((outcome = 'failure')::integer) as failure_share
    from (select distinct version_key, step from action_facts where purpose = 'change' and status = 'ok')
    join window_runs using (version_key)
    where outcome != 'unknown'
    group by all
)

select workflow_no, scope_key, project, is_shell, steps, coalesce(failure_share, 0) as failure_share
from workflows left join outcomes using (scope_key, step)
order by workflow_no;
