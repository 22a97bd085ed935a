-- One row per day with dated runs, up to $last_day.
select
    day,
    count(*) as run_count,
    sum(cost_usd::decimal(38, 12))::double as cost_usd,
    sum(est_waste_usd::decimal(38, 12))::double as waste_usd
from report_runs
where day <= $last_day
group by day
order by day;
