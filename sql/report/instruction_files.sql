-- One row for each of the $limit instruction files and skills that cost most to carry.
select project, file, est_tokens, est_weekly_cost_usd
from instruction_files
where is_selected(company, department) and passes_filter('project', project)
order by est_weekly_cost_usd desc, est_tokens desc, project, file
limit $limit;
