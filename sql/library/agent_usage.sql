-- One row per agent of a company, inside and outside the given scope: the shell tools that it called.
-- Reads the analyst tables.
select
    agent,
    ($department is null or runs.department is not distinct from $department)
        and ($project is null or project is not distinct from $project)
        and ($agent is null or agent is not distinct from $agent) as is_in_scope,
    coalesce(list(distinct tool) filter (role = 'shell'), []) as shell_tools
from runs join calls using (run_key)
where runs.company is not distinct from $company
group by all;
