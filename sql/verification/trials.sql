-- One row per claim and trial inside the claim's scope and window. Calls that a fork only repeats are left out.
create or replace temp table claim_trials as
with claims as (
    select claim.*
    from unnest($claims::json::struct(
        claim_no integer, scope_key bigint, project varchar, is_observation boolean, is_necessary boolean,
        has_alternative boolean
    )[]) as claims (claim)
),

-- Materialized, or the planner would pair every claim with every run of its scope.
run_trials as materialized (
    select offered_trials.*, scope_key, project, occurrence_key, started_at, is_dated
    from offered_trials join window_runs using (version_key)
)

select
    claim_no, version_key, call_index, line, occurrence_key, started_at, is_dated, is_compliant, is_success,
    if(is_observation, is_compliant and is_success, not is_compliant and not is_success) as is_support,
    if(is_compliant, not is_success, is_success and is_necessary) as is_counterexample,
    if(has_alternative, is_compliant and is_success, not is_success) as is_confirmation,
    is_held_out(occurrence_key) as is_held_out
from run_trials
join claims using (claim_no, scope_key)
anti join copied_calls using (version_key, call_index)
where (claims.project is null or claims.project = run_trials.project)
-- What worked before it first failed, such as a command that has been replaced, says nothing against the claim.
qualify is_observation or is_compliant or not is_dated
    or started_at >= min(started_at) filter (not is_success) over (partition by claim_no);
