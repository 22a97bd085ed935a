-- One row per signature in $signatures that a stored failure has.
select distinct signature from failure_facts where signature in (select unnest($signatures::json::varchar[]));
