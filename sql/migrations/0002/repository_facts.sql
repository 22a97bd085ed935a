-- One row per run version whose log names no project but has a working directory or a remote.
-- Paths are stored only as keys.
create table repository_facts (
    version_key bigint not null,
    directory_key bigint,  -- of the main worktree; null for a directory that only holds repositories
    portable_key bigint,  -- of the path without its machine-specific prefix
    ancestor_keys bigint[] not null,  -- nearest first
    worktree_keys bigint[] not null,  -- other worktrees of the repository that the run names
    directory_name varchar,
    parent_name varchar,
    is_root boolean not null,  -- the directory is known to be the root of a repository
    is_repository boolean not null,  -- the directory is known to be in a repository
    is_external boolean not null,  -- a worktree that only names its repository
    origin_key bigint,
    origin varchar,  -- the default remote, as host/owner/name
    link_key bigint,
    link varchar,  -- the target of the run's pull requests, or another remote that it used
    file_keys bigint[] not null,
    commit_keys bigint[] not null
);
