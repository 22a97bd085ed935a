-- One row per reason for which patterns were not proposed, with the largest of them.
select
    held_back_reason as reason,
    count(*) as pattern_count,
    arg_min({'title': title, 'department': department, 'support': support}, (-support, title), 10) as largest
from patterns
where is_selected(company, department) and held_back_reason is not null and not is_for_operator
group by held_back_reason
order by pattern_count desc, reason
limit 20;
