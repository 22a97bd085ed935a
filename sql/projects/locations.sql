-- One row per company, working directory and combination of remotes among the runs whose log names no project.
create or replace temp view located_runs as
select repository_facts.*, company, coalesce(started_at, first_file_at) as started_at
from repository_facts join chosen_runs using (version_key);

select
    company,
    directory_key,
    origin_key,
    link_key,
    min(origin) as origin,
    min(link) as link,
    min(directory_name) as directory_name,
    min(parent_name) as parent_name,
    min(portable_key) as portable_key,
    max(ancestor_keys) as ancestor_keys,
    list_sort(list_distinct(flatten(list(distinct worktree_keys)))) as worktree_keys,
    bool_or(is_root) as is_root,
    bool_or(is_repository) as is_repository,
    bool_or(is_external) as is_external,
    count(*) as run_count,
    min(started_at) as first_run_at
from located_runs
group by company, directory_key, origin_key, link_key
order by company, first_run_at, directory_key, origin_key, link_key;
