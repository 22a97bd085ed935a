-- One row per claim and run with a known outcome that saw the state. It complies if it did not make the change.
create or replace temp table found_trials as
with states as (
    select state.*
    from unnest($states::json::struct(
        claim_no integer, scope_key bigint, step varchar, key varchar, value varchar
    )[]) as states (state)
),

actions as (
    select scope_key, version_key, outcome, call_index, line, step, unnest(features) as feature
    from action_facts join window_runs using (version_key)
    where outcome != 'unknown' and status = 'ok' and scope_key in (select scope_key from states)
),

calls as (
    select claim_no, version_key, outcome, call_index, line, feature.kind = 'field' as is_change
    from actions join states using (scope_key)
    where feature.value = states.value and case feature.kind
        when 'result' then actions.step || '.' || feature.name = states.key
        when 'field' then (actions.step, feature.key) = (states.step, states.key)
    end
)

select claim_no, version_key, call_index, line, not is_change as is_compliant, outcome = 'success' as is_success
from calls
qualify row_number() over (partition by claim_no, version_key order by is_change desc, call_index) = 1;
