-- One row per column of a fact table that contains text: the statements that read its distinct values as JSON, and
-- replace some of them by the element of a JSON array.
-- Reading the catalog means that a new column cannot be overlooked.
with fact_tables as (
    select table_oid
    from duckdb_columns() semi join (from duckdb_tables() where not temporary) using (table_oid)
    where database_name = current_database() and column_name in ('version_key', 'entry_key')
),

text_columns as (
    select
        table_name, column_name, data_type,
        -- An unread record has no run, and so no department.
        if(table_name = 'reject_facts', '0', 'facts.version_key') as version_key
    from duckdb_columns() semi join fact_tables using (table_oid)
    where contains(data_type, 'VARCHAR')
)

select
    table_name = 'run_facts'
        and column_name in ('run_id', 'company', 'department', 'project', 'agent', 'task_id', 'parent_run_id') as is_name,
    format(
        'select distinct coalesce(runs.scope_key, 0), runs.company, runs.department, to_json(facts."{1}")::varchar'
        || ' from {0} as facts left join run_facts as runs on runs.version_key = {2} where facts."{1}" is not null',
        table_name, column_name, version_key
    ) as select_statement,
    format(
        'update {0} as facts set "{1}" = (replacements[to_json("{1}")::varchar]::json::{3}[])[1]'
        || ' from (select $1::json::map(varchar, varchar) as replacements)'
        || ' where map_contains(replacements, to_json("{1}")::varchar)'
        || ' and coalesce((select scope_key from run_facts as runs where runs.version_key = {2}), 0) = $2',
        table_name, column_name, version_key, data_type
    ) as update_statement
from text_columns
order by table_name, column_name;
