-- One row per source path or glob that must not be read again.
select path from forgotten where path is not null;
