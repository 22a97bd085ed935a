-- One row per stored spelling of a company and department: established ones first, then by frequency.
select company, department
from run_facts
group by company, department
order by min(version_key) <= $last_old_key desc, count(*) desc, company, department;
