-- The working tables of one load.
create or replace temp table changed_files as
select file.*
from unnest($files::json::struct(
    file_key bigint, prior_key bigint, path varchar, source_path varchar, source_name varchar, size_bytes bigint,
    modified_at timestamp, stamp varchar, reading_key bigint, state_key bigint
)[]) as files (file);

create or replace temp table read_segments (
    entry_key bigint, file_key bigint, content_hash varchar, format varchar, skipped_reason varchar, is_unchanged boolean,
    has_forgotten_runs boolean
);

create or replace temp table new_forgotten_keys (entry_key bigint, key bigint);
