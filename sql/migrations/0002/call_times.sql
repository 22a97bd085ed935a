-- When each call started and how long it took, where the log records it.
alter table call_facts add column called_at timestamp;
alter table call_facts add column duration_ms bigint;
