-- One row per scope: its mined candidates as JSON, and a hash of their inputs.
create table candidate_cache (scope_key bigint not null, input_hash ubigint not null, entry blob not null);

-- True while the detectors skip a scope whose candidates are cached.
create macro is_hidden_scope(scope_key) as coalesce(list_contains(getvariable('hidden_scopes')::bigint[], scope_key), false);
