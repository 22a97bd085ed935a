-- Extends `forgotten` to sub-agents at any depth and drops the versions that it covers. One row: whether there were any.
insert into forgotten (key) select key from new_forgotten_keys except select key from forgotten;

insert into forgotten (key)
with recursive descendants (run_key) as (
    select run_key from run_facts where parent_key in (select key from forgotten)
    union
    select child.run_key from run_facts as child join descendants on child.parent_key = descendants.run_key
)

select run_key from descendants except select key from forgotten;

create or replace temp table forgotten_versions as
select version_key from run_facts where run_key in (select key from forgotten)
union
select version_key from run_versions where join_key in (select key from forgotten);

insert into dropped_versions from forgotten_versions;

select count(*) > 0 from forgotten_versions;
