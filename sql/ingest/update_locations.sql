-- Marks deleted files, and updates the source of files that were found through another one.
update log_files set is_gone = true where file_key in (select unnest($deleted::json::bigint[]));

update log_files set source_path = file.source_path
from unnest($reassigned::json::struct(file_key bigint, source_path varchar)[]) as reassigned (file)
where log_files.file_key = file.file_key;

update progress set revision = revision + 1;
