-- One row per table, column, join or failing name that passes its backtest in one database.
-- A listing or a successful query confirms a name; a "no such table" or "no such column" error contradicts it.
create or replace temp table schema_names as
with unnested as (
    select
        database_no, version_key, call_index, line, occurrence_key, started_at, kind, table_name,
        unnest(names) as name, nullif(unnest(details), '') as detail, generate_subscripts(names, 1) as position
    from schema_observations join database_locations using (location_key)
    where kind != 'join' or outcome != 'failure'  -- a wrong join can return rows too
),

observations as (
    select
        *, regexp_extract(kind, '\w+$') as entity, lower(table_name) as table_key,
        replace(lower(name), ' joins ', ' = ') as name_key,
        kind in ('table', 'column') as is_described, starts_with(kind, 'missing') as is_missing
    from unnested
),

-- A name that three later listings lack has been dropped or renamed.
listings as (
    select database_no, entity, table_key, max(listed_at, 3)[3] as third_newest_at, min(table_name) as table_name
    from (
        select database_no, entity, table_key, occurrence_key, max(started_at) as listed_at, min(table_name) as table_name
        from observations
        where is_described
        group by all
    )
    group by all
),

counted as (
    select
        database_no, entity, table_key, name_key,
        coalesce(min(name) filter (is_described), name_key) as name,
        median(position) filter (is_described) as position,
        count(distinct occurrence_key) filter (is_described) as description_count,
        count(distinct occurrence_key) filter (not is_missing) as confirmation_count,
        count(distinct occurrence_key) filter (is_missing) as contradiction_count,
        max(started_at) filter (not is_missing) as confirmed_at,
        max(started_at) filter (is_missing) as contradicted_at,
        list((version_key, call_index, line)) filter (is_missing) as contradictions,
        bool_or(kind = 'made-up-column') as is_made_up  -- a run added it because its query failed without it
    from observations
    group by database_no, entity, table_key, name_key
),

-- A type is the newest that three occurrences saw; a replacement also needs 60% of the votes.
details as (
    select database_no, entity, table_key, name_key, is_missing, arg_max(detail, (seen_at, votes, detail)) as detail
    from (
        select
            database_no, entity, table_key, name_key, is_missing, detail, max(started_at) as seen_at,
            count(distinct occurrence_key) as votes,
            sum(votes) over (partition by database_no, entity, table_key, name_key, is_missing) as total_votes
        from observations
        where detail is not null
        group by database_no, entity, table_key, name_key, is_missing, detail
    )
    where votes >= 3 and (not is_missing or votes >= 0.6 * total_votes)
    group by all
),

confirmed as (
    select counted.*, coalesce(listed_name, table_name, table_key) as table_name
    from counted
    left join listings using (database_no, entity, table_key)
    left join (
        select database_no, name_key as table_key, name as listed_name
        from counted
        where entity = 'table' and description_count > 0
    ) using (database_no, table_key)
    where confirmation_count >= 3 and confirmation_count > contradiction_count and not is_made_up
        and confirmed_at >= greatest(contradicted_at, third_newest_at, confirmed_at)
),

-- Both sides of a join must be confirmed columns, and are spelled as the database spells them.
join_sides as (
    select database_no, table_key || '.' || name_key as side_key, table_name || '.' || name as side
    from confirmed
    where entity = 'column'
)

select
    database_no, entity as kind, table_name, name, detail, confirmation_count as support, position,
    contradictions as counterexamples
from confirmed left join (from details where not is_missing) using (database_no, entity, table_key, name_key)
where description_count >= 3  -- queries alone show only some of the names, which would read as all
union all by name
select confirmed.database_no, entity as kind, table_name, l.side || ' = ' || r.side as name, confirmation_count as support
from confirmed
join join_sides as l on l.database_no = confirmed.database_no and l.side_key = split_part(name_key, ' = ', 1)
join join_sides as r on r.database_no = confirmed.database_no and r.side_key = split_part(name_key, ' = ', 2)
where entity = 'join'
union all by name
-- Without a replacement, a failing name is told only of a table that no run has ever found.
select
    guesses.database_no, 'missing-' || guesses.entity as kind, coalesce(replacements.table_name, '') as table_name,
    guesses.name, replacements.name as detail, guesses.contradiction_count as support
from counted as guesses
left join (from details where is_missing) as votes using (database_no, entity, table_key, name_key)
left join confirmed as replacements
    on (replacements.database_no, replacements.entity, replacements.table_key, replacements.name_key)
    = (guesses.database_no, guesses.entity, guesses.table_key, votes.detail)
where guesses.contradiction_count >= 3 and (
    (replacements.name is not null and guesses.contradicted_at > coalesce(guesses.confirmed_at, '-infinity'))
    or (guesses.entity = 'table' and guesses.confirmation_count = 0)
);
