-- One row per problem: the failures of a scope with one error type and subject.
-- A problem is limited to a project that has three occurrences of it, or all of them.
create or replace temp table problem_failures as
with failures as (
    select
        typed_failures.* replace (
            -- In other families the subject is incidental, such as a path in a cache.
            if(list_contains($subject_families::varchar[], family), subject, null) as subject
        ),
        step, command, features
    from typed_failures
    left join (from action_facts where status in ('failed', 'red') qualify
        row_number() over (partition by version_key, call_index order by command_index) = 1
    ) using (version_key, call_index)
    -- The schema claim covers missing tables and columns, and a harness's own errors explain themselves.
    where is_in_window and not is_hidden_scope(scope_key)
        and coalesce(family, '') not in ('missing-table', 'missing-column', 'harness-precondition')
),

counted as (
    select
        *,
        count(distinct occurrence_key) over (partition by error_type_id, subject, project) as project_support,
        count(distinct occurrence_key) over (partition by error_type_id, subject) as scope_support,
        count(distinct occurrence_key) over (partition by error_type_id, subject, step) as step_support
    from failures
),

limited as (
    select * replace (if(project_support >= least(3, scope_support), project, null) as project)
    from counted
    where scope_support > 1 or family = 'sandbox-denied'  -- a sandbox blocks each command in its own way
)

select *, dense_rank() over (order by scope_key, project, error_type_id, subject)::integer as problem_no from limited;

with occurrences as (
    select problem_no, occurrence_key, min(cause) as cause, min(command) as command
    from problem_failures
    group by all
),

samples as (
    select
        problem_no,
        count(*) as support,
        arg_min(cause, occurrence_key, $sample_size) as messages,
        coalesce(arg_min(command, occurrence_key, $sample_size) filter (command is not null), []) as commands
    from occurrences
    group by problem_no
),

recoveries as (
    select problem_no, count(distinct occurrence_key) as recovered_count
    from problem_failures join recovery_facts using (version_key, call_index)
    where value != 'failed' and recovery_facts.name != '<edit>' and recovery_call_index is not null
    group by problem_no
),

problems as (
    select
        problem_no, scope_key, project, tool, subject,
        min(name) as name,
        min(family) as family,
        list_sort(list(distinct signature)) as signatures,
        coalesce(list_sort(list(distinct step) filter (step is not null)), []) as steps,
        coalesce(list_sort(list(distinct step) filter (step_support > 1 and step is not null)), []) as recurring_steps,
        bool_or(features[1].kind = 'launch') is true as is_shell,
        bool_and(is_routine) as is_routine,
        bool_or(is_transient) as is_transient,
        count(distinct started_at::date) filter (is_dated) as day_count,
        max(started_at) filter (is_dated) as last_at
    from problem_failures
    group by problem_no, scope_key, project, tool, subject
),

-- The occurrences that used the tool after the last failure tell an outage from a standing fault.
later_uses as (
    select problem_no, count(distinct occurrence_key) as later_count
    from (from problems where (is_transient or family = 'unauthorized') and day_count <= $outage_days) as problems
    join window_runs using (scope_key)
    where is_dated and started_at > last_at
        and (tool is null or (version_key, tool) in (select (version_key, tool) from call_facts))
    group by problem_no
)

select
    problems.* exclude (day_count, last_at), support, messages, commands,
    coalesce(recovered_count, 0) as recovered_count,
    coalesce(later_count, 0) >= 3 as is_outage
from problems
join samples using (problem_no)
left join recoveries using (problem_no)
left join later_uses using (problem_no)
order by problem_no;
