-- One row: the selected runs' dates, and what is estimated or unknown among them.
select
    min(day) as first_day,
    max(day) filter (day <= current_date + 1) as last_day,
    count(*) - count(day) as undated_run_count,
    count(*) - count(cost_usd) as unpriced_run_count,
    count(cost_usd) filter (is_cost_estimated) as estimated_run_count,
    count(*) - count(active_ms) as untimed_run_count,
    coalesce(sum(call_count), 0) as call_count,
    coalesce(sum(failure_count), 0) as failure_count,
    coalesce(sum(wasted_call_count), 0) as wasted_call_count
from report_runs;
