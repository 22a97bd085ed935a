-- One row per run with a billed request. Sums are decimal, so that they do not depend on row order.
create or replace temp table run_costs as
with tiers as (
    select tier.*
    from unnest($tiers::json::struct(
        model varchar, priced_at timestamp, is_known boolean, min_input_tokens bigint, max_input_tokens bigint,
        input_usd double, cache_read_usd double, cache_write_usd double, cache_write_1h_usd double, output_usd double
    )[]) as tiers (tier)
),

priced_requests as (
    select
        billed_requests.*,
        is_known,
        input_usd as list_usd_per_token,
        greatest(input_tokens - cached_tokens - cache_write_tokens, 0) * input_usd
            + cached_tokens * cache_read_usd
            + greatest(cache_write_tokens - cache_write_1h_tokens, 0) * cache_write_usd
            + cache_write_1h_tokens * cache_write_1h_usd as input_cost_usd,
        output_tokens * output_usd as output_cost_usd
    from billed_requests join tiers using (model, priced_at)
    where input_tokens // request_count between min_input_tokens and max_input_tokens
)

select
    version_key,
    sum(request_count)::integer as request_count,
    try_cast(sum(input_tokens) filter (is_counted) as bigint) as input_tokens,
    try_cast(sum(output_tokens) filter (is_counted) as bigint) as output_tokens,
    case
        when sum(input_tokens) + sum(output_tokens) > 0
            then sum((input_cost_usd + output_cost_usd)::decimal(38, 12))::double
    end as cost_usd,
    coalesce(
        sum(input_cost_usd::decimal(38, 12))::double / nullif(sum(input_tokens), 0), min(list_usd_per_token)
    ) as usd_per_input_token,
    bool_and(is_counted) as has_token_counts,
    bool_and(is_known) as has_known_price
from priced_requests
group by version_key;

drop table billed_requests;
