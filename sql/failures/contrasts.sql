-- One row per problem and feature: the actions with it that failed in this way, and those of the same steps that ran.
-- The feature of kind '' counts all actions. Equal actions of one occurrence count once.
with problem_steps as (select distinct problem_no, scope_key, project, step from problem_failures where not is_routine),

successes as (
    select distinct scope_key, project, step, occurrence_key, features
    from action_facts join window_runs using (version_key)
    where status in ('ok', 'red') and (scope_key, step) in (select (scope_key, step) from problem_steps)
),

success_counts as (
    select
        scope_key, project, step, feature,
        count(*) as success_count,
        count(*) filter (not is_held_out(occurrence_key)) as selection_success_count
    from (select * exclude (features), unnest(list_append(features, ('', '', '', ''))) as feature from successes)
    where feature.kind not in ('result', 'holder')
    group by all
),

counts as (
    select problem_no, feature, success_count, selection_success_count
    from problem_steps join success_counts using (scope_key, step)
    where problem_steps.project is null or problem_steps.project = success_counts.project
    union all by name
    select
        problem_no, feature,
        count(*) as failure_count,
        count(*) filter (not is_held_out(occurrence_key)) as selection_failure_count
    from (
        select problem_no, occurrence_key, unnest(list_append(features, ('', '', '', ''))) as feature
        from (select distinct problem_no, occurrence_key, step, features from problem_failures where not is_routine and step is not null)
    )
    where feature.kind != 'holder'
    group by all
)

select
    problem_no, feature.kind, feature.name, feature.key, feature.value,
    coalesce(sum(failure_count), 0)::bigint as failure_count,
    coalesce(sum(success_count), 0)::bigint as success_count,
    coalesce(sum(selection_failure_count), 0)::bigint as selection_failure_count,
    coalesce(sum(selection_success_count), 0)::bigint as selection_success_count
from counts
group by problem_no, feature
qualify sum(sum(counts.failure_count)) over (partition by problem_no, feature.kind, feature.name, feature.key) > 0
    or feature.kind not in ('operand', 'field')
order by all;
