-- One row per outage or broken environment, the latest first.
select title, department, support, last_seen_at
from patterns
where is_selected(company, department) and is_for_operator
order by last_seen_at desc, support desc, title
limit 10;
