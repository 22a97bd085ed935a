-- One row per run and repository-relative file that it used, with the last call that did.
create table path_facts (
    version_key bigint not null,
    call_index integer not null,
    line integer not null,
    path varchar not null,
    is_found boolean not null
);
