-- One row per newest failed use of a command that a lesson advises, where most of its three newest occurrences failed.
with advised as (
    select row.*
    from unnest($commands::json::struct(
        lesson_no integer, command_no integer, company varchar, department varchar, project varchar,
        agent varchar, "user" varchar, command varchar
    )[]) as rows (row)
),

last_uses as (
    select lesson_no, command_no, version_key, call_index, line, started_at, run_key, status = 'failed' as is_failed
    from advised
    join action_facts using (command)
    join window_runs using (version_key)
    -- A sandbox's refusal says nothing about the command.
    anti join (from failure_facts where family = 'sandbox-denied') using (version_key, call_index)
    where (advised.company, advised.department, advised.project)
            is not distinct from (window_runs.company, window_runs.department, window_runs.project)
        and status != 'unknown'
    qualify 1 = row_number() over (
        partition by lesson_no, command_no, occurrence_key
        order by started_at desc, run_key, call_index desc, command_index desc
    )
),

newest as (
    from last_uses qualify 3 >= row_number() over (partition by lesson_no, command_no order by started_at desc, run_key)
)

select lesson_no, version_key, call_index, line
from newest
where is_failed
qualify count(*) over (partition by lesson_no, command_no) >= 2;
