-- One row per workflow, sampled episode and step. The sample is one episode of each of the newest occurrences.
-- Where a workflow has `keywords`, only the episodes whose request has one of them remain its instances.
delete from workflow_instances
using (
    select trigger.*
    from unnest($triggers::json::struct(workflow_no integer, keywords varchar[])[]) as triggers (trigger)
) as triggers
where triggers.workflow_no = workflow_instances.workflow_no
    and not list_has_any(workflow_instances.keywords, triggers.keywords);

with newest as (
    from workflow_instances
    qualify row_number() over (
        partition by workflow_no, occurrence_key order by started_at desc, episode_index, steps, keywords
    ) = 1
),

sample as (
    select
        workflow_no, is_shell, version_key, episode_index,
        row_number() over (partition by workflow_no order by started_at desc, occurrence_key) as sample_no
    from newest
    qualify sample_no <= $sample_size
),

-- Materialized, or the planner would pair every call of an episode with all of its steps.
sampled_steps as materialized (
    select
        workflow_no, sample_no, version_key, call_index, position, steps.step, steps.purpose, command, directory,
        if(is_shell, [], features) as features  -- only those of tools are used
    from sample
    join episode_steps as steps using (version_key, episode_index)
    join action_facts using (version_key, episode_index)
    where position = call_index * 1000 + command_index
),

-- Within an episode the user only agrees or answers, so each of their turns is an approval.
calls as (
    select
        version_key, call_index,
        turn + count(*) filter (regexp_matches(tool, '(?i)ask_?(user|followup)|request_?user'))
            over (partition by version_key order by call_index) as approval_count
    from call_facts semi join sample using (version_key)
)

select workflow_no, sample_no, step, purpose, command, directory, features, approval_count
from sampled_steps join calls using (version_key, call_index)
order by workflow_no, sample_no, position, step;
