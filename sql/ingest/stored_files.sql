-- One row per path that has been read.
select file_key, path, source_path, stamp, reading_key, content_hash, is_gone
from log_files
where is_newest;
