-- One row per log file, as last read.
create table snapshot.files as
select
    source_file,
    source_label as source_path,
    format,
    size_bytes,
    modified_at,
    read_at,
    run_count,
    reject_count,
    skipped_reason,
    is_gone
from log_files
join file_labels using (file_key)
where is_newest;

comment on table snapshot.files is 'One row per log file, as last read.';
comment on column snapshot.files.source_file is 'Its path or URL, with home directories and addresses redacted.';
comment on column snapshot.files.source_path is 'The source that it was found in.';
comment on column snapshot.files.format is 'The log format recognised in it.';
comment on column snapshot.files.size_bytes is 'Its size.';
comment on column snapshot.files.modified_at is 'When it was last changed, in UTC.';
comment on column snapshot.files.read_at is 'When it was read, in UTC.';
comment on column snapshot.files.run_count is 'Runs, or parts of runs, read from it.';
comment on column snapshot.files.reject_count is 'Its rows in `rejects`.';
comment on column snapshot.files.skipped_reason is 'Why it holds no log, if it holds none.';
comment on column snapshot.files.is_gone is 'Whether it has since been deleted. Its runs are kept.';
