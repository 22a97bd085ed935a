-- One row per distinct note of a project, and of a user if it is personal. The commonest come first, then the newest.
-- Notes from before the window are merged too, but give no evidence.
with notes as (
    select
        scope_key, project, if(is_personal, user_key, null) as user_key, text, version_key, line, occurrence_key,
        started_at, source_id(run_key, event_index, text) as note_id, is_in_window
    from note_facts join current_runs using (version_key)
)

select
    scope_key,
    project,
    user_key,
    text,
    list(note_id order by note_id) as note_ids,
    coalesce(list((version_key, null::integer, line)) filter (is_in_window), []) as evidence,
    coalesce(list(distinct occurrence_key) filter (is_in_window), []) as occurrences
from notes
group by scope_key, project, user_key, text
order by scope_key, project, user_key, len(occurrences) desc, max(started_at) desc, text;
