-- Cache writes are priced by their time to live. Both counts are part of `input_tokens`.
alter table request_facts add column cache_write_tokens bigint default 0;
alter table request_facts add column cache_write_1h_tokens bigint default 0;  -- part of `cache_write_tokens`
