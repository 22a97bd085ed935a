-- `record_key` identifies a run within a file. `origin_key` identifies it whatever default scope its source has.
alter table run_versions add column record_key bigint;
alter table run_versions add column origin_key bigint;
alter table log_files add column source_name varchar;
