-- One row per file that concerns a visitor, as `own_files`; returns one row of totals.
-- A file with no run has no scope, so it counts for everyone who has runs in its source.
create temp table own_files as
with owners as (
    select source_file, bool_or(is_selected(company, department)) as is_partly_own, bool_and(is_selected(company, department)) as is_all_own
    from (select distinct source_file, company, department from runs)
    group by source_file
),

shares as (
    select
        source_file,
        reject_count,
        skipped_reason,
        coalesce(is_partly_own, bool_or(is_partly_own) over source, true) as is_partly_own,
        coalesce(is_all_own, bool_and(is_all_own) over source, false) as is_all_own
    from files left join owners using (source_file)
    where not is_gone
    window source as (partition by source_path)
)

select source_file, reject_count, skipped_reason, is_all_own from shares where is_partly_own;

select count(*) as file_count, coalesce(sum(reject_count), 0) as reject_count, count(skipped_reason) as skipped_count
from own_files;
