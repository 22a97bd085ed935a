-- One row per proposal and supporting run.
create table snapshot.evidence as
with recoveries as (
    select version_key, call_index, min(recovery_call_index) as recovery_call_index from recovery_facts group by all
)

select
    proposal_id,
    hex_key(run_key) as run_key,
    run_id,
    company,
    department,
    call_index,
    recovery_call_index,
    source_file,
    coalesce(nullif(line, 0), source_line) as source_line
from evidence_runs
join current_runs using (run_key)
left join recoveries using (version_key, call_index)
where not is_private;

comment on table snapshot.evidence is 'One row per proposal and supporting run.';
comment on column snapshot.evidence.proposal_id is 'Joins to `proposals`.';
comment on column snapshot.evidence.run_key is 'Joins to `runs`.';
comment on column snapshot.evidence.run_id is 'As logged; unique only within a company and department.';
comment on column snapshot.evidence.company is 'The company, if known.';
comment on column snapshot.evidence.department is 'The department, if known.';
comment on column snapshot.evidence.call_index is 'The first call that shows the pattern; joins to `calls`. Null for a message or a whole run.';
comment on column snapshot.evidence.recovery_call_index is 'If that call failed, the later call that worked in its place.';
comment on column snapshot.evidence.source_file is 'The log file.';
comment on column snapshot.evidence.source_line is 'The line that shows the pattern.';
