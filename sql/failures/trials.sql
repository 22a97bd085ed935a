-- One row per claim and action that tests it. An action that failed for another reason tests nothing.
create or replace temp table found_trials as
with conditions as (
    select condition.*, condition.kind in ('retry', 'omitted', 'shortened') or condition.name = '<edit>' as is_reaction
    from unnest($conditions::json::struct(
        claim_no integer, problem_no integer, scope_key bigint, project varchar, steps varchar[],
        kind varchar, name varchar, key varchar, failing_values varchar[], working_values varchar[]
    )[]) as conditions (condition)
),

failures as (
    select distinct claim_no, version_key, call_index, line, step
    from conditions join problem_failures using (problem_no)
),

first_successes as (
    select version_key, step as name, min(call_index * 1000 + command_index) as first_position
    from action_facts
    where status = 'ok' and step in (select name from conditions where kind = 'before')
    group by all
),

actions as (
    select
        claim_no, version_key, call_index, line, step, status, kind, failing_values, working_values,
        case kind
            when 'instead' then step
            when 'before' then if(first_position < call_index * 1000 + command_index, 'yes', 'absent')
            else coalesce(
                list_filter(features, lambda f: (f.kind, f.name, f.key) = (kind, conditions.name, key))[1].value,
                'absent'
            )
        end as value
    from (select distinct * exclude (problem_no, steps), unnest(steps) as step from conditions) as conditions
    join (select action_facts.*, scope_key, project from action_facts join window_runs using (version_key)) as logged
        using (scope_key, step)
    left join first_successes using (version_key, name)
    where not is_reaction and (conditions.project is null or conditions.project = logged.project)
),

feature_trials as (
    select
        claim_no, version_key, call_index, actions.line,
        -- Values of arguments are not stored, but a call that the tool accepted had one of the listed choices.
        if(kind = 'listed', failures.line is null, list_contains(working_values, value)) as is_compliant,
        status in ('ok', 'red') and failures.line is null as is_success
    from actions left join failures using (claim_no, version_key, call_index, step)
    where (kind = 'listed' or list_contains(working_values || failing_values, value))
        and (status in ('ok', 'red') or failures.line is not null)
),

-- A retry, a broader search and an edit exist only in relation to a failure, so their trials are the failures and what followed.
sequence_trials as (
    select claim_no, version_key, call_index, line, false as is_compliant, false as is_success
    from failures
    where claim_no in (select claim_no from conditions where is_reaction)
    union all
    select claim_no, version_key, recovery_call_index, call_facts.line, true, value != 'failed'
    from conditions
    join (select problem_no, version_key, call_index from problem_failures) using (problem_no)
    join recovery_facts using (version_key, call_index, kind, name)
    join (select version_key, call_index as recovery_call_index, line from call_facts) as call_facts
        using (version_key, recovery_call_index)
    where is_reaction
)

from feature_trials union from sequence_trials;
