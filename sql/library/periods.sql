-- One row per approved item and period, before or after its export: its own rate, and that of all runs in its scope.
-- Decimals add up to the same sum in any order.
with occurrences as (
    select
        proposal_id, is_after,
        count(*) as run_count,
        avg(has_event::integer)::decimal(18, 9) as event_count,
        sum(cost_usd::decimal(38, 12)) as cost_usd,
        count(cost_usd) as priced_count
    from watched_runs
    group by proposal_id, is_after, occurrence_key
),

item_rates as (
    select
        proposal_id, is_after,
        sum(run_count) as run_count,
        sum(event_count)::double as event_count,
        count(event_count) as occurrence_count,
        sum(cost_usd)::double / nullif(sum(priced_count), 0) as cost_usd
    from occurrences
    group by all
),

hours as (
    select
        scope_key, project, agent, skills,
        min(started_at) as started_at,
        count(*) as run_count,
        count(*) filter (failure_count > 0 or outcome = 'failure') as failing_count,
        count(*) filter (outcome = 'success') as success_count,
        count(*) filter (outcome != 'unknown') as judged_count
    from current_runs
    where is_dated and scope_key in (select scope_key from watched)
    group by scope_key, project, agent, skills, date_trunc('hour', current_runs.started_at)
),

scope_rates as (
    select
        proposal_id,
        started_at >= exported_at as is_after,
        sum(run_count) as scope_run_count,
        if(measure != 'success', sum(failing_count) / sum(run_count), sum(success_count) / nullif(sum(judged_count), 0))
            as scope_rate,
        if(is_after, date_diff('day', min(exported_at), max(started_at)), null) as day_count,
        bool_or(len(skills) > 0) as has_skill_logs,
        -- A skill may be exported with a suffix, or loaded with a plugin's prefix.
        coalesce(bool_or(contains(array_to_string(skills, ' '), name)), false) as is_skill_loaded
    from watched join hours using (scope_key)
    where started_at >= from_at
        and (watched.project is null or watched.project = hours.project)
        and (watched.agent is null or watched.agent = hours.agent)
    group by proposal_id, is_after, measure
)

select
    proposal_id, is_after, cost_usd, scope_rate, day_count, has_skill_logs, is_skill_loaded,
    coalesce(scope_run_count, 0) as scope_run_count,
    coalesce(run_count, 0) as run_count,
    coalesce(event_count, 0) as event_count,
    coalesce(occurrence_count, 0) as occurrence_count
from item_rates full join scope_rates using (proposal_id, is_after);
