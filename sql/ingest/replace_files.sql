-- Replaces the prior states of the files just read, and lists the run versions that are dropped with them.
create or replace temp table read_files as
with segments as (
    select
        file_key,
        case when count(content_hash) = count(*) then min(content_hash) end as content_hash,
        min(format) as format,
        case when count(skipped_reason) = count(*) then min(skipped_reason) end as skipped_reason,
        bool_and(is_unchanged) as is_unchanged,
        bool_or(has_forgotten_runs) as has_forgotten_runs
    from read_segments
    group by file_key
),

runs as (select file_key, count(*) as run_count from run_versions where version_key > $last_old_key group by file_key),

rejects as (select file_key, count(*) as reject_count from reject_facts group by file_key)

select
    changed_files.*,
    segments.* exclude (file_key),
    coalesce(run_count, 0) as run_count,
    coalesce(reject_count, 0) as reject_count,
    has_forgotten_runs and run_count is null as is_forgotten
from changed_files
join segments using (file_key)
left join runs using (file_key)
left join rejects using (file_key);

update log_files set stamp = read_files.stamp, source_path = read_files.source_path
from read_files
where log_files.file_key = read_files.prior_key and read_files.is_unchanged;

create or replace temp view new_files as from read_files where not is_unchanged;

-- A run that was read again replaces its prior version, unless rotation cut off the start of a longer one.
-- A run that is missing is dropped only if the file was edited: it starts with the same run, at least half of its runs
-- remain, and it has no new rejects. Otherwise the file was rotated, trimmed or damaged.
create or replace temp table dropped_versions as
with reread as (
    select file_key, name_key, record_key, digest, started_at, event_count
    from run_versions join run_facts using (version_key)
    where version_key > $last_old_key and file_key in (select file_key from new_files where prior_key is not null)
),

prior_versions as (
    select
        version_key,
        new_files.file_key,
        run_facts.source_line,
        count(reread.name_key) > 0 as is_reread,
        coalesce(bool_or(reread.digest = run_facts.digest), false) as is_identical,
        coalesce(
            bool_and(join_key is not null and reread.started_at > run_facts.started_at and reread.event_count < run_facts.event_count),
            false
        ) as is_truncated,
        new_files.reject_count > prior.reject_count as has_new_rejects,
        new_files.content_hash = prior.content_hash as is_same_content
    from new_files
    join log_files as prior on prior.file_key = new_files.prior_key
    join run_versions on run_versions.file_key = prior.file_key and not is_joined
    join run_facts using (version_key)
    left join reread on reread.file_key = new_files.file_key and reread.name_key = run_facts.name_key
        and reread.record_key = coalesce(run_versions.record_key, reread.record_key)
    group by all
)

select version_key
from prior_versions
window file as (partition by file_key)
qualify (is_reread and (is_same_content or not is_truncated)) or (
    not is_reread and not has_new_rejects
    and (is_same_content or (arg_min(is_identical, (source_line, version_key)) over file and avg(is_reread::integer) over file >= 0.5))
);

delete from reject_facts
where file_key in (select prior_key from new_files union all select file_key from new_files where is_forgotten);

update log_files set is_gone = true, is_newest = false where file_key in (select prior_key from new_files);

insert into log_files
select
    file_key, path, source_path, size_bytes, modified_at, case when content_hash is not null then stamp end, reading_key,
    content_hash, format, skipped_reason, run_count, reject_count, make_timestamp(epoch_us(now())), false, true,
    source_name
from new_files
where not is_forgotten;

-- The path of a file that holds only forgotten runs may name their user, so only a hash is stored.
insert into forgotten (key) select state_key from new_files where is_forgotten and content_hash is not null;

create or replace temp table touched_joins as
select distinct join_key
from run_versions
where join_key is not null and (version_key > $last_old_key or version_key in (from dropped_versions));

update progress set revision = revision + 1 where exists (from new_files);
