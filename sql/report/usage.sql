-- One row per dimension and value, for the $limit costliest values of each, and one row for all its other values.
-- The dimension `total` has one row. Workflows count episodes; the other dimensions count runs.
with run_groups as (
    select
        case grouping(project, model, agent_version)
            when 3 then 'project' when 5 then 'model' when 6 then 'agent_version' else 'total'
        end as dimension,
        coalesce(project, model, agent_version, '') as key,
        count(*) as item_count,
        count(*) filter (outcome != 'unknown') as known_outcome_count,
        count(*) filter (outcome = 'failure') as failed_count,
        sum(cost_usd::decimal(38, 12)) as cost_usd,
        sum(active_ms) as active_ms,
        sum(est_waste_usd::decimal(38, 12)) as waste_usd,
        sum(wasted_ms) as wasted_ms
    from report_runs
    group by grouping sets (project, model, agent_version, ())
),

workflow_groups as (
    select
        'workflow' as dimension,
        coalesce(workflow_id, '') as key,
        count(*) as item_count,
        count(is_success) as known_outcome_count,
        count(*) filter (not is_success) as failed_count,
        sum(est_cost_usd::decimal(38, 12)) as cost_usd,
        sum(active_ms) as active_ms,
        sum(est_waste_usd::decimal(38, 12)) as waste_usd,
        sum(wasted_ms) as wasted_ms
    from episodes semi join report_runs using (run_key)
    group by workflow_id
),

ranked as (
    select *, least(row_number() over (partition by dimension order by cost_usd desc, item_count desc, key), $limit + 1) as rank
    from (from run_groups union all from workflow_groups)
)

select
    dimension,
    if(rank <= $limit, min(key), null) as key,
    if(rank <= $limit, nullif(min(coalesce(workflows.name, key)), ''), null) as name,
    sum(item_count) as item_count,
    sum(known_outcome_count) as known_outcome_count,
    sum(failed_count) as failed_count,
    sum(cost_usd)::double as cost_usd,
    sum(active_ms) as active_ms,
    sum(waste_usd)::double as waste_usd,
    sum(wasted_ms) as wasted_ms
from ranked left join workflows on dimension = 'workflow' and workflow_id = key
group by dimension, rank
order by dimension, rank;
