-- One row per user, agent and prompt field, with its latest edit.
-- An edit holds until it is replaced, also outside the window, as long as one edit of that skill is inside.
select
    scope_key,
    user_key,
    edits.agent,
    field,
    arg_max(text, (started_at, ended_at, run_key, event_index)) as text,
    list((version_key, null::integer, line)) as evidence
from prompt_edit_facts as edits join current_runs using (version_key)
group by scope_key, user_key, edits.agent, field
qualify bool_or(bool_or(is_in_window)) over (partition by scope_key, user_key, edits.agent)
order by scope_key, user_key, edits.agent, field;
