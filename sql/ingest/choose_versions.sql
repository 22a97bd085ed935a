-- Chooses the version of each run that counts, and lists the versions that are no longer needed.
-- An earlier join is outdated, unless it holds the facts of a file that is gone.
insert into dropped_versions
select version_key
from run_versions as joined
semi join touched_joins using (join_key)
where is_joined and version_key <= $last_old_key and not exists (
    from joined_files
    join log_files using (file_key)
    join run_versions as fragment using (file_key)
    where joined_files.version_key = joined.version_key and fragment.join_key = joined.join_key
        and log_files.is_gone and not fragment.is_joined and fragment.version_key not in (from dropped_versions)
);

create or replace temp view kept_versions as
select
    version_key, file_key, join_key, is_joined, run_key, digest, ended_at, event_count, is_gone, path, modified_at,
    source_line, is_fragment, outcome, started_at, content_hash, reading_key
from run_versions
anti join dropped_versions using (version_key)
join run_facts using (version_key)
join log_files using (file_key);

-- A moved log would otherwise be stored once per path. Digests are comparable only under the same `reading_key`.
insert into dropped_versions
select version_key
from kept_versions as gone
where is_gone and exists (
    from kept_versions as present
    where not present.is_gone and present.run_key = gone.run_key and (
        present.digest = gone.digest or present.content_hash = gone.content_hash
        or present.reading_key != gone.reading_key and present.started_at = gone.started_at and present.ended_at = gone.ended_at
    )
);

create or replace temp table choices as
with absorbed as (
    select join_key, joined_files.file_key
    from joined_files join kept_versions using (version_key)
),

-- The most complete version of each run that spans files.
whole as (
    from kept_versions where join_key is null
    union all
    from kept_versions
    where join_key is not null and (is_joined or not exists (
        from absorbed where absorbed.join_key = kept_versions.join_key and absorbed.file_key = kept_versions.file_key
    ))
    qualify 1 = row_number() over (
        partition by join_key order by event_count desc, ended_at desc nulls last, is_gone, is_joined desc, digest, path
    )
),

runs as (
    select run_key, count(*) as version_count, any_value(version_key) as any_key, min(modified_at) as first_modified_at
    from whole
    where not is_fragment
    group by run_key
),

-- Identical copies share the recency of the newest, so that the path alone decides between them.
candidates as (
    select *, max((not is_gone, modified_at, source_line)) over (partition by run_key, digest) as recency
    from whole semi join (from runs where version_count > 1) using (run_key)
    where not is_fragment
),

best as (
    select run_key, version_key
    from candidates
    qualify 1 = row_number() over (
        partition by run_key
        order by ended_at desc nulls last, event_count desc, outcome = 'unknown', recency desc, digest, is_gone, path, source_line
    )
)

select
    run_key,
    coalesce(best.version_key, any_key) as chosen_key,
    coalesce(first_file_at, first_modified_at) as first_file_at,
    chosen_versions.chosen_key as earlier_key
from runs left join best using (run_key) left join chosen_versions using (run_key);

-- Evidence survives a run that merely grew, or that newer code read from the same bytes.
create or replace temp table rewritten_runs as
with states as (
    select version_key, digest, event_count, failure_count, outcome, content_hash, reading_key
    from run_facts join run_versions using (version_key) join log_files using (file_key)
)

select run_key
from choices
join states as was on was.version_key = earlier_key
join states as now on now.version_key = chosen_key
where chosen_key != earlier_key and was.digest != now.digest and was.content_hash is distinct from now.content_hash
    and was.reading_key = now.reading_key
    and not (
        now.event_count > was.event_count and now.failure_count >= was.failure_count
        and was.outcome in ('unknown', now.outcome)
    )
union all
select run_key from chosen_versions anti join choices using (run_key);

insert into shaken_proposals select distinct proposal_id from evidence_runs semi join rewritten_runs using (run_key);

delete from evidence_runs where run_key in (from rewritten_runs);
delete from evidence_failures where run_key in (from rewritten_runs);
delete from counterexample_runs where run_key in (from rewritten_runs);

create or replace table chosen_versions as select run_key, chosen_key, first_file_at from choices;

delete from log_files
where not is_newest and file_key not in (select file_key from run_versions anti join dropped_versions using (version_key));
