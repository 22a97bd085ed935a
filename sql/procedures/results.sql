-- One row per scope, tool and value of a status-like field in its results, with the changes that followed it.
-- A change is attributed to a result if they concern the same record.
with results as (
    select distinct scope_key, version_key, step || '.' || feature.name as key, feature.value
    from (select version_key, step, unnest(features) as feature from action_facts where purpose != 'change')
    join window_runs using (version_key)
    where feature.kind = 'result'
),

changes as (
    select distinct version_key, step, feature.name as argument, feature.key, feature.value
    from (select version_key, step, unnest(features) as feature from action_facts where purpose = 'change' and status = 'ok')
    where feature.kind = 'field'
),

seen as (
    select scope_key, key, value, count(distinct occurrence_key) as seen_count
    from results join window_runs using (version_key, scope_key)
    group by all
),

followed as (
    select
        scope_key, step, key, value,
        min(argument) as argument,
        count(distinct occurrence_key) as change_count,
        count(distinct version_key) filter (outcome = 'failure') as failure_count,
        count(distinct version_key) filter (outcome = 'success') as success_count
    from changes join results using (version_key, key, value) join window_runs using (version_key, scope_key)
    group by all
)

select
    scope_key, step, argument, key, value, seen_count,
    coalesce(change_count, 0) as change_count,
    coalesce(failure_count, 0) as failure_count,
    coalesce(success_count, 0) as success_count
from (select scope_key, step, key, min(argument) as argument from followed group by all)
join seen using (scope_key, key)
left join (select * exclude (argument) from followed) using (scope_key, step, key, value)
order by all;
