-- One row per scope and project of `runs`, with the days that its dated runs cover; null if none is dated.
create or replace temp macro spans_of(runs) as table
select
    scope_key,
    project,
    min(started_at) as first_run_at,
    date_diff('day', min(started_at) filter (is_dated), max(started_at) filter (is_dated)) + 1 as day_count
from query_table(runs)
group by scope_key, project;
