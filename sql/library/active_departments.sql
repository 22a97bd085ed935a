-- One row per department with a run in the $days before its company's newest. A date in the future counts as today.
-- $runs names a table of runs, in the warehouse or among the analyst tables.
with latest as (
    select company, department, max(least(started_at, $now)) as last_run_at from query_table($runs) group by all
)

select company, department, null as project, null as agent, null as user
from latest
qualify department is not null
    and last_run_at >= max(last_run_at) over (partition by company) - to_days($days::integer)
order by company, department;
