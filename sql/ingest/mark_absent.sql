-- Marks files of other sources that were found to be deleted.
update log_files set is_gone = true where path in (select unnest($paths::json::varchar[]));
