-- One row per proposal and run that has ever supported it, so that `forget` finds its text after the run is removed.
create table evidence_history (
    proposal_id varchar not null, run_key bigint not null, name_key bigint not null, user_key varchar, path varchar not null
);

insert into evidence_history
select distinct proposal_id, run_key, name_key, user_key, path
from evidence_runs join run_facts using (run_key) join run_versions using (version_key) join log_files using (file_key);
