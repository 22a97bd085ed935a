-- One row per company and department that has runs. Reads the analyst tables.
select distinct company, department, null as project, null as agent, null as user from runs;
