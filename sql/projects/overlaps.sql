-- One row per pair of checkouts whose runs share enough files or commits to be in one repository.
-- A checkout is a directory and its origin, if known.
with items as (
    select distinct company, directory_key, origin_key, ancestor_keys[1] as parent_key, item.*
    from (
        select *, unnest(
            list_transform(file_keys, lambda key: {'item_key': key, 'is_commit': false})
            || list_transform(commit_keys, lambda key: {'item_key': key, 'is_commit': true})
        ) as item
        from located_runs
    )
),

sized as (
    select *, count(*) filter (not is_commit) over (partition by company, directory_key, origin_key) as file_count
    from items
),

-- Comparing with only the largest checkouts that have an item keeps the join linear.
largest as (
    from sized
    qualify row_number() over (
        partition by company, item_key, is_commit order by file_count desc, directory_key, origin_key
    ) <= 8
),

pairs as (
    select
        own.company,
        own.directory_key,
        own.origin_key,
        other.directory_key as other_directory_key,
        other.origin_key as other_origin_key,
        own.parent_key is not distinct from other.parent_key as is_sibling,
        least(own.file_count, other.file_count) as smaller_file_count,
        count(*) filter (own.is_commit) as shared_commit_count,
        count(*) filter (not own.is_commit) as shared_file_count
    from sized as own
    join largest as other
        on own.company is not distinct from other.company
        and own.item_key = other.item_key
        and own.is_commit = other.is_commit
    where own.directory_key != other.directory_key or own.origin_key is distinct from other.origin_key
    group by all
)

select company, directory_key, origin_key, other_directory_key, other_origin_key
from pairs
where shared_commit_count >= 2
    or (is_sibling and shared_file_count >= greatest(3, smaller_file_count / 3))
    or shared_file_count >= greatest(5, smaller_file_count / 2)
order by all;
