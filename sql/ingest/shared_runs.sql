-- One row per set of files that share runs, of which at least one file has changed.
with holders as (
    select distinct join_key, name_key, path, file_key, size_bytes
    from run_versions
    semi join touched_joins using (join_key)
    join run_facts using (version_key)
    join log_files using (file_key)
    where not is_joined and not is_gone
),

shared as (
    select join_key, min(name_key) as name_key, list(path order by path) as paths, list(file_key order by path) as file_keys, sum(size_bytes) as size
    from holders
    where join_key in (select join_key from holders group by join_key having count(*) > 1)
    group by join_key
)

select paths, file_keys, size, list(join_key) as join_keys, list(name_key) as name_keys
from shared
group by all
order by paths;
