-- One row per project, working directory and remote of a company.
select project, remote, directory_name, remote_key, directory_key
from checkouts
where company is not distinct from $company;
