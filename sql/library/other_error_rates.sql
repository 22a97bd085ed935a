-- One row per approved item and rate at which errors of its scope occurred before: those that its own was selected from.
with tested as (
    select proposal_id from watched_runs group by proposal_id having count(*) filter (is_after) >= $min_runs
),

-- Items exported on one day share these rates, which are counted once for all of them.
periods as (
    select scope_key, min(from_at) as from_at, max(exported_at) as until_at, list(proposal_id) as proposal_ids
    from watched semi join tested using (proposal_id)
    where measure = 'error'
    group by scope_key, exported_at::date
),

runs as (
    select scope_key, until_at, version_key, occurrence_key
    from periods join current_runs using (scope_key)
    where is_dated and started_at >= from_at and started_at < until_at
),

exposures as (
    select scope_key, until_at, tool, count(distinct occurrence_key) as occurrence_count
    from runs join (select distinct version_key, tool from call_facts) using (version_key)
    group by all
    union all
    select scope_key, until_at, null, count(distinct occurrence_key) from runs group by all
),

errors as (
    select scope_key, until_at, tool, count(distinct occurrence_key) as event_count
    from runs join failure_facts using (version_key)
    group by scope_key, until_at, tool, signature, subject
),

rates as (
    select errors.scope_key, errors.until_at, event_count, occurrence_count, count(*) as error_count
    from errors
    join exposures
        on (exposures.scope_key, exposures.until_at, exposures.tool) is not distinct from (errors.scope_key, errors.until_at, errors.tool)
    group by all
)

select unnest(proposal_ids) as proposal_id, event_count, occurrence_count, error_count
from rates join periods using (scope_key, until_at)
order by all;
