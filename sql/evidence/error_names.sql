-- One row per error type that proposals rest on.
select concat_ws(' ', error_types.tool, name) as name, list(distinct proposal_id) as proposal_ids
from (select error_type_id, unnest(proposal_ids) as proposal_id from failures) join error_types using (error_type_id)
group by all;
