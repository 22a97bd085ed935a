-- One row: what was read from the files that have these keys or later ones.
with files as (select *, sum(size_bytes) over () as all_bytes from log_files where file_key >= $first_file_key),

versions as (
    select version_key, join_key, run_key, digest, format
    from run_versions join run_facts using (version_key) join files using (file_key)
    where not is_fragment
),

-- Tracing libraries record no content unless they are told to.
without_results as (
    select format, count(*) as calls
    from call_facts join versions using (version_key)
    group by format
    having max(text_chars) = 0 and count(*) >= 10
)

select
    count(*) as files_read,
    count(skipped_reason) as files_skipped,
    coalesce(sum(reject_count), 0) as rejects,
    (select count(distinct coalesce(join_key, run_key)) from versions) as runs_read,
    (select count(distinct digest) - count(distinct run_key) from versions where join_key is null) as runs_replaced,
    (select coalesce(sum(calls), 0) from without_results) as calls_without_results,
    coalesce(list_sort(list(distinct format) filter (format is not null)), []) as formats,
    (
        select min({'path': path, 'line': source_line, 'reason': reason}, 3) from reject_facts join files using (file_key)
    ) as first_rejects,
    -- Most log directories hold a few small non-log files, which are not reported.
    min({'path': path, 'reason': skipped_reason}, 3)
        filter (skipped_reason is not null and size_bytes * 100 > all_bytes) as first_skipped
from files;
