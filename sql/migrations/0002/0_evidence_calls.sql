-- The name sorts first: this file reads format 1's facts before other migrations change them.
alter table evidence_runs add column call_index integer;

-- One row per proposal and run that speaks against it.
create table counterexample_runs (
    proposal_id varchar not null, run_key bigint not null, call_index integer, line bigint not null
);

-- One row per proposal and failure that it has ever rested on. A failure of the run itself has no `call_index`.
create table evidence_failures (
    proposal_id varchar not null, run_key bigint not null, call_index integer, line bigint not null
);

-- One row per failure in a supporting run of format 1, whose evidence named no call. The next sweep selects those
-- that match the proposal's `watch`, which is in the review store. Hashes keep forgotten text out of this table.
create table format_1_failures as
select
    proposal_id, run_key, failure_facts.call_index, failure_facts.line,
    md5(tool) as tool_hash, md5(signature) as signature_hash, md5(subject) as subject_hash
from evidence_runs
join chosen_versions using (run_key)
join failure_facts on version_key = chosen_key;

-- One row per run with a project: the project's name at the last sweep, so that a change of name can be followed.
create table swept_projects as
select chosen_versions.run_key, md5(project) as project_hash
from chosen_versions join run_facts on version_key = chosen_key
where project is not null;
