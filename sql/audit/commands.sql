-- One row per shell command of a project with one of $steps or $purposes, or that recovered from a failure of one.
with commands as (
    select action_facts.*, occurrence_key, run_key, status != 'failed' as is_success
    from action_facts
    anti join copied_calls using (version_key, call_index)
    join window_runs using (version_key)
    where scope_key = $scope_key and project is not distinct from $project
        and command is not null and len(features) > 0 and status != 'unknown'
),

fixes as (
    select
        failures.version_key, failures.call_index, failures.command_index,
        arg_min(later, (later.call_index, later.command_index)) as fix
    from commands as failures
    join commands as later
        on later.version_key = failures.version_key
        and later.call_index between failures.call_index + 1 and failures.call_index + 10
    where not failures.is_success and later.is_success and list_contains($steps::varchar[], failures.step)
        and (later.step = failures.step or (later.purpose = failures.purpose and later.purpose not in ('adhoc', 'read')))
    group by all
)

select
    version_key, call_index, commands.line, occurrence_key, commands.tool, step, purpose, command, directory, is_success,
    signature,
    -- The same command working later shows that something else was at fault.
    if((fix.command, fix.directory) is distinct from (command, directory), fix.command, null) as fix_command,
    fix.directory as fix_directory
from commands
left join fixes using (version_key, call_index, command_index)
left join failure_facts using (version_key, call_index)
where list_contains($steps::varchar[], step) or list_contains($purposes, purpose) or step in (select fix.step from fixes)
order by run_key, call_index, command_index;
