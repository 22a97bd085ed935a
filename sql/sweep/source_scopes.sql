-- One row per source, company and department that has runs. An empty string stands for none.
select distinct source_path, coalesce(company, '') as company, coalesce(department, '') as department
from run_facts join run_versions using (version_key) join log_files using (file_key)
order by all;
