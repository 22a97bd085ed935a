-- One row per skill and error that recurs in its runs, at least as often as in the scope's other runs.
with loaded as (
    select distinct
        version_key, scope_key, occurrence_key, project, agent, run_key,
        string_split(unnest(skills), ':')[-1] as skill  -- without a plugin's prefix
    from window_runs
),

errors as (
    select scope_key, occurrence_key, version_key, tool, signature, subject, program, cause, call_index, line
    from failure_facts
    anti join copied_calls using (version_key, call_index)
    join window_runs using (version_key)
    where not is_routine and not is_transient and scope_key in (select scope_key from loaded)
),

skill_errors as (
    select errors.*, skill, project, agent, run_key from errors join loaded using (version_key)
),

-- A wording with fewer than three occurrences could be one customer's data.
causes as (
    select scope_key, skill, tool, signature, subject, program, cause
    from skill_errors
    group by scope_key, skill, tool, signature, subject, program, cause
    having count(distinct occurrence_key) >= 3
    qualify row_number() over (
        partition by scope_key, skill, tool, signature, subject order by count(distinct occurrence_key) desc, cause, program
    ) = 1
),

counts as (
    select
        scope_key, skill, tool, signature, subject,
        count(distinct occurrence_key) as occurrence_count,
        min(project) as project,
        min(agent) as agent,
        list(row(version_key, call_index, line) order by run_key, line, call_index) as evidence
    from skill_errors
    group by all
),

skill_counts as (select scope_key, skill, count(distinct occurrence_key) as skill_count from loaded group by all),

scope_counts as (select scope_key, count(distinct occurrence_key) as scope_count from window_runs group by all),

error_counts as (
    select scope_key, tool, signature, subject, count(distinct occurrence_key) as error_count from errors group by all
)

select counts.*, program, cause, skill_count
from counts
join skill_counts using (scope_key, skill)
join scope_counts using (scope_key)
join causes
    on (causes.scope_key, causes.skill, causes.tool, causes.signature, causes.subject)
    is not distinct from (counts.scope_key, counts.skill, counts.tool, counts.signature, counts.subject)
join error_counts
    on (error_counts.scope_key, error_counts.tool, error_counts.signature, error_counts.subject)
    is not distinct from (counts.scope_key, counts.tool, counts.signature, counts.subject)
where occurrence_count / skill_count >= greatest($min_share, error_count / scope_count)
order by counts.scope_key, occurrence_count desc, counts.skill, counts.tool, counts.signature, counts.subject;
