-- One row per project, directory and step that tests, builds or checks it in three independent occurrences.
create or replace temp table check_actions as
select
    scope_key, project, occurrence_key, started_at, is_dated, version_key, episode_index, call_index, line,
    directory, step, purpose, command, status
from action_facts join window_runs using (version_key)
anti join copied_calls using (version_key, call_index)
where list_contains($purposes::varchar[], purpose) and status != 'unknown' and project is not null
    and directory is not null
    and (purpose != 'run' or list_contains($task_runners::varchar[], split_part(step, ' ', 1)));

-- An area is an edited file, or a directory above it with a trailing slash.
with edits as (
    select distinct
        scope_key, project, occurrence_key, version_key, episode_index, depth,
        array_to_string(parts[:depth], '/') || if(depth < len(parts), '/', '') as area
    from (
        select version_key, episode_index, parts, generate_subscripts(parts, 1) as depth
        from (
            select distinct version_key, episode_index, string_split(command, '/') as parts
            from action_facts
            where purpose = 'edit' and len(features) = 0 and command not like '%.md'
        )
    )
    join window_runs using (version_key)
),

area_totals as (select scope_key, project, area, count(distinct occurrence_key) as total_count from edits group by all),

area_counts as (
    select scope_key, project, directory, step, purpose, area, depth, count(distinct occurrence_key) as edit_count
    from check_actions join edits using (scope_key, project, occurrence_key, version_key, episode_index)
    where status = 'ok'
    group by all
),

-- The deepest area that was edited in nearly all of a step's occurrences; of several, the one whose edits it follows
-- most often. A check covers a whole part of the repository; any other step must follow a third of the edits of its
-- area, or they are not the reason for it.
areas as (
    select scope_key, project, directory, step, first(area order by depth desc, edit_count / total_count desc, area) as area
    from (
        from area_counts
        qualify edit_count >= greatest(3, 0.85 * max(edit_count) over (partition by scope_key, project, directory, step))
    )
    join area_totals using (scope_key, project, area)
    where if(purpose in ('generate', 'run'), 3 * edit_count >= total_count, depth <= 2 and area like '%/')
    group by all
),

occurrences as (
    select
        scope_key, project, directory, step, purpose, occurrence_key,
        max(started_at) as started_at,
        list(distinct command order by command)[:$commands_per_occurrence] as commands
    from check_actions
    where status = 'ok'
    group by scope_key, project, directory, step, purpose, occurrence_key
),

checks as (
    select
        scope_key, project, directory, step, purpose,
        count(*) as support,
        max(started_at) as last_at,
        arg_max(commands, (started_at, occurrence_key), $sample_size) as commands
    from occurrences
    group by scope_key, project, directory, step, purpose
    having support >= 3
),

directory_occurrences as (
    select scope_key, project, directory, occurrence_key, max(started_at) as started_at, bool_or(is_dated) as is_dated
    from check_actions
    group by all
)

select
    scope_key, project, directory, step, purpose, support,
    any_value(commands) as commands,
    any_value(area) as area,
    count(*) as occurrence_count,
    count(*) filter (is_dated and started_at > last_at) as later_count
from checks join directory_occurrences using (scope_key, project, directory)
left join areas using (scope_key, project, directory, step)
group by scope_key, project, directory, step, purpose, support
order by scope_key, project, support desc, directory, step;
