-- SQLite. One row: whether the database has OpenCode's tables.
select count(*) = 3 from sqlite_master where type = 'table' and name in ('session', 'message', 'part');
