-- Stores the evidence of this sweep's proposals. Inside the window it replaces the earlier; a backfill only adds.
create or replace temp table found_proposals as
select pattern_no, proposal_id, "user" is not null as is_private from found_patterns where proposal_id is not null;

delete from evidence_runs
where not $is_backfill and proposal_id in (select proposal_id from found_proposals) and run_key in (select run_key from window_runs);

insert into evidence_runs by name
select proposal_id, run_key, unnest(min({'call_index': call_index, 'line': line})), bool_or(is_private) as is_private
from pattern_calls join found_proposals using (pattern_no) anti join evidence_runs using (proposal_id, run_key)
group by proposal_id, run_key;

-- Counterexamples are counted in the window alone, so none outside it is kept.
delete from counterexample_runs where not $is_backfill and proposal_id in (select proposal_id from found_proposals);

insert into counterexample_runs by name
select proposal_id, run_key, unnest(min({'call_index': call_index, 'line': line}))
from pattern_counterexamples join found_proposals using (pattern_no) anti join counterexample_runs using (proposal_id, run_key)
where not is_private
group by proposal_id, run_key;

insert into evidence_failures
select proposal_id, run_key, call_index, line from pattern_failures join found_proposals using (pattern_no)
except
from evidence_failures;
