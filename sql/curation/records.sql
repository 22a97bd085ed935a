-- One row per remembered record.
select record from curation_records order by pack_name, record_type, record;
