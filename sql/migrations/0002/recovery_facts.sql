-- One row per failed call and feature that changed between it and its recovery.
create table recovery_facts (
    version_key bigint not null,
    call_index integer not null,
    recovery_call_index integer,
    kind varchar not null,
    name varchar not null,
    key varchar not null,
    value varchar not null,
    example varchar  -- the normalised command that shows the change
);

-- Format 1 kept these as text. The analyst table `fixes` still shows those of logs that are gone.
insert into recovery_facts
select version_key, call_index, null, parts[1], parts[2], '', parts[-1], null
from (select version_key, call_index, string_split(unnest(moves), '|') as parts from attempt_facts where is_failure)
where parts[1] != 'example';

-- Only the detectors of format 1 read these tables.
drop table attempt_facts;
drop table absence_facts;
drop table check_facts;
drop table program_facts;
drop table step_facts;
