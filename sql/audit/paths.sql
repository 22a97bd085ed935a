-- One row per run of a project and file that it used. Runs before the window show where a file used to be.
select version_key, call_index, line, occurrence_key, started_at, path, is_found
from path_facts
anti join copied_calls using (version_key, call_index)
join current_runs using (version_key)
where scope_key = $scope_key and project is not distinct from $project
    and started_at <= (select max(started_at) from window_runs)
order by started_at, run_key, path;
