-- One row per tool call, significant command of a shell call, or edited file.
create table action_facts (
    version_key bigint not null,
    call_index integer not null,
    command_index integer not null,
    episode_index integer not null,
    line integer not null,
    tool varchar not null,
    step varchar not null,  -- a shell step such as `git push`, a tool, or one operation of a tool
    purpose varchar not null,
    command varchar,  -- normalised; of an edit, the file's path
    directory varchar,  -- of a command, relative to the repository; null outside it
    status varchar not null,  -- ok, red (it ran and reported routine work to do), failed or unknown
    features struct(kind varchar, name varchar, key varchar, value varchar)[] not null
);
