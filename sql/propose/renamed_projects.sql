-- One row per proposal whose project has had another name since the last sweep.
-- The proposal's own runs decide, since one name can split into several; failing those, all runs of the former name.
with proposals as (
    select proposal.*
    from unnest($proposals::json::struct(
        proposal_id varchar, company varchar, department varchar, project varchar
    )[]) as proposals (proposal)
),

-- A run whose log is gone may keep its former name only because it could not be read again.
runs as (
    select run_key, company, department, project, project_hash
    from current_runs
    join swept_projects using (run_key)
    join run_versions using (version_key)
    join log_files using (file_key)
    where project is not null and (not is_gone or md5(project) != project_hash)
),

changed as (from runs where project_hash in (select project_hash from runs where md5(project) != project_hash)),

votes as (
    select proposal_id, project_hash, project, company, department, true as is_own, count(*) as run_count
    from changed join evidence_runs using (run_key)
    group by all
    union all
    select null, project_hash, project, company, department, false, count(*) from changed group by all
)

select proposals.proposal_id, arg_max(votes.project, (is_own, run_count, votes.project)) as new_project
from proposals
join votes on project_hash = md5(proposals.project) and votes.company is not distinct from proposals.company
where coalesce(votes.proposal_id = proposals.proposal_id, true)
    and (proposals.department is null or proposals.department = votes.department)
group by proposals.proposal_id, proposals.project
having new_project != proposals.project;
