-- One row per project and error type whose share of occurrences may differ between the $days days up to $last_day
-- and the $days days before. Both periods must have runs of the project. Routine failures are left out.
create temp table period_runs as
select
    run_key, occurrence_key, model, agent_version, started_at, day,
    hash(company, department, project) as project_key,
    day > $last_day::date - $days::integer as is_current
from report_runs
where day > $last_day::date - 2 * $days::integer and day <= $last_day
    and (call_count > 0 or outcome != 'unknown');  -- otherwise it could not have failed

create temp table period_failures as
select period_runs.*, error_type_id, failures.project, est_cost_usd
from failures join period_runs using (run_key)
where not is_routine;

with exposure as (
    select
        project_key,
        count(distinct occurrence_key) filter (is_current) as current_total,
        count(distinct occurrence_key) filter (not is_current) as previous_total
    from period_runs
    group by project_key
),

counts as (
    select
        project_key, project, error_type_id, min(day) as first_day,
        count(distinct occurrence_key) filter (is_current) as current_count,
        count(distinct occurrence_key) filter (not is_current) as previous_count
    from period_failures
    group by all
),

earlier as (
    select distinct hash(company, department, project) as project_key, error_type_id, true as has_occurred
    from failures
    where started_at < $last_day::date - $days::integer + 1
)

select
    project_key, project, error_type_id, tool, name, family,
    first_day, current_count, current_total, previous_count, previous_total,
    case
        when has_occurred is null then 'new'
        when current_count = 0 then 'gone'
        when current_count * previous_total > previous_count * current_total then 'rising'
    end as trend
from counts
join exposure using (project_key)
join error_types using (error_type_id)
left join earlier using (project_key, error_type_id)
where trend is not null and greatest(current_count, previous_count) >= 3 and least(current_total, previous_total) > 0
order by abs(current_count / current_total - previous_count / previous_total) desc, project, error_type_id;
