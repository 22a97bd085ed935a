-- One row per tool of a team's own, and argument that at least three independent occurrences gave it.
create table snapshot.tool_arguments as
with uses as (
    select scope_key, company, department, tool, arguments, count(*) as use_count, list(occurrence_key) as occurrences
    from contract_facts join current_runs using (version_key)
    group by all
),

given as (
    select * exclude (arguments), string_split(unnest(string_split(arguments, ' ')), ':') as parts
    from (select *, sum(use_count) over (partition by scope_key, tool) as tool_count from uses)
),

-- Materialized, or the filter below would count the occurrences a second time.
arguments as materialized (
    select
        company,
        department,
        tool,
        parts[1] as argument,
        list(distinct parts[2] order by parts[2]) as types,
        sum(use_count) = any_value(tool_count) as is_always_given,
        list_unique(flatten(list(occurrences)))::bigint as occurrence_count
    from given
    where parts[1] != ''
    group by company, department, tool, argument
)

from arguments where occurrence_count >= 3;

comment on table snapshot.tool_arguments is 'One row per tool of a team''s own, and argument that at least three independent occurrences gave it in calls that succeeded.';
comment on column snapshot.tool_arguments.company is 'The company, if known.';
comment on column snapshot.tool_arguments.department is 'The department, if known.';
comment on column snapshot.tool_arguments.tool is 'The tool''s name.';
comment on column snapshot.tool_arguments.argument is 'The argument''s name. Its values are never stored.';
comment on column snapshot.tool_arguments.types is 'The JSON types that it had.';
comment on column snapshot.tool_arguments.is_always_given is 'Whether every call that succeeded had it.';
comment on column snapshot.tool_arguments.occurrence_count is 'Independent occurrences that gave it.';
