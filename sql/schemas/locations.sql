-- One row per way in which runs knew a database: by its name, by its tables, or only by their client.
-- Within a project, the most informative come first.
create or replace temp view schema_observations as
select
    schema_facts.*, scope_key, project, occurrence_key, started_at, outcome,
    (hash(scope_key, project, client, database, landmarks, is_listed) >> 1)::bigint as location_key
from schema_facts join window_runs using (version_key);

select location_key, scope_key, project, client, database, landmarks, is_listed
from schema_observations
group by location_key, scope_key, project, client, database, landmarks, is_listed
order by
    scope_key, project, not is_listed, database is null, count(distinct occurrence_key) desc, database, landmarks, client;
