-- One row per scope and project: its recurring shell steps, and how many episodes have each pair of them.
with step_signatures as (
    select scope_key, coalesce(project, '') as project, signature, count(*) as episode_count
    from episode_facts join current_runs using (version_key)
    where kind not in ('action', 'look-up', 'handover', 'generic', 'no calls')
    group by all
),

steps as (
    select scope_key, project, step, row_number() over by_frequency - 1 as step_index
    from (select *, unnest(signature) as step from step_signatures)
    group by scope_key, project, step
    having sum(episode_count) >= 3
    window by_frequency as (partition by scope_key, project order by sum(episode_count) desc, step)
    qualify step_index < $max_step_count
),

indexed as (
    select scope_key, project, signature, any_value(episode_count) as episode_count, list(step_index) as indexes
    from (select *, unnest(signature) as step from step_signatures) join steps using (scope_key, project, step)
    group by scope_key, project, signature
),

pairs as (
    select scope_key, project, [first_index, second_index, sum(episode_count)]::bigint[] as pair
    from (select *, unnest(indexes) as second_index from (select *, unnest(indexes) as first_index from indexed))
    group by scope_key, project, first_index, second_index
)

select scope_key, project, steps, pairs
from (select scope_key, project, list(step order by step_index) as steps from steps group by all)
join (select scope_key, project, list(pair) as pairs from pairs group by all) using (scope_key, project);
