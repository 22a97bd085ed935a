-- Adds the current evidence to `evidence_history`.
insert into evidence_history
select distinct proposal_id, run_key, name_key, user_key, path
from evidence_runs
anti join evidence_history using (proposal_id, run_key)
join run_facts using (run_key)
join run_versions using (version_key)
join log_files using (file_key);
