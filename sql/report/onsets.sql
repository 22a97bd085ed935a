-- One row per item of $changes: the day, model and agent version that best split the project's runs of both periods
-- into those before and after the change. Values are ordered by first use. A model or version is named only if it
-- splits them nearly as well as the best day. The score is the difference in failure share, weighted by group sizes.
with changes as (
    select change_index, change.project_key, change.error_type_id, if(change.trend = 'gone', -1, 1) as sign
    from unnest($changes::json::struct(project_key ubigint, error_type_id varchar, trend varchar)[]) with ordinality
        as changes (change, change_index)
),

labelled as (
    unpivot (
        select
            change_index, sign, started_at, day::varchar as day, model, agent_version,
            (run_key, error_type_id) in (select run_key, error_type_id from period_failures) as has_failed
        from changes join period_runs using (project_key)
    )
    on day, model, agent_version into name dimension value value
),

splits as (
    select
        change_index, sign, dimension, value,
        sum(count(*)) over from_here as after_count,
        sum(count(*) filter (has_failed)) over from_here as after_failed,
        sum(count(*)) over all_values - after_count as before_count,
        sum(count(*) filter (has_failed)) over all_values - after_failed as before_failed
    from labelled
    group by change_index, sign, dimension, value
    window
        all_values as (partition by change_index, dimension),
        from_here as (partition by change_index, dimension order by min(started_at) desc, value desc)
),

best as (
    select change_index, dimension, max((score, value))[2] as value, max(score) as score
    from (
        select
            *,
            sign * (after_failed / after_count - before_failed / before_count)
                * sqrt(after_count * before_count / (after_count + before_count)) as score
        from splits
        where before_count > 0
    )
    group by change_index, dimension
    qualify max(score) >= 0.95 * max(max(score)) over (partition by change_index) or dimension = 'day'
)

select
    (any_value(value) filter (dimension = 'day'))::date as since_day,
    any_value(value) filter (dimension = 'model') as since_model,
    any_value(value) filter (dimension = 'agent_version') as since_agent_version
from changes left join best using (change_index)
group by change_index
order by change_index;
