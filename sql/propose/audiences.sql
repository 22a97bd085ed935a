-- One row per scope, project and agent that a proposal can be limited to, where '' stands for all of them.
with volumes as (
    select
        scope_key,
        case when grouping(project) = 1 then '' else project end as project,
        case when grouping(agent) = 1 then '' else agent end as agent,
        count(*) as run_count,
        count(*) filter (version_key in (select version_key from call_facts where role = 'shell')) as shell_run_count,
        sum(request_count) as request_count,
        date_diff('day', min(started_at) filter (is_dated), max(started_at) filter (is_dated)) + 1 as project_day_count,
        count(*) filter (not has_known_price) as unpriced_count,
        count(*) filter (not has_token_counts) as uncounted_count,
        list_sort(list(distinct model) filter (has_known_price and model is not null)) as models
    from window_runs
    group by scope_key, cube (window_runs.project, window_runs.agent)
)

select volumes.* exclude (project_day_count), all_agents.project_day_count as day_count
from volumes join (from volumes where agent = '') as all_agents using (scope_key, project)
where volumes.agent is not null;
