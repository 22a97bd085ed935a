-- One row per error type and move that at least three independent occurrences made to get past it.
create table snapshot.fixes as
with recoveries as (
    select error_type_id, company, department, tool, occurrence_key, kind, recovery_facts.name, key, value
    from recovery_facts join typed_failures using (version_key, call_index)
    where value != 'failed'
),

recovered as (select error_type_id, count(distinct occurrence_key) as recovered_count from recoveries group by all)

select
    error_type_id,
    company,
    department,
    tool,
    kind as fix_kind,
    nullif(trim(name || ' ' || key), '') as target,
    nullif(value, 'yes') as detail,
    count(distinct occurrence_key) as occurrence_count,
    recovered_count
from recoveries join recovered using (error_type_id)
where kind not in ('again', 'holder')
group by all
having occurrence_count >= 3;

comment on table snapshot.fixes is 'One row per error type and move that three or more independent occurrences made to get past it. Not checked against chance.';
comment on column snapshot.fixes.error_type_id is 'Its row in error_types.';
comment on column snapshot.fixes.company is 'The runs'' company.';
comment on column snapshot.fixes.department is 'The runs'' department.';
comment on column snapshot.fixes.tool is 'The tool that failed.';
comment on column snapshot.fixes.fix_kind is 'What changed, such as type, form, change, before, instead, flag, env, launch or retry.';
comment on column snapshot.fixes.target is 'The argument, flag, variable, tool or step concerned.';
comment on column snapshot.fixes.detail is 'What it became, such as list, absent or a date layout; null if it was simply added or changed.';
comment on column snapshot.fixes.occurrence_count is 'Independent occurrences that made this move.';
comment on column snapshot.fixes.recovered_count is 'Independent occurrences that got past this error type in any way.';
