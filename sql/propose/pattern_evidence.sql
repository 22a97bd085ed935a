-- One row per pattern in $pattern_nos that has evidence: its size, and what it shares with each earlier proposal.
-- Run propose/proposal_evidence first.
with errors as (
    select error.*
    from unnest($errors::json::struct(
        proposal_id varchar, tool varchar, signature varchar, subject varchar, program varchar
    )[]) as errors (error)
),

runs as (from pattern_runs where pattern_no in (select unnest($pattern_nos::json::integer[]))),

failures as (
    select pattern_no, tool, signature, subject, program, count(distinct run_key) as run_count
    from pattern_failures semi join runs using (pattern_no)
    group by all
),

shared_runs as (
    select pattern_no, map(list(proposal_id), list(run_count)) as shared_run_counts
    from (select pattern_no, proposal_id, count(*) as run_count from runs join proposal_runs using (run_key) group by all)
    group by pattern_no
),

matching_failures as (
    select distinct proposal_id, failures.*
    from failures join errors using (signature)
    where (failures.tool, failures.subject) is not distinct from (errors.tool, errors.subject)
        and coalesce(failures.program = errors.program, true)
),

shared_errors as (
    select pattern_no, map(list(proposal_id), list(run_count / total_count)) as error_shares
    from (select pattern_no, proposal_id, sum(run_count) as run_count from matching_failures group by all)
    join (select pattern_no, sum(run_count) as total_count from failures group by all) using (pattern_no)
    group by pattern_no
),

projects as (
    select pattern_no, map(list(project), list(support)) as support_by_project
    from (
        select pattern_no, project, count(distinct occurrence_key) as support from runs where project is not null group by all
    )
    group by pattern_no
)

select
    pattern_no,
    run_count,
    coalesce(failing_run_count, 0) as failing_run_count,
    pattern_no in (select pattern_no from pattern_calls where call_index is not null) as has_calls,
    coalesce(shared_run_counts, map {}) as shared_run_counts,
    coalesce(error_shares, map {}) as error_shares,
    coalesce(support_by_project, map {}) as support_by_project
from (select pattern_no, count(*) as run_count from runs group by pattern_no)
left join (select pattern_no, count(distinct run_key) as failing_run_count from pattern_failures group by all) using (pattern_no)
left join shared_runs using (pattern_no)
left join shared_errors using (pattern_no)
left join projects using (pattern_no);
