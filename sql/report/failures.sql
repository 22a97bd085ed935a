-- One row per failure whose $dimension has one of $keys; for each key, the costliest first, from $offset to $limit.
with keyed as (
    select
        report_failures.*,
        case $dimension
            when 'project' then coalesce(project, '')
            when 'model' then coalesce(model, '')
            when 'agent_version' then coalesce(agent_version, '')
            when 'error_type' then error_type_id
            when 'workflow' then coalesce(workflow_id, '')
        end as key
    from report_failures
    left join (
        select run_key, workflow_id, first_call_index, first_call_index + call_count as end_index
        from episodes
        where $dimension = 'workflow'
    ) as spans
        on spans.run_key = report_failures.run_key
        and coalesce(call_index, 0) >= first_call_index and coalesce(call_index, 0) < greatest(end_index, 1)
),

ranked as (
    select
        *,
        count(*) over (partition by key) as key_failure_count,
        row_number() over (partition by key order by est_cost_usd desc, run_key, call_index, signature) as rank
    from keyed
    where list_contains($keys, key)
    qualify rank > $offset and rank <= $offset + $limit
)

select
    key,
    coalesce(error_types.name, workflows.name, nullif(key, ''), 'Not logged') as key_name,
    key_failure_count,
    ranked.run_id, project, ranked.tool, cause, ranked.est_cost_usd as waste_usd, wasted_ms, cards, source_file,
    coalesce(calls.source_line, ranked.source_line) as source_line,
    command,
    if(day is null, null, coalesce(called_at, started_at)) as occurred_at
from ranked
left join calls using (run_key, call_index)
left join error_types on error_types.error_type_id = key
left join workflows on workflow_id = key
order by key, rank;
