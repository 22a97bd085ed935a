-- One row for each of the $limit costliest error types, and one row for all others.
-- With $only_uncovered, it counts only failures that have no card and are neither routine nor transient.
with selected as materialized (
    from report_failures where not ($only_uncovered and (len(cards) > 0 or is_routine or is_transient))
),

leaders as (
    select error_type_id, row_number() over (order by sum(est_cost_usd::decimal(38, 12)) desc, count(*) desc, error_type_id) as rank
    from selected
    group by error_type_id
    qualify rank <= $limit
),

sums as (
    select
        leaders.error_type_id,
        rank,
        count(*) as failure_count,
        count(distinct occurrence_key) as occurrence_count,
        sum(est_cost_usd::decimal(38, 12))::double as waste_usd,
        sum(wasted_ms) as wasted_ms,
        histogram(day) as daily_counts,
        list_sort(list_distinct(flatten(list(distinct cards) filter (rank is not null)))) as cards,
        list_sort(list(distinct project) filter (rank is not null and project is not null)) as projects
    from selected left join leaders on leaders.error_type_id = selected.error_type_id
    group by leaders.error_type_id, rank
)

select
    error_type_id, tool, name, family, department,
    coalesce(is_routine, false) as is_routine,
    sums.failure_count, sums.occurrence_count, waste_usd, wasted_ms,
    coalesce(daily_counts, map {}) as daily_counts,
    coalesce(cards, []) as cards,
    coalesce(projects, []) as projects
from sums left join error_types using (error_type_id)
order by rank nulls last;
