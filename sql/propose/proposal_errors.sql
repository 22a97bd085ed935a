-- One row per proposal and error among the failures that it has rested on, as the stored facts describe them now.
-- A new reader can renumber calls, so the line identifies a call where the log gives one.
-- `causes` lists only those that today's code and settings may not have classified.
with failures as (
    select
        proposal_id, company, department, tool, signature, subject, program, cause,
        is_gone or reading_key != (select arg_max(reading_key, file_key) from log_files) as is_stale
    from evidence_failures as evidence
    join current_runs using (run_key)
    join run_versions using (version_key)
    join log_files using (file_key)
    join failure_facts as facts
        on facts.version_key = current_runs.version_key
        and case when facts.call_index is null then -1 when facts.line = 0 then -2 - facts.call_index else facts.line end
        = case when evidence.call_index is null then -1 when evidence.line = 0 then -2 - evidence.call_index else evidence.line end
    qualify 1 = row_number() over (
        partition by proposal_id, run_key, evidence.call_index, evidence.line
        order by abs(facts.call_index - evidence.call_index), facts.call_index
    )
)

select
    proposal_id, company, department, tool, signature, subject, program,
    coalesce(list_sort(list(distinct cause) filter (is_stale)), [])[:$max_causes] as causes
from failures
group by all
order by all;
