-- One row: what the last sweep found in its window.
select
    (select count(*) from window_runs) as window_runs,
    (select count(*) from current_runs) as all_runs,
    (select coalesce(sum(call_count), 0) from window_runs) as calls,
    (select count(*) from failure_facts semi join window_runs using (version_key) anti join copied_calls using (version_key, call_index)) as failures,
    count(*) as patterns,
    count(held_back_reason) as held_back,
    coalesce(list(title order by support desc, title) filter (is_for_operator), []) as for_operator
from swept_patterns;
