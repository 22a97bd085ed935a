-- One row per procedure and instance of its workflow that has two thirds of its steps, at the first of them.
-- It succeeds unless more than one step in four is out of order.
create or replace temp table found_trials as
with steps as (
    select claim_no, workflow_no, unnest(steps) as step, generate_subscripts(steps, 1) as step_no, len(steps) as step_count
    from (
        select procedure.*
        from unnest($procedures::json::struct(
            claim_no integer, workflow_no integer, steps varchar[]
        )[]) as procedures (procedure)
    )
),

-- Materialized, or the planner would pair every procedure's steps with all episodes that have them.
instance_steps as materialized (
    select steps.*, version_key, episode_index from steps join workflow_instances using (workflow_no)
),

taken as (
    select
        claim_no, version_key, episode_index, step_count, position,
        -- Reads and look-ups may come in either order.
        position < lag(position) over in_order
            and not list_has_all(['read', 'lookup'], [purpose, lag(purpose) over in_order]) as is_early
    from instance_steps join episode_steps using (version_key, episode_index, step)
    window in_order as (partition by claim_no, version_key, episode_index order by step_no)
),

episodes as (
    select
        claim_no, version_key, (min(position) // 1000)::integer as call_index,
        4 * count(*) filter (is_early) <= count(*) as is_success
    from taken
    group by claim_no, version_key, episode_index, step_count
    having 3 * count(*) >= 2 * step_count
)

select claim_no, version_key, call_index, line, true as is_compliant, is_success
from episodes join call_facts using (version_key, call_index);
