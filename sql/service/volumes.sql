-- One row per company, department, project and agent with runs in the published window, with weekly amounts.
with spend as (
    select hash(company, department, project, agent) as volume_key, sum(cost_usd::decimal(38, 12))::double as cost_usd
    from runs
    where is_in_window
    group by volume_key
)

select
    company,
    department,
    project,
    agent,
    run_count,
    run_count * 7 / day_count as weekly_runs,
    request_count * 7 / day_count as weekly_requests,
    usd_per_context_token * 7 / day_count as weekly_usd_per_token,
    cost_usd * 7 / day_count as weekly_spend_usd
from volumes left join spend on volume_key = hash(company, department, project, agent)
order by company, department, project, agent;
