-- Deletes the cached candidates that were not reused.
delete from candidate_cache where not list_contains($reused_keys::json::bigint[], scope_key);
