-- One row per call with a time, as `timed_calls`: the model's and the tool's time since the previous call of its turn
-- ended. Parallel calls do not overlap, and the timeout keeps a wait for a person from counting as work.
create or replace temp table timed_calls as
with intervals as (
    select version_key, call_index, turn, epoch_ms(called_at) as start_ms, start_ms + coalesce(duration_ms, 0) as end_ms
    from call_facts
    semi join current_runs using (version_key)
    anti join copied_calls using (version_key, call_index)
    where called_at is not null
),

gaps as (
    select *, start_ms - coalesce(max(end_ms) over earlier_calls, start_ms) as gap_ms
    from intervals
    window earlier_calls as (
        partition by version_key, turn order by call_index rows between unbounded preceding and 1 preceding
    )
)

select
    version_key,
    call_index,
    greatest(least(end_ms - start_ms, $idle_timeout_ms) + if(gap_ms <= $idle_timeout_ms, gap_ms, 0), 0) as active_ms
from gaps;

-- One row per run, as `run_rates`: the cost of one call, and its time where calls have no times of their own.
create or replace temp table run_rates as
with timed_runs as (select version_key, sum(active_ms)::bigint as timed_ms from timed_calls group by version_key)

select
    version_key,
    date_diff('ms', started_at, ended_at) as elapsed_ms,
    case
        when timed_ms is not null then timed_ms
        when elapsed_ms > request_count::bigint * $idle_timeout_ms and turn_count > 0 then null  -- mostly idle
        when elapsed_ms > 0 then elapsed_ms
    end as active_ms,
    cost_usd / greatest(request_count, call_count, 1) as usd_per_call,
    if(timed_ms is null, active_ms // greatest(request_count, call_count, 1), 0) as ms_per_call
from current_runs left join timed_runs using (version_key);

-- One row per failed call, retry and repeat.
create or replace temp table wasted_calls as
with candidates as (
    select version_key, call_index, call_index as failure_index, 'failure' as waste_kind from call_facts where is_failure
    union all
    select version_key, call_index, failure_index, if(failure_index is null, 'repeat', 'retry') from waste_facts
)

select
    candidates.*,
    usd_per_call::decimal(38, 12) as cost_usd,
    coalesce(timed_calls.active_ms, ms_per_call) as active_ms
from candidates
anti join copied_calls using (version_key, call_index)
join run_rates using (version_key)
left join timed_calls using (version_key, call_index);
