-- One row per path of a file that is removed with its runs.
select distinct path from log_files semi join target_files using (file_key);
