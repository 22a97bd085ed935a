-- One row per proposal and run that speaks against it.
create table snapshot.counterexamples as
select
    proposal_id,
    hex_key(run_key) as run_key,
    run_id,
    company,
    department,
    call_index,
    source_file,
    coalesce(nullif(line, 0), source_line) as source_line
from counterexample_runs
join current_runs using (run_key);

comment on table snapshot.counterexamples is 'One row per proposal and run that speaks against it.';
comment on column snapshot.counterexamples.proposal_id is 'Joins to `proposals`.';
comment on column snapshot.counterexamples.run_key is 'Joins to `runs`.';
comment on column snapshot.counterexamples.run_id is 'As logged; unique only within a company and department.';
comment on column snapshot.counterexamples.company is 'The company, if known.';
comment on column snapshot.counterexamples.department is 'The department, if known.';
comment on column snapshot.counterexamples.call_index is 'The first call that contradicts the proposal; joins to `calls`. Null for a message or a whole run.';
comment on column snapshot.counterexamples.source_file is 'The log file.';
comment on column snapshot.counterexamples.source_line is 'The line of that call.';
