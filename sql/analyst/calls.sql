-- One row per tool call. A call that a fork or a resumed session copied appears once.
create table snapshot.calls as
with call_commands as (
    select version_key, call_index, string_agg(command, ' && ' order by command_index) as command
    from action_facts
    semi join (from call_facts where role = 'shell') using (version_key, call_index)
    where purpose != 'edit' or len(features) > 0
    group by version_key, call_index
)

select
    run_key,
    run_id,
    company,
    department,
    call_index,
    tool,
    role,
    is_flagged,
    is_failure,
    command,
    called_at,
    duration_ms,
    usd_per_call as est_cost_usd,
    waste_kind,
    coalesce(nullif(line, 0), source_line) as source_line
from call_facts
anti join copied_calls using (version_key, call_index)
join (select * replace (hex_key(run_key) as run_key) from current_runs) using (version_key)
join (select version_key, usd_per_call from run_rates) using (version_key)
left join (select version_key, call_index, waste_kind from wasted_calls) using (version_key, call_index)
left join call_commands using (version_key, call_index);

comment on table snapshot.calls is 'One row per tool call. A call that a fork or a resumed session copied appears once.';
comment on column snapshot.calls.run_key is 'Joins to `runs`.';
comment on column snapshot.calls.run_id is 'As logged; unique only within a company and department.';
comment on column snapshot.calls.company is 'The company, if known.';
comment on column snapshot.calls.department is 'The department, if known.';
comment on column snapshot.calls.call_index is 'Its index in the run, from 0.';
comment on column snapshot.calls.tool is 'The tool''s name.';
comment on column snapshot.calls.role is '`shell`, `read`, `search`, `edit`, `bookkeeping`, `delegate`, `web`, or `other` for a team''s own tool.';
comment on column snapshot.calls.is_flagged is 'Whether the harness called it an error.';
comment on column snapshot.calls.is_failure is 'Whether it really failed.';
comment on column snapshot.calls.command is 'The normalised commands of a shell call, joined by `&&`; null for other tools.';
comment on column snapshot.calls.called_at is 'When it started, in UTC; null if not logged.';
comment on column snapshot.calls.duration_ms is 'From the call to its result, waits for approval included; null if not logged.';
comment on column snapshot.calls.est_cost_usd is 'The mean cost of one model request in its run.';
comment on column snapshot.calls.waste_kind is '`failure`, `retry` (the successful call that follows a failure) or `repeat`; null if it is not waste.';
comment on column snapshot.calls.source_line is 'Where it is in the run''s log file.';
