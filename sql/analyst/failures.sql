-- One row per call or run that really failed. Calls that a fork or a resume only repeats are left out.
create table snapshot.failures as
with waste as (
    select
        version_key,
        failure_index as call_index,
        sum(cost_usd)::double as est_cost_usd,
        sum(active_ms)::bigint as wasted_ms
    from wasted_calls
    where failure_index is not null
    group by version_key, failure_index
),

cards as (
    select run_key as card_run_key, coalesce(call_index, -1) as card_call_index, list_sort(list(distinct proposal_id)) as proposal_ids
    from evidence_failures semi join (from evidence_runs where not is_private) using (proposal_id, run_key)
    group by all
)

select
    hex_key(run_key) as run_key,
    run_id,
    company,
    department,
    project,
    agent,
    model,
    started_at,
    call_index,
    tool,
    program,
    error_type_id,
    family,
    subject,
    cause,
    signature,
    reason || '; ' || joining_reason as grouping_reason,
    is_routine,
    is_transient,
    est_cost_usd,
    wasted_ms,
    coalesce(proposal_ids, []) as proposal_ids
from typed_failures
left join waste using (version_key, call_index)
left join cards on card_run_key = typed_failures.run_key and card_call_index = coalesce(call_index, -1);

comment on table snapshot.failures is 'One row per call or run that really failed, flagged by the harness or not.';
comment on column snapshot.failures.run_key is 'The run; join on this.';
comment on column snapshot.failures.run_id is 'The run''s id as logged.';
comment on column snapshot.failures.company is 'The run''s company.';
comment on column snapshot.failures.department is 'The run''s department.';
comment on column snapshot.failures.project is 'The run''s project.';
comment on column snapshot.failures.agent is 'The run''s agent.';
comment on column snapshot.failures.model is 'The run''s model.';
comment on column snapshot.failures.started_at is 'When the run started, in UTC.';
comment on column snapshot.failures.call_index is 'The call''s index in its run, from 0; null for the failure of a run.';
comment on column snapshot.failures.tool is 'The tool that was called; null for the failure of a run.';
comment on column snapshot.failures.program is 'The shell program that failed, where that is clear.';
comment on column snapshot.failures.error_type_id is 'Its row in error_types.';
comment on column snapshot.failures.family is 'The known kind of failure that it is, such as missing-program; null if none.';
comment on column snapshot.failures.subject is 'The program, module, table, column, tool, argument, lint rule or repository path concerned.';
comment on column snapshot.failures.cause is 'The line that says why it failed, redacted and with its values masked.';
comment on column snapshot.failures.signature is 'What it was grouped by: a known message''s name, or the cause under the fixed masks.';
comment on column snapshot.failures.grouping_reason is 'How the cause was found, and why its signature joined the error type.';
comment on column snapshot.failures.is_routine is 'Whether it is ordinary work, such as a red test or a compile error.';
comment on column snapshot.failures.is_transient is 'Whether a retry may succeed: a timeout, a rate limit, a server or network error.';
comment on column snapshot.failures.est_cost_usd is 'The cost of the call and its retry; null for the failure of a run, or if unknown.';
comment on column snapshot.failures.wasted_ms is 'The time of the call and its retry; null for the failure of a run, or if unknown.';
comment on column snapshot.failures.proposal_ids is 'The proposals that have it as evidence.';
