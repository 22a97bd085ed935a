-- One row per error type: the failures of one tool, in one scope, that have the same cause.
create table snapshot.error_types as
with causes as (
    select error_type_id, arg_min(cause, (-same_cause_count, cause)) as commonest_cause
    from (select error_type_id, cause, count(*) as same_cause_count from typed_failures group by all)
    group by error_type_id
)

select
    error_type_id,
    company,
    department,
    tool,
    name,
    min(family) as family,
    any_value(commonest_cause) as commonest_cause,
    count(*) as failure_count,
    count(distinct version_key) as run_count,
    count(distinct occurrence_key) as occurrence_count,
    count(distinct signature) as signature_count,
    bool_and(is_routine) as is_routine,
    bool_and(is_transient) as is_transient,
    min(started_at) as first_seen_at,
    max(started_at) as last_seen_at
from typed_failures join causes using (error_type_id)
group by error_type_id, company, department, tool, name;

comment on table snapshot.error_types is 'One row per error type: the failures of one tool, in one scope, that have the same cause.';
comment on column snapshot.error_types.error_type_id is 'Its id, which stays the same for as long as its name does.';
comment on column snapshot.error_types.company is 'The company of its runs.';
comment on column snapshot.error_types.department is 'The department of its runs.';
comment on column snapshot.error_types.tool is 'The tool that failed; null for failures of whole runs.';
comment on column snapshot.error_types.name is 'A known message''s name, a grouping rule''s name, or the message with <*> for what varies.';
comment on column snapshot.error_types.family is 'The known kind of failure that it is; null if none.';
comment on column snapshot.error_types.commonest_cause is 'Its most frequent cause line.';
comment on column snapshot.error_types.failure_count is 'Its failures, in all runs ever read.';
comment on column snapshot.error_types.run_count is 'The runs that it occurs in.';
comment on column snapshot.error_types.occurrence_count is 'The independent occurrences among those runs.';
comment on column snapshot.error_types.signature_count is 'The distinct signatures that it groups.';
comment on column snapshot.error_types.is_routine is 'Whether it is ordinary work, such as a red test or a compile error.';
comment on column snapshot.error_types.is_transient is 'Whether a retry may succeed.';
comment on column snapshot.error_types.first_seen_at is 'When the first of its runs started, in UTC.';
comment on column snapshot.error_types.last_seen_at is 'When the last of its runs started, in UTC.';
