-- Replaces all remembered records.
delete from curation_records;

insert into curation_records
select row.*
from unnest($records::json::struct(pack_name varchar, record_type varchar, record varchar)[]) as rows (row);
