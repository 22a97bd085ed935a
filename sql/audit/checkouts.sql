-- One row per project, working directory and remote, like the analyst table `checkouts`, plus each logged project.
select project, origin as remote, directory_name, printf('%016x', origin_key) as remote_key,
    printf('%016x', directory_key) as directory_key
from project_locations
where $company is null or company = $company
union
select project, null, null, null, null from current_runs where project is not null and ($company is null or company = $company);
