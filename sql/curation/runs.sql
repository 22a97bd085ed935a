-- One row per run that a pack reads: those that no answered pack has read first, then the newest.
with read_runs as (select unnest($read_digests::json::bigint[]) as digest),

selected as (
    select *, digest not in (from read_runs) as is_new
    from curation_runs
    where (company, department, project, agent)
        is not distinct from ($company::varchar, $department::varchar, $project::varchar, $agent::varchar)
    order by is_new desc, started_at desc, run_key
    limit $max_runs
),

copies as (select version_key, list(call_index) as call_indices from copied_calls group by version_key)

select
    hex_key(run_key) as run_key, occurrence_key, started_at, outcome, source_file, source_line, digest, event_count,
    content_hash, is_new, coalesce(call_indices, []) as copied_call_indices
from selected left join copies using (version_key)
order by started_at, run_key;
