-- One row per stored run that a remembered claim cites.
select hex_key(run_key) as run_key, version_key, digest, event_count, content_hash
from (select version_key, run_key from current_runs)
join (select version_key, digest, event_count from run_facts) using (version_key)
join run_versions using (version_key)
join log_files using (file_key)
where hex_key(run_key) in (select unnest($run_keys::json::varchar[]));
