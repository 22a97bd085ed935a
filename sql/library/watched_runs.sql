-- One row per approved item and scope that it reaches; then one per item and dated run that it applies to.
create or replace temp table watched as
with items as (select item.* from unnest($items::json::struct(
    proposal_id varchar, company varchar, department varchar, project varchar, agent varchar,
    approved_at timestamp, exported_at timestamp, messages struct(version_key bigint, line bigint)[],
    name varchar, measure varchar, tools varchar[], signatures varchar[], subjects varchar[], skill varchar
)[]) as items (item))

select
    items.* exclude (company, department, approved_at, exported_at),
    scope_key,
    coalesce(exported_at, 'infinity') as exported_at,
    coalesce(exported_at, approved_at) - to_days($days::integer) as from_at
from items join windows on windows.company is not distinct from items.company
where items.department is null or items.department = windows.department;

create or replace temp table watched_runs as
with by_tool as (
    select distinct proposal_id, version_key
    from (select proposal_id, scope_key, unnest(tools) as tool from watched)
    join (
        select distinct scope_key, tool, version_key
        from call_facts anti join copied_calls using (version_key, call_index) join current_runs using (version_key)
        where tool in (select unnest(tools) from watched)
    ) using (scope_key, tool)
),

applicable_runs as (
    select * from by_tool
    union all
    select proposal_id, version_key
    from watched join current_runs using (scope_key)
    where len(tools) = 0 and (skill is null or list_contains(skills, skill))
),

errors as (
    select scope_key, version_key, tool, signature, subject, call_index, line
    from failure_facts anti join copied_calls using (version_key, call_index) join current_runs using (version_key)
),

-- An item with no signatures watches every error of its tools or subjects.
matching as (
    select proposal_id, tools, subjects, errors.*
    from (select *, unnest(signatures) as signature from watched) join errors using (scope_key, signature)
    union all
    select proposal_id, tools, subjects, errors.*
    from watched join errors using (scope_key)
    where len(signatures) = 0 and measure = 'error'
),

events as (
    select proposal_id, version_key, min(call_index) as call_index, min(line) as line
    from matching
    where (len(tools) = 0 or list_contains(tools, tool)) and (len(subjects) = 0 or list_contains(subjects, subject))
    group by all
    union all
    select proposal_id, version_key, null, min(line)
    from (select proposal_id, unnest(messages, recursive := true) from watched)
    group by proposal_id, version_key
)

select
    proposal_id, version_key, run_key, occurrence_key, started_at, exported_at, cost_usd, call_index, line,
    started_at >= exported_at as is_after,
    if(measure != 'success', line is not null, nullif(outcome, 'unknown') = 'failure') as has_event
from applicable_runs
join current_runs using (version_key)
join (select distinct proposal_id, project, agent, exported_at, from_at, measure from watched) as watched using (proposal_id)
left join events using (proposal_id, version_key)
where is_dated
    and started_at >= from_at
    and (watched.project is null or watched.project = current_runs.project)
    and (watched.agent is null or watched.agent = current_runs.agent);
