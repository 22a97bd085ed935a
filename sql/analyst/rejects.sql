-- One row per record that could not be read.
create table snapshot.rejects as
select
    source_file,
    source_line,
    reason
from reject_facts
join file_labels using (file_key);

comment on table snapshot.rejects is 'One row per record that could not be read.';
comment on column snapshot.rejects.source_file is 'The log file.';
comment on column snapshot.rejects.source_line is 'The line; 0 for the file as a whole.';
comment on column snapshot.rejects.reason is 'What is wrong with it.';
