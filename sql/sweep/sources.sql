-- One row per source that has ever had a file: what it holds now.
select
    source_path,
    coalesce(sum(run_count), 0) as runs_ever,
    coalesce(sum(run_count) filter (not is_gone), 0) as runs_now,
    count(*) filter (not is_gone and size_bytes > 0) as files_now,
    min(path || ': ' || coalesce(reason, skipped_reason)) filter (not is_gone and size_bytes > 0) as first_error
from log_files
left join (
    select file_key, arg_min(case when source_line > 0 then format('line {}: {}', source_line, reason) else reason end, source_line) as reason
    from reject_facts
    group by file_key
) using (file_key)
group by source_path;
