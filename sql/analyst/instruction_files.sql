-- One row per project and file of its library.
create table snapshot.instruction_files as
select company, department, project, file, est_tokens, round(est_weekly_cost_usd, 6) as est_weekly_cost_usd
from audited_files
order by all;

comment on table snapshot.instruction_files is 'One row per project and instruction file or skill: what it costs to carry.';
comment on column snapshot.instruction_files.company is 'The company whose runs load it.';
comment on column snapshot.instruction_files.department is 'Their department.';
comment on column snapshot.instruction_files.project is 'Their project.';
comment on column snapshot.instruction_files.file is 'The path within its repository or library.';
comment on column snapshot.instruction_files.est_tokens is 'Its size; of a skill, that of its description.';
comment on column snapshot.instruction_files.est_weekly_cost_usd is 'Its cost in every request of the agents that load it; null if it is loaded on demand, or no price is known.';
