-- One row per database in which three occurrences had to look up or guess a name, with the names that hold there.
with observations as (from schema_observations join database_locations using (location_key)),

lookups as (
    select
        database_no, list(distinct tool order by tool) as tools,
        list(distinct (version_key, call_index, line)) as lookups
    from observations
    where kind in ('table', 'column', 'missing-table', 'missing-column')
    group by database_no
    having count(distinct occurrence_key) >= 3
),

database_names as (
    select database_no, first(database order by support desc, database) as database_name
    from (select database_no, database, count(distinct occurrence_key) as support from observations group by all)
    where database is not null and support >= 3
    group by database_no
),

errors as (
    select database_no, list(distinct signature order by signature) as signatures
    from (select distinct database_no, version_key from observations) join failure_facts using (version_key)
    where family in ('missing-table', 'missing-column')
    group by database_no
),

names as (
    select
        database_no,
        list((kind, table_name, name, detail, support, counterexamples) order by kind, table_name, position, name) as names
    from schema_names
    group by database_no
)

select database_no, database_name, tools, coalesce(signatures, []) as signatures, lookups, names
from lookups
join names using (database_no)
left join database_names using (database_no)
left join errors using (database_no)
order by database_no;
