-- One row per run with a project: the name that this sweep gave it.
create or replace table swept_projects as
select run_key, md5(project) as project_hash from current_runs where project is not null;
