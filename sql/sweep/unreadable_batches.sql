-- One row per source whose files from $first_file_key on have content but no run.
select source_path, count(*) filter (size_bytes > 0) as file_count
from log_files
where file_key >= $first_file_key
group by source_path
having sum(run_count) = 0 and file_count > 0;
