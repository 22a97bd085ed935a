-- One row: the first unused file key.
select coalesce(max(file_key), 0) + 1 from log_files;
