-- One row for each of the $limit written instructions that fail, or are not followed, most often.
select
    instructions.project, file, line, text, instructions.status, success_count, failure_count, alternative,
    if(title is null, [], [{'proposal_id': proposal_id, 'title': title, 'status': proposals.status}]) as cards
from instructions left join proposals using (proposal_id)
where instructions.status in ('failing', 'not followed')
    and is_selected(instructions.company, instructions.department) and passes_filter('project', instructions.project)
order by failure_count desc, instructions.project, file, line, text
limit $limit;
