-- One row per pattern and failure in its evidence. A reference to a whole run stands for its watched failures.
create or replace temp table pattern_failures as
with watched as (
    select watch.*
    from unnest($watched::json::struct(pattern_no integer, signature varchar)[]) as watches (watch)
),

calls as (select pattern_no, run_key, version_key, call_index from pattern_calls join window_runs using (run_key))

select pattern_no, run_key, call_index, line, tool, signature, subject, program
from calls join failure_facts using (version_key, call_index)
union
select pattern_no, run_key, failure_facts.call_index, line, tool, signature, subject, program
from calls join failure_facts using (version_key) semi join watched using (pattern_no, signature)
where calls.call_index is null;
