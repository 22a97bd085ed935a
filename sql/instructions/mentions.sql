-- One row per instruction that a user gave. Within a project, the commonest wordings come first.
select scope_key, project, sentence, version_key, line, occurrence_key, started_at
from correction_facts join window_runs using (version_key)
order by
    scope_key, project, count(distinct occurrence_key) over (partition by scope_key, project, sentence) desc,
    sentence, run_key, line;
