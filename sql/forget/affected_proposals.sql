-- One row per proposal that a target run has ever supported, with the independent occurrences that remain.
with remaining as (
    select proposal_id, count(distinct coalesce(task_key, parent_key, run_key)) as support
    from evidence_runs
    anti join removed_runs using (run_key)
    join run_facts using (run_key)
    group by proposal_id
)

select distinct proposal_id, coalesce(support, 0) as support
from target_history left join remaining using (proposal_id);
