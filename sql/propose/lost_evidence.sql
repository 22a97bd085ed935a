-- One row per proposal that lost evidence: the independent occurrences that it has left.
select proposal_id, count(distinct occurrence_key) as support
from shaken_proposals
left join evidence_runs using (proposal_id)
left join current_runs using (run_key)
group by proposal_id;
