-- One row per company, department, project and agent with runs in the window.
create table snapshot.volumes as
with recent_runs as not materialized (from current_runs where is_recent),

spans as (select scope_key, project, first_run_at, coalesce(day_count, 7) as day_count from spans_of(recent_runs))

select
    company,
    department,
    recent_runs.project,
    agent,
    first_run_at,
    day_count,
    count(*) as run_count,
    coalesce(sum(request_count), 0)::bigint as request_count,
    coalesce(sum((request_count * usd_per_input_token)::decimal(38, 15)), 0)::double as usd_per_context_token
from recent_runs
join spans on spans.scope_key = recent_runs.scope_key and spans.project is not distinct from recent_runs.project
group by all
order by company, department, project, agent;

comment on table snapshot.volumes is 'One row per company, department, project and agent with runs in the window. `curator budget` rests on it.';
comment on column snapshot.volumes.company is 'The company, if known.';
comment on column snapshot.volumes.department is 'The department, if known.';
comment on column snapshot.volumes.project is 'The project or repository.';
comment on column snapshot.volumes.agent is 'The agent.';
comment on column snapshot.volumes.first_run_at is 'The start of the project''s first run in the window, in UTC.';
comment on column snapshot.volumes.day_count is 'The days that the project''s dated runs cover; 7 if none is dated.';
comment on column snapshot.volumes.run_count is 'Runs.';
comment on column snapshot.volumes.request_count is 'Their requests to a model.';
comment on column snapshot.volumes.usd_per_context_token is 'What one more token in each of those requests would have cost.';
