-- One row per path that the warehouse knows, with each source that it was read through.
select path, source_path, source_name from log_files
union
select path, null, null from evidence_history;
