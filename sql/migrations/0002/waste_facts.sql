-- One row per successful call that retries a failed call or repeats an identical one.
create table waste_facts (
    version_key bigint not null,
    call_index integer not null,
    failure_index integer  -- the call that it retries; null for a repeat
);
