-- One row per approved item whose error or instruction recurred in the last $days of the runs since its export.
with later_runs as (
    select *, max(started_at) over (partition by proposal_id) as newest_at
    from watched_runs
    where started_at >= exported_at + to_days($grace_days::integer)
)

select
    proposal_id,
    count(distinct occurrence_key) filter (line is not null) as event_count,
    count(distinct occurrence_key) as occurrence_count,
    list(row(version_key, call_index, line) order by run_key) filter (line is not null) as evidence
from later_runs
where started_at > newest_at - to_days($days::integer)
group by proposal_id
having event_count > 0;
