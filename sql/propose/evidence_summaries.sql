-- One row per candidate: how much of the window supports it.
-- Whatever a detector claims, a run counts only inside the candidate's own scope.
create or replace temp table pattern_scopes as
select pattern_scope.*
from unnest($scopes::json::struct(pattern_no integer, scope_key bigint, user_key varchar)[]) as pattern_scopes (pattern_scope);

create or replace temp table scoped_calls as
select distinct pattern_no, version_key, run_key, call_index, line, is_counterexample
from claimed_calls join pattern_scopes using (pattern_no) join window_runs using (version_key, scope_key)
where pattern_scopes.user_key is null or pattern_scopes.user_key = window_runs.user_key;

create or replace temp view pattern_calls as
select pattern_no, run_key, call_index, line from scoped_calls where not is_counterexample;

create or replace temp view pattern_counterexamples as
select pattern_no, run_key, call_index, line from scoped_calls where is_counterexample;

create or replace temp table pattern_runs as
select
    pattern_no, run_key, line, occurrence_key, project, agent, started_at, is_dated,
    greatest(request_count, call_count) as request_count, cost_usd * weekly_weight as weekly_usd
from (select pattern_no, run_key, min(line) as line from pattern_calls group by all)
join window_runs using (run_key);

with totals as (
    select
        pattern_no,
        count(*) as run_count,
        min(started_at) as first_seen_at,
        max(started_at) as last_seen_at,
        case when count(project) = count(*) and min(project) = max(project) then min(project) end as only_project,
        case when count(agent) = count(*) and min(agent) = max(agent) then min(agent) end as only_agent,
        sum(weekly_usd::decimal(38, 12))::double / sum(request_count) filter (weekly_usd is not null) as weekly_usd_per_call
    from pattern_runs
    group by pattern_no
),

counted as (
    select pattern_no, count(*) as support, max(newest_at, 3)[-1] as shown_from
    from (select pattern_no, max(started_at) as newest_at from pattern_runs group by pattern_no, occurrence_key)
    group by pattern_no
),

-- The newest run of each occurrence stands for it.
occurrences as (
    select pattern_no, max({'started_at': started_at, 'run_key': run_key, 'line': line}) as newest
    from pattern_runs join counted using (pattern_no)
    where started_at >= shown_from
    group by pattern_no, occurrence_key
),

examples as (
    select
        pattern_no,
        list(
            {'run_id': run_id, 'source_file': source_file, 'source_line': coalesce(nullif(example.line, 0), source_line)}
            order by example desc
        ) as examples
    from (select pattern_no, unnest(max(newest, 3)) as example from occurrences group by pattern_no)
    join current_runs on run_key = example.run_key
    group by pattern_no
),

weeks as (
    select pattern_no, list({'monday': monday, 'run_count': run_count} order by monday) as weeks
    from (
        select pattern_no, date_trunc('week', started_at)::date as monday, count(*) as run_count
        from pattern_runs
        where is_dated
        group by all
    )
    group by pattern_no
)

select
    scope_key, coalesce(support, 0) as support, coalesce(run_count, 0) as run_count, first_seen_at, last_seen_at,
    only_project, only_agent, weekly_usd_per_call, examples, weeks
from pattern_scopes
left join totals using (pattern_no)
left join counted using (pattern_no)
left join examples using (pattern_no)
left join weeks using (pattern_no)
order by pattern_no;
