-- One row per company, department, project and agent with runs in the window, with weekly amounts.
select
    company,
    department,
    project,
    agent,
    count(*) as run_count,
    count(*) * min(weekly_weight) as weekly_runs,
    sum(request_count) * min(weekly_weight) as weekly_requests,
    coalesce(sum((request_count * usd_per_input_token)::decimal(38, 15)), 0) * min(weekly_weight) as weekly_usd_per_token,
    sum(cost_usd::decimal(38, 12)) * min(weekly_weight) as weekly_spend_usd
from window_runs
group by company, department, project, agent
order by company, department, project, agent;
