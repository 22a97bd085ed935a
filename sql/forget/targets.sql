-- One row per run that will be removed. Also lists the paths, keys and versions that go with those runs.
create or replace temp table target_paths as select unnest($paths::json::varchar[]) as path;

create or replace temp table target_files as select file_key from log_files semi join target_paths using (path);

create or replace temp table source_versions as
select version_key from run_versions semi join target_files using (file_key)
union
select version_key from joined_files semi join target_files using (file_key);

-- A run that another source also holds is not a target of `--source`.
create or replace temp table target_runs as
with recursive targets (run_key) as (
    select run_key
    from run_facts
    group by run_key
    having bool_and(version_key in (from source_versions)) or bool_or(
        user_key = $user_key
        or name_key = $name_key and coalesce(lower(company) = lower($company), $company is null)
            and coalesce(lower(department) = lower($department), $department is null)
    )
    union
    select child.run_key from run_facts as child join targets on child.parent_key = targets.run_key
)

from targets;

create or replace temp table target_keys as
with versions as (
    select join_key, origin_key, run_key in (from target_runs) as is_target
    from run_versions join run_facts using (version_key)
)

select run_key as key from target_runs
union
select join_key from versions where is_target and join_key is not null
union
select origin_key from versions where origin_key is not null group by origin_key having bool_and(is_target);

create or replace temp table dropped_versions as
select version_key
from run_versions join run_facts using (version_key)
where run_key in (from target_keys) or join_key in (from target_keys)
union
from source_versions;

insert into target_files
select file_key from run_versions group by file_key having bool_and(version_key in (from dropped_versions));

create or replace temp table removed_runs as
select run_key, any_value(company) as company, any_value(department) as department, any_value(run_id) as run_id,
    coalesce(bool_or(name_key = $name_key), false) as is_named
from run_facts
group by run_key
having bool_and(version_key in (from dropped_versions));

-- Runs that a log no longer holds are matched by what the history kept of them.
create or replace temp table target_history as
select proposal_id, run_key
from evidence_history
where run_key in (select run_key from removed_runs) or (
    run_key not in (select run_key from run_facts)
    and (user_key = $user_key or name_key = $name_key or path in (from target_paths))
);

select company, department, run_id, is_named from removed_runs;
