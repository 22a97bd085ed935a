-- One row per claim and run of one of its checks. A check that reports findings has run; one that could not start has failed.
-- A sandbox or an outage says nothing about the command.
create or replace temp table found_trials as
select distinct
    claim_no, version_key, call_index, check_actions.line, true as is_compliant,
    status != 'failed' or coalesce(family, '') in ('lint-rule', 'format-check') as is_success
from check_actions
left join failure_facts using (version_key, call_index)
join (
    select claimed.*
    from unnest($checks::json::struct(
        claim_no integer, scope_key bigint, project varchar, directory varchar, step varchar, launcher varchar
    )[]) as checks (claimed)
) using (scope_key, project, directory, step)
where starts_with(command, launcher) and family is distinct from 'sandbox-denied' and is_transient is not true;
