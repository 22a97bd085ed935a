-- Defines the rows that a report covers. Every other file here, and in sql/web, reads through these definitions.
-- Letter case is ignored. A null filter matches everything; '' matches rows that have no value.
set variable company = $company::varchar;
set variable department = $department::varchar;
set variable project = $project::varchar;

create temp macro passes_filter(name, value) as getvariable(name) is null or lower(coalesce(value, '')) = lower(getvariable(name));

create temp macro is_selected(company, department) as
passes_filter('company', company) and passes_filter('department', department);

create temp view report_runs as
select
    * replace (nullif(concat_ws(' ', agent, agent_version), '') as agent_version),
    if(is_dated, started_at::date, null) as day
from runs
where is_in_window and is_selected(company, department) and passes_filter('project', project);

-- One row per failure, with the cards that rest on a failure of the same error type, subject and project.
create temp view report_failures as
with cards as (
    select
        hash(error_type_id, subject, failures.project) as cause_key,
        list_sort(list(distinct {'proposal_id': proposal_id, 'title': title, 'status': status})) as cards
    from (select error_type_id, subject, project, unnest(proposal_ids) as proposal_id from failures) as failures
    join proposals using (proposal_id)
    where status not in ('withdrawn', 'merged') and is_selected(proposals.company, proposals.department)
    group by cause_key
)

select
    failures.*,
    occurrence_key, agent_version, day, source_file, source_line,
    coalesce(cards.cards, []) as cards
from failures
join report_runs using (run_key)
left join cards on cause_key = hash(error_type_id, subject, failures.project);
