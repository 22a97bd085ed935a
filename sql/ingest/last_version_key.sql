-- One row: the highest version key in use.
select coalesce(max(version_key), 0) from run_versions;
