-- One row per failure, with its run and its error type. Calls that a fork or a resume only repeats are left out.
create or replace temp table typed_failures as
-- One row per distinct signature of a tool's failures in a scope. `name` is its type's template.
with types as (
    select type.*
    from unnest($types::json::struct(
        scope_key bigint, tool varchar, signature varchar, error_type_id varchar, name varchar, reason varchar
    )[]) as types (type)
)

select
    failure_facts.*,
    run_key, run_id, occurrence_key, runs.scope_key, company, department, project, agent, model, workflow,
    started_at, is_dated, is_in_window, call_count,
    types.error_type_id,
    types.name,
    types.reason as joining_reason
from failure_facts
anti join copied_calls using (version_key, call_index)
join current_runs as runs using (version_key)
-- A single hashed key stops the planner from joining on the signature before the scope.
join types
    on hash(types.scope_key, types.tool, types.signature)
    = hash(runs.scope_key, failure_facts.tool, failure_facts.signature);
