-- One row per stored file path or source path.
select path from log_files union select source_path from log_files;
