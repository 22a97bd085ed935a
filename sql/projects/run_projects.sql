-- One row per run, with its project: as logged, else its repository's, else its parent run's.
create or replace table project_locations as
select location.*
from unnest($locations::json::struct(
    company varchar, project varchar, directory_key bigint, origin_key bigint, origin varchar,
    directory_name varchar
)[]) as locations (location);

create or replace table run_projects as
with own_projects as (
    select runs.version_key, run_key, parent_key, coalesce(runs.project, locations.project) as project
    from chosen_runs as runs
    left join repository_facts as facts using (version_key)
    left join project_locations as locations
        on locations.company is not distinct from runs.company
        and locations.directory_key is not distinct from facts.directory_key
        and locations.origin_key is not distinct from facts.origin_key
)

select runs.version_key, coalesce(runs.project, parents.project) as project
from own_projects as runs
left join own_projects as parents on parents.run_key = runs.parent_key;
