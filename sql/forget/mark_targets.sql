-- Prevents the targets from being stored again, and prepares for ingest/choose_versions.
insert into forgotten
(
    select key, null from target_keys
    union
    select $target_key::bigint, null where $target_key is not null
    union
    select null, $source_path::varchar where $source_path is not null
)
except from forgotten;

-- Files that were joined with a removed file are read again without it.
update log_files set reading_key = 0
where file_key in (select file_key from joined_files semi join dropped_versions using (version_key));

delete from reject_facts where file_key in (from target_files);

delete from evidence_history where (proposal_id, run_key) in (from target_history);

update log_files set is_newest = false where file_key in (from target_files);

update progress set revision = revision + 1;

create or replace temp table touched_joins (join_key bigint);

-- A model's refused cards and objections name no runs, and may quote a forgotten one.
delete from curation_records where record_type in ('refusal', 'objection');
