-- One row per episode: the stretch of a run that works on one request.
create table snapshot.episodes as
with measured_calls as (
    select version_key, call_index, active_ms as timed_ms from timed_calls
    union all by name
    select version_key, call_index, cost_usd as waste_usd, active_ms as wasted_ms from wasted_calls
),

amounts as (
    select version_key, episode_index, sum(timed_ms) as timed_ms, sum(waste_usd) as waste_usd, sum(wasted_ms) as wasted_ms
    from episode_facts join measured_calls using (version_key)
    where call_index >= first_call_index and call_index < first_call_index + call_count
    group by version_key, episode_index
),

runs as (select version_key, active_ms, call_count as run_call_count from run_rates join current_runs using (version_key))

select
    hex_key(run_key) as run_key,
    run_id,
    company,
    department,
    project,
    episode_index,
    workflow_id_of(scope_key, kind, name) as workflow_id,
    first_call_index,
    call_count,
    failure_count,
    last_checks,
    is_success,
    cost_usd as est_cost_usd,
    coalesce(timed_ms, runs.active_ms * if(run_call_count = 0, 1, least(call_count / run_call_count, 1)))::bigint as active_ms,
    if(cost_usd is not null, coalesce(waste_usd, 0), null)::double as est_waste_usd,
    if(runs.active_ms is not null, coalesce(amounts.wasted_ms, 0), null)::bigint as wasted_ms,
    if(line = 0, source_line, line) as source_line
from original_episodes join runs using (version_key) left join amounts using (version_key, episode_index);

comment on table snapshot.episodes is 'One row per episode: the stretch of a run that works on one request. Those that a fork or resume only repeats are left out.';
comment on column snapshot.episodes.run_key is 'Joins to runs.';
comment on column snapshot.episodes.run_id is 'The run''s id, as logged.';
comment on column snapshot.episodes.company is 'The run''s company.';
comment on column snapshot.episodes.department is 'The run''s department.';
comment on column snapshot.episodes.project is 'The run''s project.';
comment on column snapshot.episodes.episode_index is 'Its index in the run, from 0.';
comment on column snapshot.episodes.workflow_id is 'Joins to workflows.';
comment on column snapshot.episodes.first_call_index is 'The index of its first call among those of the run, from 0.';
comment on column snapshot.episodes.call_count is 'Its tool calls.';
comment on column snapshot.episodes.failure_count is 'Those of its calls that really failed.';
comment on column snapshot.episodes.last_checks is 'passed if its last test, lint, format, type check and build all passed, failed if one did not; null if it ran none.';
comment on column snapshot.episodes.is_success is 'Whether the run succeeded; where the log does not say, whether the last checks passed; null if neither is known.';
comment on column snapshot.episodes.est_cost_usd is 'Its share of the run''s cost, by calls.';
comment on column snapshot.episodes.active_ms is 'Its part of the run''s `active_ms`.';
comment on column snapshot.episodes.est_waste_usd is 'Its part of the run''s `est_waste_usd`.';
comment on column snapshot.episodes.wasted_ms is 'Its part of the run''s `wasted_ms`.';
comment on column snapshot.episodes.source_line is 'Where it starts in the run''s source file.';
