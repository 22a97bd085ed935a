-- One row per model and half hour that needs a price; some providers have off-peak prices.
-- `billed_requests` holds each logged request once, and one row for all requests of a run that lists none.
create or replace temp table billed_requests as
with logged as (
    select
        version_key, request_facts.model, request_facts.input_tokens, request_facts.output_tokens,
        cached_tokens, cache_write_tokens, cache_write_1h_tokens,
        1 as request_count, true as is_counted, coalesce(started_at, first_file_at) as run_at,
        uid, scope_key, started_at, ended_at, run_key
    from request_facts join chosen_runs using (version_key)
),

requests as (
    select * exclude (uid, scope_key, started_at, ended_at, run_key)
    from logged
    qualify uid is null or 1 = row_number() over (partition by scope_key, uid order by started_at, ended_at, run_key)
    union all
    select
        version_key,
        model,
        coalesce(input_tokens, read_chars // $chars_per_token),
        coalesce(output_tokens, written_chars // $chars_per_token),
        0, 0, 0,
        request_count,
        input_tokens is not null,
        coalesce(started_at, first_file_at)
    from chosen_runs anti join request_facts using (version_key)
)

select * replace (coalesce(model, '') as model), time_bucket(interval 30 minutes, run_at) as priced_at from requests;

select distinct model, priced_at from billed_requests;
