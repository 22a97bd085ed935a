-- One row per file state: its paths as the snapshot and cards show them.
create or replace table file_labels as
with labels as (select row.* from unnest($labels::json::struct(path varchar, label varchar)[]) as rows (row))

select file_key, coalesce(file.label, log_files.path) as source_file, coalesce(source.label, source_path) as source_label
from log_files
left join labels as file on file.path = log_files.path
left join labels as source on source.path = source_path;
