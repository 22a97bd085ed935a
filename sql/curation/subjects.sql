-- One row per project, or per agent of runs with no project, that can have a pack; the most costly first.
create or replace temp view curation_runs as
select
    window_runs.* replace (if(window_runs.project is null, window_runs.agent, null) as agent),
    digest, event_count, content_hash
from window_runs
join run_facts using (version_key)
join run_versions using (version_key)
join log_files using (file_key)
where not is_gone;

select company, department, project, agent, any_value(scope_key) as scope_key, list(digest) as digests
from curation_runs
group by company, department, project, agent
having count(distinct occurrence_key) >= 3
order by sum(cost_usd) desc nulls last, count(*) desc, company, department, project, agent;
