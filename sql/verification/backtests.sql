-- One row per claim that has trials. Counts are independent occurrences.
-- `cells` counts compliant failures, compliant successes, noncompliant failures and noncompliant successes.
with cells as (
    select
        claim_no, occurrence_key, is_held_out, is_compliant,
        -- An occurrence counts once on each side, by the majority of its trials. A tie speaks for the claim.
        if(is_compliant, avg(is_success::integer) >= 0.5, avg(is_success::integer) > 0.5) as is_success,
        avg((not claim_trials.is_success)::integer) as failure_rate,
        avg(is_counterexample::integer) > 0.5 as is_counterexample,
        max(started_at) filter (is_dated) as last_at
    from claim_trials
    group by claim_no, occurrence_key, is_held_out, is_compliant
),

totals as (
    select
        claim_no,
        count(distinct occurrence_key) filter (is_counterexample) as counterexample_count,
        count(distinct occurrence_key) filter (is_compliant = is_success) as agreement_count,
        [
            count(*) filter (is_compliant and not is_success), count(*) filter (is_compliant and is_success),
            count(*) filter (not is_compliant and not is_success), count(*) filter (not is_compliant and is_success)
        ] as cells,
        coalesce(avg(failure_rate) filter (is_compliant), 0) as compliant_failure_rate,
        coalesce(avg(failure_rate) filter (not is_compliant), 0) as noncompliant_failure_rate,
        avg(failure_rate) filter (is_held_out and not is_compliant)
            - avg(failure_rate) filter (is_held_out and is_compliant) as held_out_effect,
        arg_max(is_counterexample, (last_at, occurrence_key), $newest_count)
            filter (is_compliant and last_at is not null) as newest_compliant,
        arg_max(is_counterexample, (last_at, occurrence_key), $newest_count)
            filter (not is_compliant and last_at is not null) as newest_noncompliant
    from cells
    group by claim_no
),

calls as (
    select
        claim_no,
        max(started_at) filter (is_confirmation and is_dated) as last_confirmed_at,
        list((version_key, call_index, line)) filter (is_support) as evidence,
        list((version_key, call_index, line)) filter (is_counterexample) as counterexamples
    from claim_trials
    group by claim_no
)

select
    claim_no, counterexample_count, agreement_count, last_confirmed_at, cells,
    compliant_failure_rate, noncompliant_failure_rate, held_out_effect,
    coalesce(list_sum(newest_compliant), 0)::integer as newest_failure_count,
    coalesce(list_sum(newest_noncompliant), 0)::integer as newest_exception_count,
    coalesce(evidence, []) as evidence,
    coalesce(counterexamples, []) as counterexamples
from totals join calls using (claim_no);
