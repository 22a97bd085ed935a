-- One row per problem and change that its recoveries made, with the occurrences that made it.
with changes as (
    select problem_no, kind, recovery_facts.name, key, value, occurrence_key, min(example) as example
    from problem_failures join recovery_facts using (version_key, call_index)
    where recovery_call_index is not null
    group by all
)

select
    problem_no, kind, name, key, value,
    count(*) as vote_count,
    coalesce(arg_min(example, occurrence_key, $sample_size) filter (example is not null), []) as commands
from changes
group by problem_no, kind, name, key, value
order by problem_no, vote_count desc, kind, name, key, value;
