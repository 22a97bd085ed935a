-- One row per scope and project, with what one more token in every request would cost each agent a week.
with agents as (
    select
        scope_key, project, lower(coalesce(agent, '')) as agent,
        sum((weekly_weight * request_count * usd_per_input_token)::decimal(38, 15))::double as weekly_usd
    from window_runs
    group by all
)

select
    scope_key,
    project,
    count(project) over (partition by scope_key) = (project is not null)::integer as is_only_project,
    map_from_entries(coalesce(list((agent, weekly_usd)) filter (weekly_usd is not null), [])) as weekly_usd_per_token
from agents
group by scope_key, project
order by scope_key, project;
