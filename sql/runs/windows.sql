-- One row per scope and project, with its window: the backfill's days, or else the days before its newest run.
-- A run dated in the future is counted, but does not move the window.
create or replace table project_windows as
with newest as (
    select
        scope_key,
        run_projects.project,
        any_value(company) as company,
        any_value(department) as department,
        coalesce(
            max(started_at) filter (started_at <= today),
            max(first_file_at) filter (started_at is null and first_file_at <= today),
            any_value(today)
        ) as newest_at
    from chosen_runs join run_projects using (version_key), (select make_timestamp(epoch_us(now())) as today)
    group by scope_key, run_projects.project
)

select
    scope_key,
    project,
    company,
    department,
    newest_at - to_days($days::integer) as recent_from_at,
    coalesce($first_day::timestamp, recent_from_at) as from_at,
    coalesce($last_day::timestamp + interval 1 day, 'infinity'::timestamp) as until_at
from newest;

-- One row per scope, with the range that covers the windows of its projects.
create or replace table windows as
select
    scope_key, company, department,
    min(recent_from_at) as recent_from_at, min(from_at) as from_at, max(until_at) as until_at
from project_windows
group by all;
