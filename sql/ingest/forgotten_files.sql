-- One row per file of this load that holds only forgotten runs.
select file_key from read_files where is_forgotten;
