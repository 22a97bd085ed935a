-- One row per source, log format and part of a run: how many of the newest runs lack it, and how many had it before.
-- Sub-agents are left out, as many have no calls or no turns by nature.
-- So are the turns of undated runs: a stream of an agent's output has neither times nor its prompt.
with runs as (
    select source_path, format, file_key, started_at, coalesce(started_at, modified_at) as seen_at, call_count, turn_count
    from run_facts
    join chosen_versions on chosen_key = version_key
    join run_versions using (version_key)
    join log_files using (file_key)
    where parent_key is null
),

parts as (
    select *, 'tool calls' as part, call_count > 0 as is_present from runs
    union all
    select *, 'user turns', turn_count > 0 from runs where started_at is not null
),

last_seen as (select source_path, format, part, max(seen_at) filter (is_present) as last_at from parts group by all)

select
    source_path,
    format,
    part,
    max(seen_at) as newest_at,
    max(file_key) as last_file_key,
    count(*) filter (seen_at > last_at) as missing_count,
    count(*) filter (seen_at <= last_at) as earlier_count,
    count(*) filter (is_present) as present_count
from parts join last_seen using (source_path, format, part)
group by source_path, format, part
order by source_path, format, part;
