-- One row per run for or against a proposal, the newest first, with the stored facts of its call.
with all_rows as (
    select *, false as is_counterexample from evidence where proposal_id = $proposal_id
    union all by name
    select *, true as is_counterexample from counterexamples where proposal_id = $proposal_id
),

in_scope as (
    select all_rows.*, project, started_at
    from all_rows join runs using (run_key)
    where all_rows.company is not distinct from $company and all_rows.department is not distinct from $department
),

page as (
    from in_scope
    qualify row_number() over (partition by is_counterexample order by started_at desc, run_key) - $offset
        between 1 and coalesce($limit, count(*) over ())
),

page_calls as (from calls semi join page using (run_key)),

-- The commands and tool calls of a procedure's episode, from its first step on.
episode_calls as (
    select
        run_key, is_counterexample,
        min({'call_index': calls.call_index, 'tool': tool, 'line': calls.source_line, 'command': command}, 200) as calls
    from page
    join episodes using (run_key)
    join page_calls as calls using (run_key)
    where $is_procedure and role in ('shell', 'other')
        and page.call_index >= first_call_index and calls.call_index >= page.call_index
        and calls.call_index < first_call_index + call_count
    group by run_key, is_counterexample
)

select
    (select count(*) from in_scope where not is_counterexample) as supporting_count,
    (select count(*) from in_scope where is_counterexample) as counterexample_count,
    page.is_counterexample, page.run_key, page.run_id, page.project, page.started_at,
    page.source_file, page.source_line, page.call_index, calls.tool, cause,
    if(
        recovery.call_index is not null,
        {'call_index': recovery.call_index, 'tool': recovery.tool, 'line': recovery.source_line, 'command': null},
        null
    ) as recovery,
    coalesce(episode_calls.calls, []) as episode_calls
from page
left join page_calls as calls using (run_key, call_index)
left join (from failures semi join page using (run_key)) using (run_key, call_index)
left join page_calls as recovery on (recovery.run_key, recovery.call_index) = (page.run_key, recovery_call_index)
left join episode_calls
    on (episode_calls.run_key, episode_calls.is_counterexample) = (page.run_key, page.is_counterexample)
order by page.is_counterexample, page.started_at desc, page.run_key;
