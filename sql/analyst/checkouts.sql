-- One row per project, working directory and remote.
create table snapshot.checkouts as
select
    company,
    project,
    origin as remote,
    directory_name,
    printf('%016x', origin_key) as remote_key,
    printf('%016x', directory_key) as directory_key
from project_locations
order by all;

comment on table snapshot.checkouts is 'One row per project, working directory and remote: how runs whose log names no project were grouped.';
comment on column snapshot.checkouts.company is 'The company, if known.';
comment on column snapshot.checkouts.project is 'The project''s name, as in `runs`.';
comment on column snapshot.checkouts.remote is 'The Git remote as `host/owner/name`; null for runs that did not show one.';
comment on column snapshot.checkouts.directory_name is 'The last component of the directory''s path.';
comment on column snapshot.checkouts.remote_key is 'A hash of the remote.';
comment on column snapshot.checkouts.directory_key is 'A hash of the directory''s path, which is not stored.';
