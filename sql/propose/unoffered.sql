-- One row per proposal with evidence that this sweep's detectors did not offer.
select
    proposal_id,
    count(distinct occurrence_key) as support,
    count(version_key) < count(*) as has_expired_runs
from evidence_runs
anti join found_patterns using (proposal_id)
left join window_runs using (run_key)
group by proposal_id;
