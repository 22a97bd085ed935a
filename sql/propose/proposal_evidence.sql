-- One row per proposal with evidence. A readable run is in the window and its log still exists.
create or replace temp table proposal_runs as
select proposal_id, run_key, bool_or(has_failure) as has_failure
from (
    select proposal_id, run_key, false as has_failure from evidence_runs
    union all
    select proposal_id, run_key, true from evidence_failures
)
group by all;

select
    proposal_id,
    count(*) as run_count,
    count(*) filter (has_failure) as failing_run_count,
    count(*) filter (is_in_window and not is_gone) as readable_run_count
from proposal_runs
join current_runs using (run_key)
join run_versions using (version_key)
join log_files using (file_key)
group by proposal_id;
