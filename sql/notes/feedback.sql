-- One row per distinct piece of feedback on a subject in a project, the commonest first.
select
    scope_key,
    project,
    source_type,
    subject,
    text,
    list(source_id(run_key, event_index, text) order by started_at, run_key, event_index) as feedback_ids,
    list((version_key, null::integer, line)) as evidence
from feedback_facts join window_runs using (version_key)
group by scope_key, project, source_type, subject, text
order by scope_key, project, source_type, subject, count(*) desc, max(started_at) desc, text;
