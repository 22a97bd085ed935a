-- One row per shell workflow and keyword that three of its occurrences share, with the counts that test their association.
with requests as (select scope_key, project, keywords from good_episodes where len(keywords) > 0),

totals as (select scope_key, project, count(*) as request_count from requests group by all),

keyword_totals as (
    select scope_key, project, keyword, count(*) as keyword_count
    from (select scope_key, project, unnest(keywords) as keyword from requests)
    group by all
),

instances as (
    select *, count(*) over (partition by workflow_no) as instance_count
    from workflow_instances
    where is_shell and len(keywords) > 0
),

shared as (
    select workflow_no, scope_key, project, instance_count, keyword, count(*) as hit_count
    from (select * exclude (keywords), unnest(keywords) as keyword from instances)
    group by workflow_no, scope_key, project, instance_count, keyword
    having count(distinct occurrence_key) >= 3
)

select workflow_no, keyword, hit_count, instance_count, keyword_count, request_count
from shared join keyword_totals using (scope_key, project, keyword) join totals using (scope_key, project)
order by workflow_no, keyword;
