-- One row per company and distinct instruction of its users, for companies in which one of $proposal_ids rests on one.
with mentions as (
    select
        company, sentence, version_key, correction_facts.line,
        coalesce(list(distinct proposal_id) filter (proposal_id is not null), []) as proposal_ids
    from correction_facts
    join current_runs using (version_key)
    left join (from evidence_runs where list_contains($proposal_ids, proposal_id) and call_index is null) as evidence
        on evidence.run_key = current_runs.run_key and evidence.line in (0, correction_facts.line)
    group by all
)

select
    company,
    sentence,
    list({'version_key': version_key, 'line': line}) as messages,
    flatten(list(proposal_ids)) as proposal_ids
from mentions
group by company, sentence
qualify bool_or(len(flatten(list(proposal_ids))) > 0) over (partition by company)
order by company, count(*) desc, sentence;
